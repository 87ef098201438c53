"""Tables: `frames` takes them from Python, `reading` from files, and `writing` saves them."""
