"""The JavaScript module with types."""

from dataclasses import replace

from rulecraft.emit.code.languages import javascript

LANGUAGE = replace(
    javascript.LANGUAGE,
    folder="typescript",
    # The checker narrows a typed variable at each test, and would reject a rule that cannot hold.
    patterns={**javascript.LANGUAGE.patterns, "step_define": "const {0}: any = {1};"},
)
