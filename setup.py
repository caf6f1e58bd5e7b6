"""Compiles the hot modules with mypyc when TREADLE_COMPILED=1. All else about the package is in pyproject.toml."""

import os
from pathlib import Path

from setuptools import setup

SOURCE = Path("src/treadle")

# Each group is one shared library, loaded whole when any of its modules is imported. A file is in its first. The C
# compiler takes far longer over one large library than over its parts, and builds the parts side by side.
GROUPS = {
    "nvptx": ["targets", "passes/legalise"],
    "downgrade": ["passes/downgrade"],
    "passes": ["passes"],
    "ir": ["ir"],
    "bitcode": ["formats/bitstream", "formats/llvm/bitcode"],
    "printer": [f"formats/llvm/{name}.py" for name in ("printer", "spelling", "statements")],
    "text": ["formats/llvm", "driver"],
    "analysis": ["analysis"],
}
# These gain nothing, or are imported too seldom to be worth loading with the core.
INTERPRETED = ["driver/api.py", "passes/print_evolution.py", "driver/suggestions.py"]


def is_under(file, paths):
    return any(file.is_relative_to(SOURCE / path) for path in paths)


def extensions():
    from mypyc.build import mypycify

    files = [file for file in sorted(SOURCE.rglob("*.py")) if not is_under(file, INTERPRETED)]
    files = [file for file in files if file.name != "__init__.py" or "def " in file.read_text()]
    groups = []
    for name, paths in GROUPS.items():
        groups.append(([str(file) for file in files if is_under(file, paths)], f"treadle_{name}"))
        files = [file for file in files if not is_under(file, paths)]
    groups = [group for group in groups if group[0]]
    every = [file for members, _ in groups for file in members]
    made = mypycify(every, separate=groups, opt_level="2", debug_level="0")
    for extension in made if os.name == "posix" else []:
        # Otherwise every call between two compiled functions goes through the dynamic linker, and none is inlined.
        extension.extra_compile_args += ["-fvisibility=hidden", "-fno-plt", "-w"]
    return made


if os.environ.get("TREADLE_COMPILED") == "1":
    # A folder of its own, or a later interpreted build would pick up these libraries.
    setup(
        ext_modules=extensions(),
        options={"build": {"build_base": "build/compiled"}, "build_ext": {"parallel": os.cpu_count()}},
    )
else:
    setup()
