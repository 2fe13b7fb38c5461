"""From a layer as a user names it to something that the harness can call."""
