"""What a table of real rows says about rules: counts, metrics and drift.

Rows are read once, into small aggregates that add up across batches: a `summary.Summary` of
decisions and outcomes, and a `profile.Profile` of inputs. Everything else works on those alone,
so a database can fill them with GROUP BY. `evaluation` and `monitoring` are the entry points.
"""
