"""How large an input may be. Past these, treadle raises `LimitError` at once."""

from typing import Final

MAX_NESTING: Final = 128
"""Depth of a type, a constant or inline metadata. Code may recurse over these, and over nothing else of the input."""

MAX_INTEGER_BITS: Final = 1 << 23
"""Width of an integer type in the IR, as in LLVM."""

MAX_COMPILED_INTEGER_BITS: Final = 1024
"""Width of an integer that is folded, compiled or run."""

MAX_COMPILED_LANES: Final = 1 << 14
"""Scalars in one vector or aggregate value that is folded, compiled or run."""

MAX_SPLAT_LANES: Final = 1 << 20
"""Lanes of a constant vector that is given as one value, other than zero, and held as many."""

MAX_OBJECT_BYTES: Final = 1 << 32
"""Size of one variable that is compiled or run."""
