"""The rows that describe intrinsics: a module for each family, imported when a name needs it."""
