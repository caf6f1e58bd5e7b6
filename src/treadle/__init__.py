"""An LLVM-compatible GPU compiler toolchain."""
