"""Runs PNaCl programs in a sandbox, on x86-64 Linux: `process.run` takes what `translate.translate` gives."""
