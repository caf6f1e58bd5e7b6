"""LLVM's bitcode: read from 3.0 on, and written in the oldest forms that hold the module."""
