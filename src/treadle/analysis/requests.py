"""Refuses code that asks for something which no back end, nor the simulator, would give it.

Every attribute of `ir.tables.attributes` that is not listed here is honoured, is refused by the one target that it
matters to, or only promises or advises. So are the string attributes that are not NVVM's.
"""

from __future__ import annotations

from typing import Final

from treadle.errors import UnsupportedError
from treadle.ir import opcodes as op
from treadle.ir.attributes import STRING, AttributeList
from treadle.ir.metadata import Location
from treadle.ir.module import Function, Module
from treadle.ir.tables.attributes import ATTRIBUTES, NEWER_ADVICE

_UNMET: Final = frozenset(
    "safestack shadowcallstack speculative_load_hardening fn_ret_thunk_extern hybrid_patchable".split()
    + [
        STRING + key
        for key in (
            "stackrealign split-stack use-soft-float no_caller_saved_registers zero-call-used-regs fentry-call "
            "patchable-function patchable-function-entry patchable-function-prefix function-instrument "
            "instrument-function-entry instrument-function-exit instrument-function-entry-inlined "
            "instrument-function-exit-inlined"
        ).split()
    ]
)
_KERNEL: Final = STRING + "nvvm.kernel"
_TURNED_OFF: Final = ("false", "0", "skip", "xray-never")
_OF_NVVM: Final = frozenset(
    [
        f"{STRING}nvvm.{key}"
        for key in (
            "maxntid reqntid minctasm maxnreg cluster_dim maxclusterrank blocksareclusters grid_constant "
            "annotations_transplanted"
        ).split()
    ]
)


def refuse_unmet_requests(module: Module) -> None:
    requests = Requests()
    for function in module.functions():
        if function.uses or not function.is_declaration:
            requests.check(function)


class Requests:
    def __init__(self) -> None:
        self._seen: set[AttributeList] = set()

    def check(self, function: Function) -> None:
        if function.attributes not in self._seen or function.attributes.function.has(_KERNEL):
            self._seen.add(function.attributes)
            _check(function.attributes, function, function.loc)
        for role in function.roles:
            if role != "personality":
                raise UnsupportedError(f"the {role} data of {function} is not supported", function.loc.place())
        for inst in function.instructions():
            if op.is_call(inst.opcode) and inst.site.attributes not in self._seen:
                self._seen.add(inst.site.attributes)
                _check(inst.site.attributes, function, inst.loc)


def _check(attributes: AttributeList, function: Function, loc: Location) -> None:
    for each in [attributes.function, attributes.result, *attributes.parameters]:
        for name, argument in each.items.items():
            if name in _UNMET:
                is_met = argument in _TURNED_OFF
            elif name.startswith(STRING):
                is_met = name in _OF_NVVM or not name.startswith(STRING + "nvvm.")
                is_met = is_met or (name == _KERNEL and function.is_kernel)
            else:
                is_met = name in ATTRIBUTES or name in NEWER_ADVICE
            if not is_met:
                message = f"the attribute '{name.removeprefix(STRING)}' in {function} is not supported"
                raise UnsupportedError(message, loc.place())
