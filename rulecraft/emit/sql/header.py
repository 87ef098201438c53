"""The comment that opens every statement: which rules it is, and the settings that it needs."""

import logging
import re

from rulecraft.compiler.compiled import CompiledModel
from rulecraft.compiler.exactness import inexact_values
from rulecraft.emit.sql.dialect import Dialect
from rulecraft.emit.sql.literals import comment
from rulecraft.emit.templating import render
from rulecraft.ir import Model
from rulecraft.ir.spelling import spell_name
from rulecraft.support.version import VERSION

_log = logging.getLogger("rulecraft")
_OPENING_COMMENT = re.compile(r"(?:--.*\n)*")
_REQUEST = re.compile(r"^-- Run first: SET ([\w.]+) = (\w+)$", re.MULTILINE)


def header(rules: CompiledModel, executable: Model, dialect: Dialect, sql: str) -> str:
    size, n_stages = len(sql.encode()), sql.count(" AS (\n")
    needed = [
        setting
        for setting in dialect.settings
        if size > setting.above_bytes or n_stages > setting.above_stages
    ]
    if needed:
        listed = "; ".join(f"SET {setting.name} = {setting.value}" for setting in needed)
        _log.warning("%s. Run first: %s", needed[0].reason, listed)
    inexact = [comment(spell_name(name)) for name in inexact_values(executable)]
    context = {"hash": rules.hash, "version": VERSION, "inexact": inexact, "settings": needed}
    return render("sql/header.sql.j2", dialect=dialect, **context)


def requested_settings(sql: str) -> dict[str, str]:
    """The settings that a statement's opening comment asks for, by name."""
    opening = _OPENING_COMMENT.match(sql)
    return dict(_REQUEST.findall(opening[0] if opening else ""))
