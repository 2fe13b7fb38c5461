"""Graphs: loading, splits and fingerprints. Nothing here imports torch."""
