"""Counts as messages spell them."""


def counted(number: float, noun: str) -> str:
    return f"{spell_count(number)} {noun}{'' if number == 1 else 's'}"


def spell_count(number: float) -> str:
    """Counts are whole, unless rows were weighted or shared between branches."""
    return f"{number:,.2f}".rstrip("0").removesuffix(".")
