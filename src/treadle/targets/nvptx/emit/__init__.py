"""Prints legal IR as PTX, in one walk. `module` is the way in."""
