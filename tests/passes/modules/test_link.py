"""The linker gives what llvm-link does."""

import pytest

import treadle
from support import oracles
from support.modules import canonical
from treadle.passes.modules.link import link

FLAGS = '!llvm.module.flags = !{{!0, !1}}\n!0 = !{{i32 7, !"most", i32 {}}}\n!1 = !{{i32 1, !"same", i32 {}}}\n'
PAIRS = {
    "a definition meets its declaration": (
        "%t = type { i8 }\ndeclare i8 @f(%t)\n@p = global ptr @f",
        "%t = type { i8 }\ndefine i8 @f(%t %a) {\n%x = extractvalue %t %a, 0\nret i8 %x\n}",
    ),
    "strong beats weak": ("@a = weak global i8 1\n@b = global i8 1", "@a = global i16 2\n@b = weak global i8 2"),
    "the larger common": ("@a = common global i8 0, align 8", "@a = common global i32 0, align 4"),
    "unused linkonce stays out": (
        "@p = global ptr @a\n@a = external global i8",
        "@a = linkonce global i8 1\n@b = linkonce global i8 2",
    ),
    "appending": ("@a = appending global [1 x i8] [i8 1]", "@a = appending global [2 x i8] [i8 2, i8 3]"),
    "the first comdat": ("$c = comdat any\n@c = global i8 1, comdat", "$c = comdat any\n@c = global i8 2, comdat"),
    "the largest comdat": (
        "$c = comdat largest\n@c = global i8 1, comdat",
        "$c = comdat largest\n@c = global i32 2, comdat",
    ),
    "visibility": ("@a = external hidden global i8\n@p = global ptr @a", "@a = dso_local unnamed_addr global i8 1"),
    "another space": ("@a = external global i8\n@p = global ptr @a", "@a = addrspace(1) global i8 1"),
    "module flags": (FLAGS.format(1, 5), FLAGS.format(2, 5)),
}


def linked(first, second, only_needed=False):
    module, library = treadle.parse(first), treadle.parse(second, "second.ll")
    before = treadle.to_text(library)
    link(module, library, only_needed)
    assert treadle.to_text(library) == before
    return treadle.to_text(module)


@pytest.mark.parametrize("name", PAIRS)
def test_as_llvm_link(name, tmp_path):
    for file, text in zip(("a.ll", "b.ll"), PAIRS[name], strict=True):
        (tmp_path / file).write_text(text)
    theirs = oracles.run("llvm-link-22", "-S", tmp_path / "a.ll", tmp_path / "b.ll").decode()
    assert canonical(linked(*PAIRS[name])) == canonical(theirs.replace('source_filename = "llvm-link"', ""))


def test_local_names_never_collide():
    text = oracles.llvm_print(linked("@a = internal global i8 1\n@p = global ptr @a", "@a = global i8 2"))
    assert "@a = global i8 2" in text and "@p = global ptr @a." in text


def test_only_what_is_needed():
    library = """
        define void @wanted() { call void @helper()\n ret void }
        define void @helper() { ret void }
        define void @other() { ret void }
        !list = !{!{ptr @other}, !{ptr @helper}}
    """
    text = oracles.llvm_print(linked("declare void @wanted()", library, only_needed=True))
    assert "define void @helper" in text and "@other" not in text and "!{ptr @helper}" in text


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        (["@a = global i8 1"] * 2, "second.ll:1:1: error: @a is defined both"),
        ([FLAGS.format(1, 1), FLAGS.format(1, 2)], "'same'"),
    ],
)
def test_conflicts(pair, message):
    with pytest.raises(treadle.LinkError, match=message):
        linked(*pair)


@pytest.mark.parametrize(("field", "agrees"), [("i32", True), ("i64", False), ("ptr", False)])
def test_a_library_with_another_layout_is_taken_only_where_that_changes_nothing(field, agrees):
    library = f"""target datalayout = "e-p:32:32"
    define ptr @second(ptr %p) {{
      %at = getelementptr {{i32, {field}}}, ptr %p, i32 0, i32 1
      ret ptr %at
    }}"""
    source = "declare ptr @second(ptr)\n@p = global ptr @second\n"
    if agrees:
        oracles.assemble(treadle.compile(source, "sm_80", link=library).text)
    else:
        with pytest.raises(treadle.LinkError, match=r":3:\d+: error: @second keeps .* data layout"):
            treadle.compile(source, "sm_80", link=library)
