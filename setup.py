"""Compiles the hot modules with mypyc when TREADLE_COMPILED=1. All else about the package is in pyproject.toml."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from setuptools import setup
from setuptools.command.build_ext import build_ext

SOURCE = Path("src/treadle")
COMPILED = [
    "ir", "analysis", "formats", "passes", "driver",
    *(f"targets/{name}" for name in ("target.py", "nvptx", "spir", "amdgpu", "x86_64")),
]  # fmt: skip
# These gain nothing from it, or must stay open to `inspect`.
INTERPRETED = [
    *(f"driver/{name}.py" for name in ("api", "batches", "cache", "jobs", "retargeting", "suggestions")),
    "driver/explain",
    "formats/ptx",
    "formats/spirv/grammar_table.py",
    "ir/mangling.py",
    "ir/terms.py",
    "passes/print_evolution.py",
]


def is_under(file, paths):
    return any(file.is_relative_to(SOURCE / path) for path in paths)


def extensions():
    """One library, in which mypyc knows every subclass and so checks less, and a stub for each module."""
    from mypyc.build import mypycify

    files = [file for file in sorted(SOURCE.rglob("*.py")) if is_under(file, COMPILED)]
    files = [file for file in files if not is_under(file, INTERPRETED)]
    files = [str(file) for file in files if file.name != "__init__.py" or "def " in file.read_text()]
    library, *stubs = mypycify(files, group_name="treadle", multi_file=True, opt_level="2", debug_level="0")
    if sys.platform == "linux":
        strip = [] if os.environ.get("TREADLE_SYMBOLS") else ["-s", "-fno-asynchronous-unwind-tables"]  # or profile it
        flags = ["-flto=auto", "-fno-plt", "-w", *strip]
        library.extra_compile_args, library.extra_link_args = [*library.extra_compile_args, *flags], flags
        for stub in stubs:
            stub.extra_link_args = ["-s", "-Wl,-z,noseparate-code"]  # or it is mostly padding
    return [library, *stubs]


class SideBySide(build_ext):
    """Compiles the files of one library on all cores. Setuptools does that only with whole libraries."""

    def build_extensions(self):
        compile_all = self.compiler.compile
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            self.compiler.compile = lambda sources, **options: list(
                pool.map(lambda source: compile_all([source], **options)[0], sources)
            )
            super().build_extensions()


if os.environ.get("TREADLE_COMPILED") == "1":
    # A folder of its own, or a later interpreted build would pick up these libraries.
    setup(
        ext_modules=extensions(),
        cmdclass={"build_ext": SideBySide},
        options={"build": {"build_base": "build/compiled"}, "build_ext": {"parallel": os.cpu_count()}},
    )
else:
    setup()
