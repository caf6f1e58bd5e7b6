"""The container that LLVM's and PNaCl's bitcode share: nested blocks of records, packed into bits."""
