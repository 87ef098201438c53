"""LightGBM: its saved forms, and what they mean. Nothing here imports the library."""
