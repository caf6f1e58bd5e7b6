"""Loop unrolling. `rounds` drives it, `choose` decides, `copies` makes the turns, and `partial` a longer loop."""
