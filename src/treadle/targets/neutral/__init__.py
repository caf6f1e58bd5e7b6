"""Moves kernels between vendors, through neutral IR.

Neutral IR has NVPTX's triple, layout, kernel convention and launch bounds, the address spaces and scopes of `ir/gpu/`,
prints with `vprintf`, and calls no builtins but LLVM's generic intrinsics and those of `ir/gpu/builtins.py`. In a
vendor's folder, `lift.py` leads to it and `lower.py` leads back. Each uses up its input and gives the result.
"""
