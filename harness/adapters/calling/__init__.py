"""The ways in which a module may be called."""
