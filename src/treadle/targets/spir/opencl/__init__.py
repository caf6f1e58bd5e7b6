"""OpenCL C's library in terms of neutral IR. Each module has the `REWRITES` of a chapter of the specification."""
