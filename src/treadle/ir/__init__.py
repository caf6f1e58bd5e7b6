"""The IR: types, values, modules, and the tables that describe them."""
