"""Peepholes. `driver` runs them, and each other module holds the rules for some root opcodes.

A rule gets an instruction and a builder just before it. It returns None, the value that replaces the instruction, or
the instruction itself after changing or erasing it. Its identity stands above it, with C for a constant.

The laws, which make every rewrite point downhill:

1. The result may be more defined than the original, never less. A flag is kept only where it still holds, and no
   value gains a use, since each use of `undef` may differ.
2. The number of instructions never grows. A rule that rebuilds an operand asks that nothing else uses it.
3. A constant goes on the right of a commutative operator or a comparison, so no other rule looks on the left.
4. `x - C` is `x + -C`. Multiplying, and dividing without sign, by a power of two are shifts.
5. A comparison with a constant is strict, and is `==` or `!=` where it can be.
6. What cannot be negative is treated as unsigned.
7. A negated condition is folded into its comparison, or swaps the arms of its select or branch.
8. A float rule gives the same bits (but for those of a NaN), unless a fast-math flag that it names allows others.

Integer and float rules are for scalars, up to 128 bits.
"""
