"""Passes that settle which address space a pointer is in."""
