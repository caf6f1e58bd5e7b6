"""Passes that simplify branches."""
