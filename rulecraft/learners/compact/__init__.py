"""Three learners of few rules: a tree, an ordered list and a scorecard.

They share every step but the one that arranges the rules:

1. `sampling` draws the rows that tests are chosen on, and `coding` reduces each column to at most
   63 codes, between round `cuts`. A test is then a set of codes, held as the bits of an int.
   `sharpening` moves some cuts onto real steps in the target.
2. The `teacher` averages a few boosted models. The rules are fitted to its predictions, which hold
   far less noise than the labels do. `teaching` runs these two steps, and gives a `lesson`.
3. `scans` finds each column's best test for some rows in one pass, and `search` joins tests into
   rules. `trees`, `lists`, `mining` and `cards` build on these two.
4. `validation` chooses the number of rules, and scores the whole procedure on held-out rows.
5. `writing` gives conditions and short values, with evidence from every training row.

`fitting` runs the steps. Nothing is imported here, so that `--help` can read `settings` alone.
"""
