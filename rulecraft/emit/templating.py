"""The Jinja environment that every emitter renders with."""

from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, FunctionLoader, StrictUndefined, select_autoescape

# Users' own templates get the same.
SETTINGS: dict[str, Any] = {
    "undefined": StrictUndefined,
    "trim_blocks": True,
    "lstrip_blocks": True,
    "keep_trailing_newline": True,
    "auto_reload": False,
}


def template_source(name: str) -> str:
    return files("rulecraft.templates").joinpath(name).read_text(encoding="utf-8")


@cache
def _environment() -> Environment:
    autoescape = select_autoescape(["html.j2", "svg.j2"], default_for_string=False)
    return Environment(loader=FunctionLoader(template_source), autoescape=autoescape, **SETTINGS)


def render(template: str, /, **context: object) -> str:
    """Fill a template from `templates/`. Pages and pictures escape their values."""
    return _environment().get_template(template).render(context)
