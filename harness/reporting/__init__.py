"""Reports: pure functions of stored results. Nothing here imports torch."""
