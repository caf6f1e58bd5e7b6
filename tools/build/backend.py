"""Setuptools' build backend, which compiles a wheel wherever it can. setup.py does as TREADLE_COMPILED then says.

Unset, it means 1 where a C extension can be built. 1 fails where none can, and 0 never compiles. An editable install
and a source archive are never compiled.
"""

import contextlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from unittest import mock

from setuptools import build_meta


def obstacle():
    """Why this machine cannot build a C extension, or None."""
    if platform.python_implementation() != "CPython":
        return f"mypyc does not support {platform.python_implementation()}"
    compiler = os.environ.get("CC") or sysconfig.get_config_var("CC")
    if not compiler:
        return "this Python names no C compiler (with MSVC, set TREADLE_COMPILED=1)"
    headers = Path(sysconfig.get_path("include"))
    if not (headers / "Python.h").is_file():
        return f"there is no Python.h in {headers} (it is in a package such as python3-dev)"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "probe.c").write_text("#include <Python.h>\nint probe(void) { return 0; }\n")
        command = [*shlex.split(compiler), f"-I{headers}", "-c", "probe.c"]
        try:
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        except OSError as error:
            return f"the C compiler {command[0]} cannot be run ({error.strerror})"
    return f"the C compiler {command[0]} does not work: {done.stderr.strip()}" if done.returncode else None


def choice():
    """TREADLE_COMPILED's value for a wheel, and the reason if that is a second best."""
    wanted = os.environ.get("TREADLE_COMPILED", "")
    if wanted not in ("", "0", "1"):
        sys.exit(f"treadle: TREADLE_COMPILED must be 0 or 1, not {wanted!r}")
    reason = None if wanted else obstacle()
    return wanted or ("0" if reason else "1"), reason


def tell(message):
    """pip hides the output of a build that succeeds, so this goes to the terminal too."""
    print(message, file=sys.stderr)
    if not sys.stderr.isatty():
        with contextlib.suppress(OSError), open("CONOUT$" if os.name == "nt" else os.ctermid(), "w") as terminal:
            print(f"\n{message}", file=terminal)


def interpreted(hook):
    return mock.patch.dict(os.environ, TREADLE_COMPILED="0")(hook)


def get_requires_for_build_wheel(config_settings=None):
    return ["mypy==2.5.*", "numpy>=2"] if choice()[0] == "1" else []  # mypyc type-checks all that the package imports


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    compiled, reason = choice()
    if reason is not None:
        tell(f"treadle: installing the interpreted build, which is several times slower, because {reason}.")
    for earlier in [*Path("build").glob("lib"), *Path("build/compiled").glob("lib*")]:
        shutil.rmtree(earlier)  # setuptools would pack all that is there, modules that have since gone included
    with mock.patch.dict(os.environ, TREADLE_COMPILED=compiled):
        return build_meta.build_wheel(wheel_directory, config_settings, metadata_directory)


prepare_metadata_for_build_wheel = interpreted(build_meta.prepare_metadata_for_build_wheel)
get_requires_for_build_sdist = interpreted(build_meta.get_requires_for_build_sdist)
build_sdist = interpreted(build_meta.build_sdist)
get_requires_for_build_editable = interpreted(build_meta.get_requires_for_build_editable)
prepare_metadata_for_build_editable = interpreted(build_meta.prepare_metadata_for_build_editable)
build_editable = interpreted(build_meta.build_editable)
