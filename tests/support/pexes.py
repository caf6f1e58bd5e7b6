"""Makes small pexes, from IR or record by record, and runs them."""

import re
import struct
import tempfile
from typing import NamedTuple

import treadle
from treadle.driver.files import read_module
from treadle.formats.bitstream.writer import BitWriter
from treadle.formats.pnacl.writer import write_pexe

HEADER = bytes.fromhex("50455845010008001100040002000000")


class Nested(NamedTuple):
    """A block. Its entries are blocks, or records as (code, operand...)."""

    code: int
    entries: list


def from_records(*entries):
    """A pexe whose module block holds these entries."""
    bits = BitWriter()

    def put(entry):
        if isinstance(entry, Nested):
            bits.enter(entry.code)
            for inner in entry.entries:
                put(inner)
            bits.leave()
        else:
            bits.record(entry[0], list(entry[1:]))

    put(Nested(8, entries))
    return HEADER + bits.finish()


def freeze(text, local_names=False):
    """A scalar load or store with no alignment gets PNaCl's."""
    text = re.sub(r"(?m)^(\s*(?:%\S+ = load|store) (?!<)(?!.*align).*)$", r"\1, align 1", text)
    return write_pexe(treadle.parse(text), local_names)


# The IRT's tables, each call with its type where that is not all i32 with an i32 result.
_TABLES = {
    "basic-0.1": "exit:1 gettod:1 clock:1 nanosleep:2 sched_yield:0 sysconf:2",
    "dev-fdio-0.3": "close:1 dup:2 dup2:2 read:4 write:4 seek:4 fstat:2 getdents:4 fchdir:1 fchmod:2 fsync:1 "
    "fdatasync:1 ftruncate:2 isatty:2",
    "dev-filename-0.3": "open:4 stat:2 mkdir:2 rmdir:1 chdir:1 getcwd:2 unlink:1 truncate:2 lstat:2 link:2 rename:2 "
    "symlink:2 chmod:2 access:2 readlink:4 utimes:2",
    "memory-0.3": "mmap:6 munmap:2 mprotect:3",
    "tls-0.1": "tls_init:1 tls_get:0",
    "thread-0.1": "thread_create:3 thread_exit:1 thread_nice:1",
    "futex-0.1": "wait_abs:3 wake:3",
    "clock_get-0.1": "getres:2 gettime:2",
}
_WIDE_PARAMETER = {"seek": 1, "ftruncate": 1, "truncate": 1, "mmap": 5}
CALLS = {
    call.partition(":")[0]: (table, index, int(call[-1]))
    for table, calls in _TABLES.items()
    for index, call in enumerate(calls.split())
}

_PRELUDE = """
@query.address = internal global [4 x i8] zeroinitializer

define void @_start(i32 %info) {
  %envc.at = add i32 %info, 4
  %envc = call i32 @peek(i32 %envc.at)
  %argc.at = add i32 %info, 8
  %argc = call i32 @peek(i32 %argc.at)
  %argv = add i32 %info, 12
  %strings = add i32 %envc, %argc
  %bytes = mul i32 %strings, 4
  %past = add i32 %argv, %bytes
  %value.at = add i32 %past, 12
  %query = call i32 @peek(i32 %value.at)
  store i32 %query, ptr @query.address
  %status = call i32 @main(i32 %argc, i32 %argv)
  call void @exit(i32 %status)
  unreachable
}

define internal i32 @peek(ptr %at) {
  %word = load i32, ptr %at
  ret i32 %word
}

define internal i32 @query(ptr %name, ptr %table, i32 %size) {
  %query = load ptr, ptr @query.address
  %written = call i32 %query(ptr %name, ptr %table, i32 %size)
  ret i32 %written
}

define internal ptr @find(ptr %name, i32 %offset) {
  %table = alloca i8, i32 64
  call i32 @query(ptr %name, ptr %table, i32 64)
  %start = ptrtoint ptr %table to i32
  %at = add i32 %start, %offset
  %found = call ptr @peek(i32 %at)
  ret ptr %found
}

define internal void @put(ptr %bytes, i32 %size) {
  %written = alloca i8, i32 4
  call i32 @write(i32 1, ptr %bytes, i32 %size, ptr %written)
  ret void
}
"""


def string(name, data):
    """A variable with these bytes and a zero."""
    spelt = "".join(f"\\{byte:02X}" for byte in data + b"\0")
    return f'@{name} = internal global [{len(data) + 1} x i8] c"{spelt}"\n'


