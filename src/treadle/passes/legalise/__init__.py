"""Passes that rewrite what a target lacks in terms of what it has. `pipeline` runs those that a function needs."""
