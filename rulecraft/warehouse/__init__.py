"""Tables that stay in their database.

The engine does the work on all rows: it runs the SQL that rulecraft generates and groups the
results. Only those aggregates, and samples of a bounded size, come back. `queries` chains the
statements, `summaries`, `profiles` and `comparing` fill the aggregates that the audits work on,
`sampling` and `refitting` serve learning, and `writing` is the one module that writes.
"""
