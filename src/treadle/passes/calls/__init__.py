"""Passes that work along the call graph."""
