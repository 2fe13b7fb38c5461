"""Between the commands and a study: their options, its name, running it, and calls from Python."""
