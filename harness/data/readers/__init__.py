"""One reader for each format of a user's graph."""
