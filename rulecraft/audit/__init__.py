"""Questions about rules: are they sound, what changed, why this decision, do targets agree."""
