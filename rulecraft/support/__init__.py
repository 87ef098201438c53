"""Small helpers that know nothing of rules: files, threads, limits and progress."""
