"""Reads PTX, as whole modules or as inline assembly, into neutral IR that keeps its meaning."""
