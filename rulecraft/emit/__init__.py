"""Emitters: the IR as rule text, Python and SQL."""
