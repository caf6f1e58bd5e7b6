"""The verifier refuses what LLVM's does, in its own words and with the place."""

import pytest

import treadle
from support import oracles
from treadle.ir.attributes import Attributes

BODIES = {
    "not computed on every path": "br i1 %c, label %a, label %b\na: %x = add i32 %n, 1\nbr label %b\nb: ret i32 %x",
    "%x is not computed": "%x = add i32 %x, 1\nret i32 %x",
    "no entry for the edge": "br i1 %c, label %a, label %b\na: br label %b\nb: %x = phi i32 [1, %a]\nret i32 %x",
    "two values": "e: br i1 %c, label %b, label %b\nb: %x = phi i32 [1, %e], [2, %e]\nret i32 %x",
    "must come first": "e: br label %b\nb: %y = add i32 %n, 1\n%x = phi i32 [1, %e]\nret i32 %x",
    "entry block": "e: br label %e",
    "returns i32, not i1": "ret i1 %c",
    "cannot make i32 of ptr": "%x = zext ptr %p to i32\nret i32 %x",
    "no member": "%x = extractvalue ptr %p, 0\nret i32 0",
    "needs floats": "%x = fadd i32 %n, %n\nret i32 %x",
    "same value": "switch i32 %n, label %b [i32 1, label %b i32 1, label %b]\nb: ret i32 0",
    "cannot be release": "%x = load atomic i32, ptr %p release, align 4\nret i32 %x",
    "do not fit": "%x = getelementptr { i8 }, ptr %p, i32 0, i32 %n\nret i32 0",
    "must be a constant": "%x = call i32 @llvm.ctlz.i32(i32 %n, i1 %c)\nret i32 %x",
    "differ in their lanes": "%x = call i32 @llvm.lround(<2 x float> poison)\nret i32 %x",
    "needs two bits": "%x = call i1 @llvm.scmp(i32 %n, i32 %n)\nret i32 0",
    "reduces floats": "%x = call i32 @llvm.vector.reduce.fmax(<2 x i32> poison)\nret i32 %x",
    "no vector of pointers": "call void @llvm.stackrestore(<2 x ptr> poison)\nret i32 0",
    "only for a variadic": "call void @llvm.va_start(ptr %p)\nret i32 0",
    "cannot be an attribute of i32": "%x = call nonnull i32 @f(i32 0, i1 0, ptr %p)\nret i32 %x",
    "has 2 inputs": '%x = call i32 asm "", "=r,r,r"(i32 %n)\nret i32 %x',
    "personality": "invoke void %p() to label %a unwind label %b\na: ret i32 0\nb: landingpad i8 cleanup\nret i32 0",
    "bounds that differ": "%x = load i32, ptr %p, !range !{i32 1, i32 1}\nret i32 %x",
}
MODULES = {
    "alias of itself": "@a = alias i8, ptr @a",
    "must be zero": "@a = common global i8 1",
    "cannot be internal": "declare internal void @f()",
    "cannot be defined": "define void @llvm.trap() { ret void }",
    "exclude each other": "declare void @f() noinline alwaysinline",
} | {message: f"define i32 @f(i32 %n, i1 %c, ptr %p) {{\n{body}\n}}" for message, body in BODIES.items()}


@pytest.mark.parametrize("message", MODULES)
def test_refused(message):
    with pytest.raises(treadle.InvalidIRError, match=rf"^bad.ll:\d+:\d+: error: .*{message}"):
        treadle.parse(MODULES[message], "bad.ll")
    assert oracles.attempt("llvm-as-22", stdin=MODULES[message]).returncode


def test_unreachable_code_needs_no_dominance():
    text = "define void @f() {\nret void\ndead: %x = add i32 %y, 1\n%y = add i32 %x, 1\nbr label %dead\n}"
    assert "%x = add i32 %y, 1" in oracles.llvm_print(treadle.to_text(treadle.parse(text)))


def test_a_chain_of_aliases_has_a_limit():
    def chain(count):
        return "".join(f"@a{i} = alias i8, ptr @a{i + 1}\n" for i in range(count)) + f"@a{count} = global i8 0\n"

    assert len(treadle.parse(chain(128)).aliases()) == 128
    with pytest.raises(treadle.LimitError, match="@a0 starts a chain"):
        treadle.parse(chain(129))


def test_a_callee_is_checked_before_its_calls():
    module = treadle.parse("define void @f() {\ncall void @llvm.foo()\nret void\n}\ndeclare void @llvm.foo()")
    callee = module.function("llvm.foo")
    callee.attributes = callee.attributes.with_parameter(3, Attributes({"immarg": None}))
    with pytest.raises(treadle.InvalidIRError, match="a parameter that does not exist"):
        treadle.compile(module, "sm_90")
