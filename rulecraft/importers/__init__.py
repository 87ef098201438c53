"""Other libraries' fitted models as trees on the raw columns.

A reader gives an `Estimator`, whose splits test features. Each feature is one raw column and the
`steps` that a Pipeline and the library apply to it; `folding` pulls the splits back through them.
A `Wrapper` computes its answer from other models. `models` is the way in for live models and
`formats` for files; both give an `Imported`, which makes the rules. `source` asks the original
model, for verification.
"""
