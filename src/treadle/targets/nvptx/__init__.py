"""The back end for NVIDIA GPUs. `target` lists its passes, and `emit` prints PTX."""
