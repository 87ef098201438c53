"""Sizes past which input is refused. docs/language.md lists them for users."""

RULE_TEXT_BYTES = 256 * 2**20
MODEL_FILE_BYTES = 2**30
BLOCK_DEPTH = 2_000
# Conditions are walked recursively, which this keeps safe.
CONDITION_DEPTH = 50
# So are expressions. Each operator of a chain such as `a + b + c` is one level.
EXPRESSION_DEPTH = 100
LETS = 5_000
# Lets that each use the one before. Each link is a stage of its own in SQL.
LET_CHAIN = 100
# Distinct models, embedded or in other files, that one model draws on.
MODELS = 5_000
USE_DEPTH = 16
# Counted with repeats: files that each use the next one twice double at every level.
USES = 1_000
