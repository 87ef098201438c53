"""The Jinja environment that every emitter renders with."""

from functools import cache
from importlib.resources import files

from jinja2 import Environment, FunctionLoader, StrictUndefined, select_autoescape


@cache
def _environment() -> Environment:
    folder = files("rulecraft.templates")
    return Environment(
        loader=FunctionLoader(lambda name: folder.joinpath(name).read_text(encoding="utf-8")),
        autoescape=select_autoescape(["html.j2", "svg.j2"], default_for_string=False),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )


def render(template: str, /, **context: object) -> str:
    """Fill a template from `templates/`. Pages and pictures escape their values."""
    return _environment().get_template(template).render(context)
