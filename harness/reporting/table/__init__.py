"""The report of `harness.table`."""
