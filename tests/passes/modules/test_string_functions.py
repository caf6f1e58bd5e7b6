"""C's string functions in a kernel give the answers of this machine's C library."""

import ctypes
import itertools
import subprocess

import numpy as np
import pytest

import treadle
from support import oracles
from support.simulating import ir_kernel

# The result and the parameters. a and b are the two strings, c a character and n a count.
FUNCTIONS = {
    "memcpy": "ptr a b n", "mempcpy": "ptr a b n", "memmove": "ptr a b n", "memset": "ptr a c n",
    "memcmp": "i32 a b n", "bcmp": "i32 a b n", "memchr": "ptr a c n", "memrchr": "ptr a c n", "strlen": "i64 a",
    "strnlen": "i64 a n", "strcmp": "i32 a b", "strncmp": "i32 a b n", "strchr": "ptr a c", "strrchr": "ptr a c",
    "strcpy": "ptr a b", "stpcpy": "ptr a b", "strncpy": "ptr a b n", "strcat": "ptr a b",
}  # fmt: skip
TYPES = {"a": "ptr", "b": "ptr", "c": "i32", "n": "i64"}
WORDS = [b"", b"abca", b"abcb", b"ab", b"ab\xffa", b"a\0ca"]
ROW = np.dtype([("a", "S16"), ("b", "S16"), ("n", "i8"), ("c", "i8"), ("result", "i8")])
ROWS = [(*each, 0) for each in itertools.product(WORDS, WORDS, [0, 3, 6], [0, 97 + 256, -1])]


def source(name):
    result, *parameters = FUNCTIONS[name].split()
    fields = "\n".join(f"%{at}.at = getelementptr i8, ptr %a, i32 {ROW.fields[at][1]}" for at in ("n", "c", "result"))
    widened = {"i32": "sext i32 %r to i64", "i64": "add i64 %r, 0", "ptr": "ptrtoint ptr %r to i64"}[result]
    return ir_kernel(
        f"""%a = getelementptr [{ROW.itemsize} x i8], ptr %out, i32 %t
        %b = getelementptr i8, ptr %a, i32 16
        {fields}
        %n = load i64, ptr %n.at
        %c = load i32, ptr %c.at
        %r = call {result} @{name}({", ".join(f"{TYPES[each]} %{each}" for each in parameters)})
        %wide = {widened}
        %start = ptrtoint ptr %a to i64
        %distance = sub i64 %wide, %start
        %is_null = icmp eq i64 %wide, 0
        %place = select i1 %is_null, i64 -1, i64 %distance
        store i64 %{"place" if result == "ptr" else "wide"}, ptr %result.at""",
        f"declare {result} @{name}({', '.join(TYPES[each] for each in parameters)})",
    )


def answers(name):
    rows, function = np.array(ROWS, ROW), getattr(ctypes.CDLL(None), name)
    result, *parameters = FUNCTIONS[name].split()
    function.restype = ctypes.c_int if result == "i32" else ctypes.c_int64
    for number, row in enumerate(rows):
        start = rows.ctypes.data + number * ROW.itemsize
        given = {"a": start, "b": start + 16, "c": row["c"], "n": row["n"]}
        found = function(*[ctypes.c_int64(given[each]) for each in parameters])
        row["result"] = found if result != "ptr" else found - start if found else -1
    return rows


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_gives_what_c_does(name):
    text, wanted = source(name), answers(name)
    ptx, spirv = treadle.compile(text, "sm_80"), treadle.compile(text, "spirv64")
    oracles.assemble(ptx.text)
    subprocess.run([oracles.tool("spirv-val"), "-"], input=spirv.data, check=True)
    for program in (text, ptx, spirv):
        rows = np.array(ROWS, ROW)
        treadle.Kernel(program, device="sim").launch(1, len(rows), rows)
        for each in (rows, wanted) if "cmp" in name else ():
            each["result"] = each["result"] != 0 if name == "bcmp" else np.sign(each["result"])
        assert rows.tobytes() == wanted.tobytes()


def test_a_library_s_own_comes_first():
    rows = np.array(ROWS[:1], ROW)
    program = treadle.compile(source("strlen"), "sm_80", link="define i64 @strlen(ptr %p) {\n ret i64 99\n}")
    treadle.Kernel(program, device="sim").launch(1, 1, rows)
    assert rows["result"] == 99


def test_another_function_of_such_a_name_is_left_alone():
    text = ir_kernel("call void @strlen(float 1.0)", "declare void @strlen(float)")
    assert ".extern .func strlen" in treadle.compile(text, "sm_80").text
