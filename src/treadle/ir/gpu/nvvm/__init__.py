"""NVIDIA's intrinsics, a table for each family."""
