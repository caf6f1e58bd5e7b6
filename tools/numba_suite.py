"""Runs Numba-CUDA's own `cudapy` tests on Numba's simulator and under `pytest --treadle`, and compares them.

    python tools/numba_suite.py FOLDER numba      # the run on Numba's simulator
    python tools/numba_suite.py FOLDER treadle    # the run on treadle's; --again repeats what did not pass
    python tools/numba_suite.py FOLDER compare

Outcomes are kept in FOLDER, a line for each test, so a run that was stopped goes on where it was. This file is also
the pytest plug-in that records them. Four of the suite's files need cffi and ml_dtypes.
"""

import argparse
import collections
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

BAR = 0.8
KINDS = {"UnsupportedError": "refused", "KernelFault": "reported"}


def suite():
    return Path(importlib.util.find_spec("numba_cuda").origin).parent / "numba/cuda/tests/cudapy"


def read(path, start=0):
    """Each test's last (outcome, reason), of those that are recorded from a byte offset on."""
    rows = map(json.loads, path.read_bytes()[start:].splitlines()) if path.exists() else []
    return {name: (outcome, reason) for name, outcome, reason in rows}


def passed_in(path):
    return {name for name, (outcome, _) in read(path).items() if outcome == "passed"}


class Recorder:
    """Skips the tests that have an outcome, and ends the process on one that overruns."""

    def __init__(self, path, seconds, start, part):
        self.path, self.seconds, self.part = path, seconds, part
        self.known = passed_in(path) | set(read(path, start))
        self.reports = []

    def write(self, name, outcome, reason=""):
        with self.path.open("a") as file:
            print(json.dumps([name, outcome, reason]), file=file)

    def overrun(self, name):
        self.write(name, "failed", f"Timeout: over {self.seconds} s")
        os._exit(3)

    def pytest_collection_modifyitems(self, items):
        items[:] = [item for item in items if item.nodeid not in self.known]
        if self.part != "all":
            base = passed_in(self.path.with_name("numba.jsonl"))
            items[:] = [item for item in items if (item.nodeid in base) == (self.part == "base")]

    def pytest_collectreport(self, report):
        if report.failed:
            self.write(report.nodeid, "failed", reason_of(report))

    def pytest_runtest_logreport(self, report):
        self.reports.append(report)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item):
        self.reports.clear()
        self.write(item.nodeid, "failed", "Crash: the process ended")
        timer = threading.Timer(self.seconds, self.overrun, [item.nodeid])
        timer.start()
        try:
            result = yield
        finally:
            timer.cancel()
        if failed := [report for report in self.reports if report.failed]:
            self.write(item.nodeid, "failed", reason_of(failed[0]))
        else:
            self.write(item.nodeid, "skipped" if any(report.skipped for report in self.reports) else "passed")
        return result

    @pytest.fixture
    def initialize_from_pytest_config(self, request):
        """What the suite expects of a conftest.py that its package leaves out."""
        request.cls._dump_failed_filechecks = False


def reason_of(report):
    crash = getattr(report.longrepr, "reprcrash", None)
    return crash.message[:1500] if crash else str(report.longrepr)[-1500:]


def pytest_configure(config):
    path, *settings = json.loads(os.environ["NUMBA_SUITE"])
    config.pluginmanager.register(Recorder(Path(path), *settings))
    if config.getoption("treadle"):  # some tests start Python, which Numba's simulator reaches through its variable
        children = Path(path).with_name("children")
        children.mkdir(exist_ok=True)
        (children / "sitecustomize.py").write_text("from treadle.integrations import numba\nnumba.install('sim')\n")
        os.environ["PYTHONPATH"] = os.pathsep.join([str(children), os.environ["PYTHONPATH"]])


def run(folder, side, options):
    path, copy = folder / f"{side}.jsonl", folder / "cudapy"
    if not copy.exists():  # in its place, pytest would take the suite for part of the package `cuda`
        shutil.copytree(suite(), copy)
    path.touch()
    start = path.stat().st_size if options.again else 0
    environment = os.environ | {
        "NUMBA_SUITE": json.dumps([str(path), options.timeout, start, options.part]),
        "NUMBA_ENABLE_CUDASIM": str(int(side == "numba")),
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).resolve().parent), *sys.path[1:]]),
    }
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-c", os.devnull, f"--rootdir={copy}"]
    command += ["-p", "numba_suite", "-p", "no:cacheprovider"]
    command += ["--continue-on-collection-errors", *["--treadle"] * (side == "treadle")]
    files = sorted(file for pattern in options.files for file in copy.glob(pattern))
    while True:  # until a process lives to the end
        size = path.stat().st_size
        status = subprocess.run([*command, *files], cwd=folder, env=environment).returncode
        if status in (0, 1, 5):
            return 0
        if path.stat().st_size == size:
            return status


def compare(folder):
    ours = read(folder / "treadle.jsonl")
    base, passed = passed_in(folder / "numba.jsonl"), passed_in(folder / "treadle.jsonl")
    kinds = collections.Counter()
    for name in sorted(base - passed):
        outcome, reason = ours.get(name, ("not run", ""))
        kind = next((kind for error, kind in KINDS.items() if error in reason), outcome)
        kinds[kind] += 1
        print(f"{kind}: {name}: {' '.join(reason.split())[:200]}")
    print(
        f"{len(base)} pass on Numba's simulator, and of those {len(base & passed)} on treadle's; others: {dict(kinds)}"
    )
    print(f"{len(passed - base)} more pass only on treadle's")
    return int(not base or len(base & passed) < BAR * len(base))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("step", choices=["numba", "treadle", "compare"])
    parser.add_argument("--again", action="store_true", help="repeat the tests that did not pass")
    parser.add_argument("--part", choices=["all", "base", "rest"], default="all", help="base: those that Numba passes")
    parser.add_argument("--files", nargs="+", default=["test_*.py"], help="patterns of the suite's files")
    parser.add_argument("--timeout", type=float, default=120, help="seconds for each test")
    options = parser.parse_args()
    folder = options.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    return compare(folder) if options.step == "compare" else run(folder, options.step, options)


if __name__ == "__main__":
    sys.exit(main())
