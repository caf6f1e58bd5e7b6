"""Loop strength reduction: computes what a loop derives from its counters in the way that costs the target least.

1. `uses` finds where the innermost loops' affine values are finally used: as addresses, in exit tests, or otherwise.
2. `formulae` proposes registers, and writes each use in terms of each that can serve it.
3. `costs` says what a formula needs: registers and instructions, which formulae share. The code as it stands is one
   more formula for each use.
4. `search` picks a formula for each use, so that all they need costs least.
5. `rewrite` makes the code, and `driver` deletes what is then dead.
"""
