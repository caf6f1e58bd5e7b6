"""A package for each front end that treadle plugs into, and the plug-in for pytest."""
