"""Reasoning over all possible rows: are the rules sound, what changed, and why this decision."""
