"""OpenCL C's library in terms of neutral IR. Each module has the `ROWS` of a chapter of the specification."""
