"""Table files: `reading` turns them into typed columns, and `writing` saves results."""
