"""Identifiers for names that can be any text."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence


def distinct_identifiers(
    names: Sequence[str], identifier: Callable[[str], str], reserved: Iterable[str]
) -> dict[str, str]:
    """A distinct identifier for each name. Names that are usable as they are keep themselves."""
    reserved = set(reserved)
    wanted = {name: identifier(name) for name in names}
    chosen = {name: name for name in names if wanted[name] == name and name not in reserved}
    used = reserved.union(chosen)
    last_number: dict[str, int] = {}
    for name, stem in wanted.items():
        if name not in chosen:
            candidate = f"{stem}_" if stem in reserved else stem
            while candidate in used:
                last_number[stem] = last_number.get(stem, 1) + 1
                candidate = f"{stem}_{last_number[stem]}"
            chosen[name] = candidate
            used.add(candidate)
    return {name: chosen[name] for name in names}


def _words(name: str, is_kept: Callable[[str], bool]) -> list[str]:
    # Some languages compare identifiers in this normal form, so that `ｘ` and `x` are one.
    normal = unicodedata.normalize("NFKC", name)
    return "".join([char if is_kept(char) else " " for char in normal]).split()


def _is_portable(char: str) -> bool:
    """A digit, or a letter so old that every compiler's tables have it."""
    if char.isascii():
        return char.isalnum()
    letters = ("Lu", "Ll", "Lo", "Lm")
    was_letter = ord(char) <= 0xFFFF and unicodedata.ucd_3_2_0.category(char) in letters
    return was_letter and unicodedata.category(char) in letters and char.isidentifier()


def _starting_with_letter(stem: str) -> str:
    return stem if stem.isidentifier() else f"input_{stem}".rstrip("_")


def python_identifier(name: str) -> str:
    kept = _words(name, lambda char: f"x{char}".isidentifier() and char.isprintable())
    return _starting_with_letter("_".join(kept).lstrip("_"))


def ascii_identifier(name: str) -> str:
    """In lower case, which keeps it clear of nearly all macros."""
    kept = _words(name, lambda char: char.isascii() and char.isalnum())
    return _starting_with_letter("_".join(kept).lower())


def _with_initial(word: str, change: Callable[[str], str]) -> str:
    return change(word[0]) + word[1:] if word[:1].isascii() and word else word


def pascal_case(name: str) -> str:
    joined = "".join([_with_initial(word, str.upper) for word in _words(name, _is_portable)])
    return joined if joined.isidentifier() else f"Input{joined}"


def camel_case(name: str) -> str:
    stem = pascal_case(name)
    return stem.lower() if stem.isascii() and stem.isupper() else _with_initial(stem, str.lower)


def exported_identifier(name: str) -> str:
    """Go exports only what starts with a capital letter, and many scripts have none."""
    stem = pascal_case(name)
    return stem if stem[0].isascii() else f"X{stem}"
