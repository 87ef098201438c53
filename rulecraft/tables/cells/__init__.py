"""From cells as they were typed to numbers, dates, booleans and text."""
