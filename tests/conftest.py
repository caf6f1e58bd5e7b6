"""Skips the tests that need a GPU where there is none. With TREADLE_REQUIRE_ORACLES=1, no other test may skip."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

from treadle.runtime import cuda

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
pytest.register_assert_rewrite("support")
os.environ["TREADLE_CACHE_DIR"] = os.devnull  # where nothing can be kept: the cache's own tests give it a folder
os.environ["OCL_ICD_VENDORS"] = str(Path(__file__).parents[1] / ".venv-oracles/etc/OpenCL/vendors")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("TREADLE_REQUIRE_ORACLES") == "1" and not item.get_closest_marker("gpu"):
        report.outcome, report.longrepr = "failed", f"no test may skip here: {report.longrepr}"
    return report
