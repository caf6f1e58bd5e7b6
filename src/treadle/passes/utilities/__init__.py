"""Edits that several passes make. None is a pass itself."""
