"""A study is a named set of runs: planning it, running it on workers, and storing the results."""
