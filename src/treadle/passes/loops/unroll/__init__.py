"""Loop unrolling. `driver` decides, `trips` counts turns, `copies` makes them, and `partial` builds a longer loop."""
