"""CatBoost: its saved forms, and what they mean. Nothing here imports the library.

A CatBoost tree makes three kinds of test: a number against a border, a category against one value,
and a *CTR* against a border. A CTR is a statistic of the training rows that share the row's
category, or its *combination*: several categories, and the outcomes of some other tests.

Models store only hashes of categories and of combinations. `categories` finds the names behind
them in the caller's data. A CTR of one column then becomes a test of membership, and a CTR of a
combination becomes a small look-up tree.
"""
