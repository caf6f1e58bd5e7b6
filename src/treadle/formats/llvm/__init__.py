"""LLVM IR, as text and as bitcode."""
