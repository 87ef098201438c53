"""File formats. Each opens as a `Source` of cells as they were typed, with no types guessed."""
