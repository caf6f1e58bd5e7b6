"""Passes that simplify what is computed."""
