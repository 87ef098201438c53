"""Tables in memory (frames, arrays and lists of rows), checked and encoded as typed columns."""
