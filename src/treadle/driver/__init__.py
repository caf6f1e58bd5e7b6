"""Loading, pipelines and compiling: what the API and the command line share."""

import time

IMPORTED_AT = time.time_ns()
