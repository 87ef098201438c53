"""XGBoost: its saved JSON, and what it means. Nothing here imports the library."""
