"""Other libraries' fitted models as trees on the raw columns.

A reader gives an `Estimator`, whose splits test features. Each feature is one raw column and the
`steps` that a Pipeline and the library apply to it; `folding` pulls the splits back through them.
`models` is the way in for live models and `saved` for files. `source` asks the original model.
"""
