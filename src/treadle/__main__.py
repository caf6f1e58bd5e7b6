"""`python -m treadle`."""

import sys

from treadle.cli.main import run_process

sys.exit(run_process())
