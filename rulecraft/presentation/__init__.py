"""Rules and results for people to look at: listings, plots and the report."""
