"""What a table of real rows says about rules: counts, metrics and drift."""
