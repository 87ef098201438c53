"""One record for each language of `emit.targets`, in a module of the same name."""

from importlib import import_module

from rulecraft.emit.code.language import Language
from rulecraft.emit.targets import code_target


def language_named(name: str) -> Language:
    language: Language = import_module(f"{__name__}.{code_target(name).name}").LANGUAGE
    return language
