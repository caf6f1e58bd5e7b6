"""Setuptools' build backend, which also asks for mypyc when TREADLE_COMPILED=1."""

import os

from setuptools import build_meta
from setuptools.build_meta import *  # noqa: F403


def get_requires_for_build_wheel(config_settings=None):
    if os.environ.get("TREADLE_COMPILED") == "1":
        return ["mypy==2.5.*", "numpy>=2"]  # mypyc type-checks all that the package imports
    return build_meta.get_requires_for_build_wheel(config_settings)
