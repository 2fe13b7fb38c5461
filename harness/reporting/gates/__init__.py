"""The tests that `compare` puts two studies to, one for each stage."""
