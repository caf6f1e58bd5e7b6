"""Every form of the table, with awkward registers and addresses, as objdump reads it back."""

import itertools
import random
import re

from support.native import disassemble
from treadle.targets.x86_64 import forms
from treadle.targets.x86_64.elf import write_elf
from treadle.targets.x86_64.encoder import encode_blocks
from treadle.targets.x86_64.machine import NONE, RSP, XMM0, Inst, MachineBlock, Memory
from treadle.targets.x86_64.objects import ObjectCode, Section

_LOW = "ax cx dx bx sp bp si di".split()
NAMES = {
    8: [f"r{name}" for name in _LOW] + [f"r{at}" for at in range(8, 16)],
    4: [f"e{name}" for name in _LOW] + [f"r{at}d" for at in range(8, 16)],
    2: _LOW + [f"r{at}w" for at in range(8, 16)],
    1: [name.rstrip("x") + "l" for name in _LOW] + [f"r{at}b" for at in range(8, 16)],
    16: [f"xmm{at}" for at in range(16)],
}
# The sizes of the register field and of r/m, where they are unusual. 0 is the instruction's own.
MIXED = {
    "movzb": (0, 1), "movsb": (0, 1), "movzw": (0, 2), "movsw": (0, 2), "movsxd": (0, 4), "movd": (16, 0),
    "movd.out": (16, 0), "cvtsi2ss": (16, 0), "cvtsi2sd": (16, 0), "cvttss2si": (0, 16), "cvttsd2si": (0, 16),
    "movmskps": (4, 16), "movmskpd": (4, 16), "pmovmskb": (4, 16), "push": (8, 8), "pop": (8, 8), "call": (8, 8),
    "jmp": (8, 8),
}  # fmt: skip
SPELLINGS = {
    "movzb": "movzx",
    "movzw": "movzx",
    "movsb": "movsx",
    "movsw": "movsx",
    "xadd": "lock xadd",
    "cmpxchg": "lock cmpxchg",
}
RM_FIRST = ("test", "xchg", "xadd", "cmpxchg", "movd.out")


def read_back(blocks):
    code = ObjectCode()
    code.sections.append(Section(".text", True, False))
    encode_blocks(blocks, code.sections[0])
    return [re.sub(r"\w+ PTR ", "", line) for line in disassemble(write_elf(code))]


def block_of(code):
    block = MachineBlock(0)
    block.code = code
    return block


def sample(rng, form):
    """An instruction, and its text."""
    name, traits = form.name, form.traits
    is_sse = re.match(r"p(?!ush|op)|cvt|.*[sp][sd](\.m)?$", name) and not name.startswith(("set", "cmov"))
    sizes = MIXED.get(name) or ((16, 16) if is_sse else (1, 1) if name.startswith("set") else (0, 0))
    size = rng.choice(
        [1, 2, 4, 8] if traits & forms.HAS_BYTE else [8] if name == "movsxd" else [4, 8] if 0 in sizes else [4]
    )
    register, rm = rng.randrange(16), rng.randrange(16)
    texts = [NAMES[width or size][number] for width, number in zip(sizes, (register, rm), strict=True)]
    register, rm = (number + XMM0 * (width == 16) for width, number in zip(sizes, (register, rm), strict=True))
    must = name in ("lea", "xadd", "cmpxchg", "mov.fs", "xchg") or name.endswith((".m", ".mi"))
    if must or (
        form.shape not in (forms.CHANGES, forms.SETS) and not traits & forms.REGISTER_ONLY and rng.random() < 0.6
    ):
        index = rng.choice([NONE, rng.choice([each for each in range(16) if each != RSP])])
        rm = Memory(
            rng.randrange(16),
            rng.choice([0, 1, -128, 127, 128, -70000]),
            index,
            1 if index == NONE else rng.choice([1, 2, 4, 8]),
        )
        scaled = "" if index == NONE else f"+{NAMES[8][index]}*{rm.scale}"
        offset = f"{rm.offset:+#x}" if rm.offset or rm.base & 7 == 5 else ""
        texts[1] = f"{'fs:' * (name == 'mov.fs')}[{NAMES[8][rm.base]}{scaled}{offset}]"
    if form.digit >= 0 or traits & forms.IN_OPCODE:
        register, texts = NONE, texts[1:]
    elif name in RM_FIRST or name.endswith(".m"):
        texts.reverse()
    number = rng.choice([9, 100] if traits & forms.IMM8 else [5, -3, *([300, -200] if size > 1 else [])])
    if traits & (forms.IMM8 | forms.IMM):
        number = number if not name.startswith("cmp") or not is_sse else 200  # smaller ones are spelt in the mnemonic
        texts.append(hex(number % (1 << 8 * size)))
    elif name in ("rol", "ror", "shl", "shr", "sar"):
        texts.append("cl")
    mnemonic = "movq" if name.startswith("movd") and size == 8 else SPELLINGS.get(name, name.partition(".")[0])
    if form.shape in (forms.CHANGES, forms.SETS):
        return Inst(form, size, rm, register, NONE, number), f"{mnemonic} {','.join(texts)}"
    return Inst(form, size, register, register, rm, number), f"{mnemonic} {','.join(texts)}"


def test_every_form_with_operands():
    rng = random.Random(0)
    samples = [sample(rng, form) for form in forms.FORMS.values() if form.shape <= forms.SETS for _ in range(25)]
    assert read_back([block_of([inst for inst, _ in samples])]) == [text for _, text in samples]


def test_constants_take_the_shortest_form():
    numbers = [0, 1, -1, 0xFFFFFFFF, 1 << 32, -(1 << 40)]
    assert read_back([block_of([Inst(forms.FORMS["mov.i"], 8, 9, NONE, NONE, each) for each in numbers])]) == [
        "xor r9d,r9d", "mov r9d,0x1", "mov r9,0xffffffffffffffff", "mov r9d,0xffffffff", "movabs r9,0x100000000",
        "movabs r9,0xffffff0000000000",
    ]  # fmt: skip


def test_forms_without_operands():
    bare = [form for form in forms.FORMS.values() if form.shape == forms.BARE and form.name != "probe"]
    assert read_back([block_of([Inst(form, 4, NONE, NONE) for form in bare])]) == [form.name for form in bare]


def test_jumps_reach_their_blocks_and_are_short_where_they_can_be():
    rng = random.Random(1)
    blocks = [block_of([Inst(forms.FORMS["cdq"], 4, NONE, NONE)] * rng.randrange(40)) for _ in range(300)]
    for at, block in enumerate(blocks):
        block.is_loop_header = rng.random() < 0.1
        block.code = [*block.code, Inst(forms.JUMP, 4, NONE, NONE, NONE, rng.randrange(17))]
        block.code[-1].target = blocks[min(max(at + rng.randint(-8, 8), 0), 299)]
    jumps = [line.split()[:2] for line in read_back(blocks) if line.startswith("j")]
    names = [*forms.CONDITIONS, "mp"]
    assert jumps == [[f"j{names[block.code[-1].immediate]}", hex(block.code[-1].target.offset)] for block in blocks]
    assert all(block.offset % 16 == 0 for block in blocks if block.is_loop_header)
    for block, following in itertools.pairwise(blocks):
        if not following.is_loop_header and abs(block.code[-1].target.offset - following.offset) < 100:
            assert following.offset - block.offset == len(block.code) + 1
