"""Turns IR into the steps that the machine runs."""
