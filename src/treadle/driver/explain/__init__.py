"""`treadle explain`: records a compile, and shows it as one page."""
