"""SPIR-V for compute kernels: the binary form, its assembly text, and translation to and from IR."""
