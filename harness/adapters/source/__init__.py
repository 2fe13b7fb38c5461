"""Running only as much of a user's files as one class needs."""
