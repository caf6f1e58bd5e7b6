"""Tensor cores, asynchronous copies and mbarriers. No neutral IR says these, so each becomes its NVVM intrinsic."""

from __future__ import annotations

import functools
import re
from typing import Final

from treadle.formats.ptx.frame import Register
from treadle.formats.ptx.instructions.memory import HINTS, pointer_in
from treadle.formats.ptx.operation import Operation, Row
from treadle.formats.ptx.syntax import SPACES, Name
from treadle.ir.gpu import spaces
from treadle.ir.gpu.nvvm.core import NvvmIntrinsic
from treadle.ir.intrinsics import instantiate, table_of
from treadle.ir.terms import Term
from treadle.ir.types import I1, I32, I64

_ORDERED: Final = re.compile(r"row|col|b?[bfsu]\d+|tf32")
_Form = tuple[tuple[str, ...], frozenset[str], int]


def _form(spelling: str, operands: int) -> _Form:
    """What tells instructions apart. Layouts count in their order, as types do, and other qualifiers in any."""
    words = [word for word in spelling.split(".") if word not in SPACES]
    return tuple(sorted(filter(_ORDERED.fullmatch, words), key=str.isalpha)), frozenset(words), operands


@functools.cache
def _matrix_forms() -> dict[_Form, tuple[str, list[str]]]:
    """Each intrinsic's name, and the operands of its template."""
    found = {}
    for row in table_of("llvm.nvvm.mma.").values():
        if isinstance(row, NvvmIntrinsic) and row.is_primitive:
            spelling, _, rest = re.sub(r"<\d+>", "", row.ptx).partition(" ")
            operands = re.findall(r"\{[^}]*\}|\[[^]]*\]|\$\d+", rest)
            found[_form(spelling, len(operands))] = row.name, operands
    return found


class _MatrixRow(Row):
    """Fits whatever the table of intrinsics has a template for."""

    def fits(self, operation: Operation) -> bool:
        return _form(operation.spelling, len(operation.operands)) in _matrix_forms()


def _matrix(o: Operation) -> None:
    name, patterns = _matrix_forms()[_form(o.spelling, len(o.operands))]
    space = o.choose(SPACES, spaces.GENERIC)
    pointers = {at: pointer_in(o, at, space) for at, pattern in enumerate(patterns) if pattern[0] == "["}
    overloads = [pointer.type for pointer in pointers.values()]
    parameters = instantiate(name, overloads, o.frame.module.types)[1].fields
    arguments: list[Term] = []
    for at in range(0 if 0 in pointers else 1, len(patterns)):
        if at in pointers:
            arguments.append(pointers[at])
        else:
            for operand in o.lanes(o.operands[at], patterns[at].count("$")):
                arguments.append(o.read(operand, parameters[len(arguments)]))
    result = o.intrinsic(name, overloads, *arguments)
    for index, target in enumerate([] if 0 in pointers else o.lanes(o.operands[0], patterns[0].count("$"))):
        o.write(target, o.term(o.builder.extract_value(result.value, [index])) if result.type.fields else result)


def _nvvm(o: Operation, name: str, *arguments: Term) -> Term:
    if f"llvm.nvvm.{name}" not in table_of("llvm.nvvm.cp."):
        raise o.error(f"the instruction '{o.spelling}' is unknown or not supported with these operands")
    return o.intrinsic(f"llvm.nvvm.{name}", [], *arguments)


def _copy(o: Operation) -> None:
    size, places = o.literal(2), [pointer_in(o, 0, spaces.SHARED), pointer_in(o, 1, spaces.GLOBAL)]
    name = f"cp.async.{o.choose({'ca': 'ca', 'cg': 'cg'})}.shared.global.{size}"
    if len(o.operands) - o.has("L2::cache_hint") == 3:
        _nvvm(o, name, *places)
        return
    last = o.frame.find(o.operands[3].name) if isinstance(o.operands[3], Name) else None
    is_flag = isinstance(last, Register) and last.type is I1
    _nvvm(o, f"{name}.s", *places, o.constant(size).unless(o.get(3, I1), 0) if is_flag else o.get(3, I32))


def _group(o: Operation) -> None:
    name = o.choose({how: how.replace("_", ".") for how in ("commit_group", "wait_all", "wait_group")})
    _nvvm(o, f"cp.async.{name}", *([o.constant(o.literal(0))] if o.has("wait_group") else []))


def _on_barrier(o: Operation, name: str, at: int, *arguments: Term) -> Term:
    space = o.choose(SPACES, spaces.GENERIC)
    return _nvvm(o, name + ".shared" * (space == spaces.SHARED), pointer_in(o, at, space), *arguments)


def _arrive_after_copies(o: Operation) -> None:
    _on_barrier(o, "cp.async.mbarrier.arrive" + ".noinc" * o.has("noinc"), 0)


def _initialise(o: Operation) -> None:
    if o.choose({"init": True, "inval": False}):
        _on_barrier(o, "mbarrier.init", 0, o.get(1, I32))
    else:
        _on_barrier(o, "mbarrier.inval", 0)


def _arrive(o: Operation) -> Term:
    name = o.choose({"arrive": "mbarrier.arrive", "arrive_drop": "mbarrier.arrive.drop"})
    if o.has("noComplete"):
        return _on_barrier(o, f"{name}.noComplete", 1, o.get(2, I32))
    if len(o.operands) > 2:
        raise o.tokens.unsupported(f"{o.spelling} with a count", o.at)
    return _on_barrier(o, name, 1)


def _test(o: Operation) -> Term:
    if not o.choose({"test_wait": True}) or not o.has("parity"):
        return _on_barrier(o, "mbarrier.test.wait", 1, o.get(2, I64))
    barrier = pointer_in(o, 1, o.choose(SPACES, spaces.GENERIC), spaces.SHARED)
    return _nvvm(o, "mbarrier.test.wait.parity.scope.cta.space.cta", barrier, o.get(2, I32))


_SHARED: Final = "shared shared::cta"

ROWS: Final = [
    _MatrixRow("mma wmma ldmatrix", "", "", range(2, 5), _matrix),
    Row("cp", "", "async commit_group wait_group wait_all", range(2), _group),
    Row("cp", "", f"async {_SHARED} global {HINTS}", range(3, 6), _copy),
    Row("cp", "b64", f"async mbarrier arrive noinc {_SHARED}", 1, _arrive_after_copies),
    Row("mbarrier", "b64", f"init inval {_SHARED}", range(1, 3), _initialise),
    Row("mbarrier", "b64", f"arrive arrive_drop noComplete release cta {_SHARED}", range(2, 4), _arrive),
    Row("mbarrier", "b64", f"test_wait parity acquire cta {_SHARED}", 3, _test),
    Row("mbarrier", "b64", "pending_count", 2, lambda o: _nvvm(o, "mbarrier.pending.count", o.get(1))),
]
