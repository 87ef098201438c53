"""Three learners of few rules: a tree, an ordered list and a scorecard.

They share every step but the one that arranges the rules:

1. `sampling` draws the rows that tests are chosen on, and `coding` reduces each column to at most
   63 codes, between round thresholds. A test is then a set of codes, held as the bits of an int.
2. `teacher` averages a few boosted models. The rules are fitted to its predictions, which hold
   far less noise than the labels do.
3. `scans` finds each column's best test for some rows in one pass, and `search` joins tests into
   rules. `tree`, `rule_list`, `mining` and `scorecard` build on these two.
4. `validation` chooses the number of rules, and scores the whole procedure on held-out rows.
5. `sharpening` moves thresholds onto real steps in the data, and `writing` makes the IR, with
   evidence from every training row.

`fitting` runs the steps. Nothing is imported here, so that `--help` can read `settings` alone.
"""
