"""Sizes past which input is refused. docs/language.md lists them for users."""

RULE_TEXT_BYTES = 256 * 2**20
MODEL_FILE_BYTES = 2**30
BLOCK_DEPTH = 2_000
# Conditions are walked recursively, which this keeps safe.
CONDITION_DEPTH = 50
USE_DEPTH = 16
# Counted with repeats: files that each use the next one twice double at every level.
USES = 1_000
