"""Each .out file here is a command and what it prints. `make regenerate` rewrites them, for a reviewer to read."""

import os
import shlex
from pathlib import Path

import pytest

from support import oracles
from support.cases import KERNELS
from treadle.cli.main import main
from treadle.passes.catalogue import PASSES

HERE = Path(__file__).parent
FILES = sorted(HERE.rglob("*.out"))
PROMPT = "$ treadle "


def command_of(path):
    return path.read_text("utf-8").partition("\n")[0]


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.relative_to(HERE).as_posix())
def test_the_command_prints_its_file(path, monkeypatch, capsys):
    command = command_of(path)
    assert command.startswith(PROMPT)
    monkeypatch.chdir(path.parent)
    status = main(shlex.split(command.removeprefix(PROMPT)))
    printed = capsys.readouterr()
    found = f"{command}\n{printed.out}{printed.err}" + (f"[exit status {status}]\n" if status else "")
    if os.environ.get("TREADLE_REGENERATE") == "1":
        path.write_text(found, "utf-8")
    assert found == path.read_text("utf-8"), "if the change is meant, run `make regenerate`"
    if " -S " in command and not status:
        oracles.llvm_print(printed.out)


def test_every_optimisation_and_every_kernel_has_a_file():
    commands = [command_of(path) for path in FILES]
    assert [each.name for each in PASSES if not any(f"-passes={each.name}" in line for line in commands)] == []
    assert [each.name for each in KERNELS if not any(f"/{each.name}/" in line for line in commands)] == []
