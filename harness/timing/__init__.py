"""Time, by pytest-benchmark in interleaved rounds, and peak memory."""
