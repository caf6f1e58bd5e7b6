"""Portable Native Client bitcode: a frozen subset of LLVM 3.3, in which every address is an i32."""