def _parameters(name):
    return ["i64" if _WIDE_PARAMETER.get(name) == index else "i32" for index in range(CALLS[name][2])]


def _wrapper(name):
    table, index, _ = CALLS[name]
    parameters = ", ".join(f"{type} %p{n}" for n, type in enumerate(_parameters(name)))
    result = "void" if name.endswith("exit") else "i32"
    return f"""{string(f"{name}.table", f"nacl-irt-{table}".encode())}
define internal {result} @{name}({parameters}) {{
  %call = call ptr @find(ptr @{name}.table, i32 {4 * index})
  {"" if result == "void" else "%result = "}call {result} %call({parameters})
  ret {result} {"" if result == "void" else "%result"}
}}
"""


def program(body, rest=""):
    """A pexe whose `main(%argc, %argv)` has this body. It may call `put(bytes, size)` and the IRT's calls by name."""
    text = f"{_PRELUDE}{rest}\ndefine internal i32 @main(i32 %argc, i32 %argv) {{\n{body}\n}}\n"
    return freeze("".join(_wrapper(name) for name in CALLS if f"@{name}(" in text) + text)


class Run(NamedTuple):
    status: int
    output: bytes
    message: str


def run_module(module, *arguments, stdin=b"", level=2, **options):
    from treadle.runtime.nacl import process, settings, translate

    code = translate.translate(module, level)
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as taken:
        given.write(stdin)
        given.seek(0)
        streams = (given.fileno(), taken.fileno(), taken.fileno())
        options = {"timeout": 100, "streams": streams, **options}
        outcome = process.run(code, settings.Settings(["a.pexe", *arguments], **options))
        taken.seek(0)
        return Run(outcome.status, taken.read(), outcome.message)


def run(pexe, *arguments, **options):
    return run_module(read_module(pexe, "a.pexe"), *arguments, **options)


SLOT = 256
OUT = object()  # as an argument: the address of this call's slot


class Word(NamedTuple):
    """As an argument: the first word in the slot of an earlier call, plus an offset."""

    call: int
    offset: int = 0


class Slot(NamedTuple):
    """As an argument: the address of a call's slot, plus an offset."""

    call: int
    offset: int = 0


class Answer(NamedTuple):
    errno: int
    slot: bytes

    @property
    def word(self):
        return struct.unpack_from("<I", self.slot)[0]


def host_calls(*calls, **options):
    """Runs a program that makes these calls, each (name, argument...). Bytes are passed as a string's address."""
    size = len(calls) * (SLOT + 4)
    lines, variables = (
        ["%slots = ptrtoint ptr @slots to i32"],
        f"@slots = internal global [{size} x i8] zeroinitializer\n",
    )
    for n, (name, *arguments) in enumerate(calls):
        spelt = []
        for k, (type, argument) in enumerate(zip(_parameters(name), arguments, strict=True)):
            argument, value = Slot(n) if argument is OUT else argument, f"%a{n}.{k}"
            if isinstance(argument, bytes):
                variables += string(f"s{n}.{k}", argument)
                lines.append(f"{value} = ptrtoint ptr @s{n}.{k} to i32")
            elif isinstance(argument, Slot):
                lines.append(f"{value} = add i32 %slots, {argument.call * (SLOT + 4) + 4 + argument.offset}")
            elif isinstance(argument, Word):
                lines.append(f"{value}.at = add i32 %slots, {argument.call * (SLOT + 4) + 4}")
                lines.append(f"{value}.word = call i32 @peek(i32 {value}.at)")
                lines.append(f"{value} = add i32 {value}.word, {argument.offset}")
            else:
                value = argument
            spelt.append(f"{type} {value}")
        lines += [
            f"%e{n} = call i32 @{name}({', '.join(spelt)})",
            f"%at{n} = add i32 %slots, {n * (SLOT + 4)}",
            f"%p{n} = inttoptr i32 %at{n} to ptr",
            f"store i32 %e{n}, ptr %p{n}",
        ]
    lines += [f"call void @put(ptr @slots, i32 {size})", "ret i32 0"]
    variables += string("spare", b"-" * 512)  # for a call that writes past the end of a string
    result = run(program("\n".join(lines), variables), **{"level": 0, **options})
    assert result.status == 0, result.message
    return [Answer(*fields) for fields in struct.iter_unpack(f"<I{SLOT}s", result.output[-size:])]
