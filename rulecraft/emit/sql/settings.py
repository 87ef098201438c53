"""Session settings, which a statement asks for in its leading comment."""

import logging
import re

from rulecraft.emit.sql.dialect import Dialect
from rulecraft.emit.templating import render

_log = logging.getLogger("rulecraft")
_REQUEST = re.compile(r"-- Run first: SET (\w+) = (\w+)\n")


def with_settings(dialect: Dialect, sql: str, size: int) -> str:
    needed = [setting for setting in dialect.settings if size > setting.above_bytes]
    if not needed:
        return sql
    listed = "; ".join(f"SET {setting.name} = {setting.value}" for setting in needed)
    _log.warning("%s. Run first: %s", needed[0].reason, listed)
    return render("sql/settings.sql.j2", settings=needed) + sql


def requested_settings(sql: str) -> dict[str, str]:
    """The settings that a statement's leading comment asks for, by name."""
    settings, position = {}, 0
    while found := _REQUEST.match(sql, position):
        settings[found[1]], position = found[2], found.end()
    return settings
