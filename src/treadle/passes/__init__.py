"""Target-independent transformations, and the manager that runs them."""
