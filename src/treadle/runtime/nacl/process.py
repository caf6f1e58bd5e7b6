"""Runs translated code in a child process, and says how it ended."""

from __future__ import annotations

import os
import signal
from typing import NamedTuple

from treadle.errors import InternalError, Place, UnsupportedError
from treadle.ir.types import spell_name
from treadle.runtime.nacl.child import become_program
from treadle.runtime.nacl.glue import load_glue, load_program
from treadle.runtime.nacl.loader import Library
from treadle.runtime.nacl.report import BROKEN, REFUSED, SIGNALLED, Record, Report
from treadle.runtime.nacl.settings import Settings
from treadle.runtime.nacl.threads import GUARD_SIZE
from treadle.targets.pnacl_sandbox import interface
from treadle.targets.x86_64.objects import ObjectCode

TIMED_OUT = 124  # as from timeout(1)

# Each fault's status is the one that a shell gives for the signal that would end a native program.
_FAULTS = {
    interface.TRAP: (signal.SIGILL, "trap: the program called llvm.trap, as abort() does"),
    interface.UNREACHABLE: (signal.SIGILL, "trap: the program reached an 'unreachable'"),
    interface.DIVISION_BY_ZERO: (signal.SIGFPE, "division by zero"),
    interface.STACK_OVERFLOW: (signal.SIGSEGV, "stack overflow"),
    interface.NO_FUNCTION: (signal.SIGSEGV, "wild call: an indirect call to an address that is no function's"),
    interface.WRONG_SIGNATURE: (signal.SIGSEGV, "wild call: the function has another signature than the call"),
    interface.DEAD_JUMP: (signal.SIGSEGV, "wild jump: a longjmp to a buffer that no live frame of this thread has set"),
}


class Outcome(NamedTuple):
    status: int
    message: str = ""  # why the program was stopped; empty if it ended by itself


def run(code: ObjectCode, settings: Settings) -> Outcome:
    report = Report()
    glue = load_glue(report)
    program = load_program(code, glue)
    child = os.fork()
    if not child:
        become_program(program, glue, report, settings)
    try:
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    except BaseException:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        raise
    record = report.record
    if record.cause == REFUSED:
        raise UnsupportedError(record.text.decode(errors="replace"), Place(settings.arguments[0]))
    if record.cause == BROKEN:
        raise InternalError(f"the sandbox's runtime failed:\n{record.text.decode(errors='replace')}")
    if record.cause:
        return _explain(record, program, settings)
    if status == -signal.SIGALRM and settings.timeout is not None:
        return Outcome(TIMED_OUT, f"timeout: the program ran for its limit of {settings.timeout:g} s")
    if status >= 0 or status == -signal.SIGPIPE:
        return Outcome(status if status >= 0 else 128 - status)
    return Outcome(128 - status, f"the program was ended by a signal: {signal.strsignal(-status)}")


def _explain(record: Record, program: Library, settings: Settings) -> Outcome:
    function, number = program.function_at(record.code_address), record.cause - SIGNALLED
    is_access = number in (signal.SIGSEGV, signal.SIGBUS)
    if record.cause in _FAULTS:
        number, message = _FAULTS[record.cause]
    elif number == signal.SIGFPE and function:
        message = "division overflow: the least integer was divided by -1"
    elif is_access and 0 <= record.data_address - record.base < interface.REACH:
        message = f"wild access: the program may not touch the address {(record.data_address - record.base) % 2**32:#x}"
    elif is_access and abs(record.data_address - record.stack_address) < settings.stack_size + GUARD_SIZE:
        number, message = _FAULTS[interface.STACK_OVERFLOW]
    elif number == signal.SIGBUS and function:
        message = "wild access: an atomic operation was misaligned"
    else:
        raise InternalError(f"{signal.strsignal(number)} at {record.data_address:#x}, in {function or 'the runtime'}")
    return Outcome(128 + number, f"{message}, in @{spell_name(function)}" if function else message)
