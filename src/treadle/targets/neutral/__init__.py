"""Moves kernels between vendors, through neutral IR.

Neutral IR has NVPTX's triple, layout, address spaces, scopes, kernel convention and launch bounds, prints with
`vprintf`, and calls no builtins but LLVM's generic intrinsics and those of `ir/gpu/builtins.py`. A module named
`from_*` lifts a vendor's IR to it, and one named `to_*` lowers it. Each uses up its input and gives the result.
"""
