"""Runs treadle from its Python sources, which also lie beside a compiled build's modules, to edit them first."""

import ast
import importlib.util
import json
import os
import subprocess
import sys
from importlib.machinery import FileFinder, SourceFileLoader
from pathlib import Path

PACKAGE = Path(importlib.util.find_spec("treadle").origin).parent


def import_sources(edits):
    """From now on treadle is imported from its sources. `edits` has, for some paths, a function of the syntax tree."""

    class Loader(SourceFileLoader):
        def get_code(self, name):
            path = Path(self.path)
            if path not in edits:
                return super().get_code(name)
            return compile(ast.fix_missing_locations(edits[path](ast.parse(path.read_text()))), path, "exec")

    def finder(folder):
        if not Path(folder).is_relative_to(PACKAGE):
            raise ImportError
        return FileFinder(folder, (Loader, [".py"]))

    assert "treadle" not in sys.modules
    sys.path_hooks.insert(0, finder)


def in_new_process(module, function):
    """What a function of the tests gives, through JSON, in a process that has not imported treadle yet."""
    code = f"import json, {module}; print(json.dumps({module}.{function}()))"
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "TREADLE_FUZZ_CASES": "0"}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
