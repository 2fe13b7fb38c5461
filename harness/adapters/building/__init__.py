"""The ways in which a class may be built."""
