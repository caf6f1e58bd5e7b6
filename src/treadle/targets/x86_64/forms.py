"""Every instruction that the back end emits, with its encoding.

A name is the mnemonic, with a suffix where there are several forms: ".i" takes an immediate, ".m" changes memory, and
".mi" does both. A shape says what the fields of a machine instruction mean, and where each is encoded.
"""

from __future__ import annotations

from typing import Final, final

# Shapes. `source` is a register or memory, and is the r/m field unless the comment names another.
COMPUTES: Final = 0  # out = f(source)
COMBINES: Final = 1  # out = f(left, source), where the machine wants out and left in one register
CHANGES: Final = 2  # out = f(left), likewise, with that register as r/m
READS: Final = 3  # f(left, source), or f(source) if the form has a digit
SETS: Final = 4  # out = f(left), or f() if the form has a digit, with out as r/m
BARE: Final = 5  # no operands
CONSTANT: Final = 6  # out = immediate
DIRECT: Final = 7  # a call of, or jump to, the symbol of `memory`
JUMPS: Final = 8  # to `target`, if the condition in `immediate` holds
PSEUDO: Final = 9  # replaced once registers are allocated

# Traits.
COMMUTES: Final = 1
HAS_BYTE: Final = 2  # the opcode before this one is the same operation on bytes
BYTE_RM: Final = 4  # r/m is a byte, whatever the size
REGISTER_ONLY: Final = 8  # r/m cannot be memory
IMM8: Final = 16
IMM: Final = 32  # an immediate of the operand's size, but at most of four bytes
SHORT: Final = 64  # the opcode two after this one takes that immediate as a signed byte
IN_OPCODE: Final = 128  # the register is added to the opcode
CALLS: Final = 256

# Conditions, as the machine numbers them. Flipping the last bit gives the opposite.
CONDITIONS: Final = "o no b ae e ne be a s ns p np l ge le g".split()
BELOW: Final = 2
ABOVE_OR_EQUAL: Final = 3
EQUAL: Final = 4
NOT_EQUAL: Final = 5
BELOW_OR_EQUAL: Final = 6
ABOVE: Final = 7
PARITY: Final = 10
NO_PARITY: Final = 11
LESS: Final = 12
GREATER_OR_EQUAL: Final = 13
LESS_OR_EQUAL: Final = 14
GREATER: Final = 15
ALWAYS: Final = 16


@final
class Form:
    """`encoding` is as the manuals write it: "66 0F 72 /6". The size adds 66 or REX.W to it."""

    __slots__ = ("digit", "name", "opcode", "prefix", "shape", "stem", "traits")

    def __init__(self, name: str, shape: int, encoding: str, traits: int = 0) -> None:
        text, _, digit = encoding.partition("/")
        data = bytes.fromhex(text)
        prefixes = 1 if data[:1] in (b"\x64", b"\x66", b"\xf0", b"\xf2", b"\xf3") else 0
        self.name = name
        self.shape = shape
        self.traits = traits
        self.prefix = data[:prefixes]
        self.stem = data[prefixes:-1]
        self.opcode = data[-1] if data else 0
        self.digit = int(digit) if digit else -1


# Lowers rsp by r11, and touches each page on the way.
_PROBE: Final = (
    "85 24 24 "  # again: test [rsp], esp
    "49 81 FB 00 10 00 00 "  # cmp r11, 4096
    "72 10 "  # jb rest
    "48 81 EC 00 10 00 00 "  # sub rsp, 4096
    "49 81 EB 00 10 00 00 "  # sub r11, 4096
    "EB E4 "  # jmp again
    "4C 29 DC "  # rest: sub rsp, r11
    "85 24 24"  # test [rsp], esp
)

_ROWS: Final = [
    ("mov", COMPUTES, "8B", HAS_BYTE),
    ("mov.m", READS, "89", HAS_BYTE),
    ("mov.mi", READS, "C7 /0", HAS_BYTE | IMM),
    ("mov.i", CONSTANT, "B8", 0),
    ("mov.fs", COMPUTES, "64 8B", 0),
    ("movzb", COMPUTES, "0F B6", BYTE_RM),
    ("movzw", COMPUTES, "0F B7", 0),
    ("movsb", COMPUTES, "0F BE", BYTE_RM),
    ("movsw", COMPUTES, "0F BF", 0),
    ("movsxd", COMPUTES, "63", 0),
    ("lea", COMPUTES, "8D", 0),
    ("cmp", READS, "3B", HAS_BYTE),
    ("cmp.i", READS, "81 /7", HAS_BYTE | IMM | SHORT),
    ("test", READS, "85", HAS_BYTE),
    ("test.i", READS, "F7 /0", HAS_BYTE | IMM),
    ("imul", COMBINES, "0F AF", COMMUTES),
    ("imul.i", COMPUTES, "69", IMM | SHORT),
    ("not", CHANGES, "F7 /2", 0),
    ("neg", CHANGES, "F7 /3", 0),
    ("mul.wide", READS, "F7 /4", 0),
    ("imul.wide", READS, "F7 /5", 0),
    ("div", READS, "F7 /6", 0),
    ("idiv", READS, "F7 /7", 0),
    ("cdq", BARE, "99", 0),
    ("bsf", COMPUTES, "0F BC", 0),
    ("bsr", COMPUTES, "0F BD", 0),
    ("bswap", CHANGES, "0F C8", IN_OPCODE),
    ("xchg", COMBINES, "87", HAS_BYTE),
    ("xadd", COMBINES, "F0 0F C1", HAS_BYTE),
    ("cmpxchg", READS, "F0 0F B1", HAS_BYTE),
    ("mfence", BARE, "0F AE F0", 0),
    ("rdtsc", BARE, "0F 31", 0),
    ("push", READS, "50", IN_OPCODE | REGISTER_ONLY),
    ("pop", READS, "58", IN_OPCODE | REGISTER_ONLY),
    ("call", READS, "FF /2", CALLS),
    ("call.i", DIRECT, "E8", CALLS),
    ("jmp", READS, "FF /4", 0),
    ("jmp.i", DIRECT, "E9", 0),
    ("ret", BARE, "C3", 0),
    ("ud2", BARE, "0F 0B", 0),
    ("int3", BARE, "CC", 0),
    ("probe", BARE, _PROBE, 0),
    ("movaps", COMPUTES, "0F 28", 0),
    ("movups", COMPUTES, "0F 10", 0),
    ("movups.m", READS, "0F 11", 0),
    ("movss", COMPUTES, "F3 0F 10", 0),
    ("movss.m", READS, "F3 0F 11", 0),
    ("movsd", COMPUTES, "F2 0F 10", 0),
    ("movsd.m", READS, "F2 0F 11", 0),
    ("movd", COMPUTES, "66 0F 6E", 0),
    ("movd.out", SETS, "66 0F 7E", 0),
    ("xorps.zero", CONSTANT, "0F 57", 0),
    ("ucomiss", READS, "0F 2E", 0),
    ("ucomisd", READS, "66 0F 2E", 0),
    ("cvtsi2ss", COMBINES, "F3 0F 2A", 0),
    ("cvtsi2sd", COMBINES, "F2 0F 2A", 0),
    ("cvttss2si", COMPUTES, "F3 0F 2C", 0),
    ("cvttsd2si", COMPUTES, "F2 0F 2C", 0),
    ("cvtss2sd", COMBINES, "F3 0F 5A", 0),
    ("cvtsd2ss", COMBINES, "F2 0F 5A", 0),
    ("cvtdq2ps", COMPUTES, "0F 5B", 0),
    ("cvttps2dq", COMPUTES, "F3 0F 5B", 0),
    ("pshufd", COMPUTES, "66 0F 70", IMM8),
    ("shufps", COMBINES, "0F C6", IMM8),
    ("movmskps", COMPUTES, "0F 50", REGISTER_ONLY),
    ("movmskpd", COMPUTES, "66 0F 50", REGISTER_ONLY),
    ("pmovmskb", COMPUTES, "66 0F D7", REGISTER_ONLY),
    ("jump", JUMPS, "", 0),
    ("move", PSEUDO, "", 0),  # out = left, whole
    ("moves", PSEUDO, "", 0),  # the same for each pair of `moves`, all at once
    ("leave", PSEUDO, "", 0),  # the epilogue, without its return
]

_ARITHMETIC: Final = {"add": 0, "or": 1, "and": 4, "sub": 5, "xor": 6}
_SHIFTS: Final = {"rol": 0, "ror": 1, "shl": 4, "shr": 5, "sar": 7}
_FLOAT_PREFIXES: Final = {"ps": "", "pd": "66", "ss": "F3", "sd": "F2"}
_FLOAT: Final = {"sqrt": "51", "add": "58", "mul": "59", "sub": "5C", "min": "5D", "div": "5E", "max": "5F"}
_PACKED_COMMUTING: Final = {
    "paddb": "FC", "paddw": "FD", "paddd": "FE", "paddq": "D4", "pmullw": "D5", "pmuludq": "F4", "pand": "DB",
    "por": "EB", "pxor": "EF", "pcmpeqb": "74", "pcmpeqw": "75", "pcmpeqd": "76",
}  # fmt: skip
_PACKED: Final = {
    "psubb": "F8", "psubw": "F9", "psubd": "FA", "psubq": "FB", "pandn": "DF", "pcmpgtb": "64", "pcmpgtw": "65",
    "pcmpgtd": "66", "punpcklbw": "60", "punpcklwd": "61", "punpckldq": "62", "punpcklqdq": "6C", "packsswb": "63",
    "packssdw": "6B",
}  # fmt: skip
_PACKED_SHIFTS: Final = {
    "psrlw": "71 /2", "psraw": "71 /4", "psllw": "71 /6", "psrld": "72 /2", "psrad": "72 /4", "pslld": "72 /6",
    "psrlq": "73 /2", "psllq": "73 /6", "psrldq": "73 /3", "pslldq": "73 /7",
}  # fmt: skip


def _all_forms() -> list[Form]:
    forms = [Form(name, shape, encoding, traits) for name, shape, encoding, traits in _ROWS]
    for name, digit in _ARITHMETIC.items():
        forms.append(Form(name, COMBINES, f"{8 * digit + 3:02X}", HAS_BYTE | (0 if name == "sub" else COMMUTES)))
        forms.append(Form(f"{name}.m", READS, f"{8 * digit + 1:02X}", HAS_BYTE))
        forms.append(Form(f"{name}.i", CHANGES, f"81 /{digit}", HAS_BYTE | IMM | SHORT))
        forms.append(Form(f"{name}.mi", READS, f"81 /{digit}", HAS_BYTE | IMM | SHORT))
    for name, digit in _SHIFTS.items():
        forms.append(Form(name, CHANGES, f"D3 /{digit}", HAS_BYTE))
        forms.append(Form(f"{name}.i", CHANGES, f"C1 /{digit}", HAS_BYTE | IMM8))
    for number, name in enumerate(CONDITIONS):
        forms.append(Form(f"cmov{name}", COMBINES, f"0F 4{number:X}"))
        forms.append(Form(f"set{name}", SETS, f"0F 9{number:X} /0", BYTE_RM))
    for suffix, prefix in _FLOAT_PREFIXES.items():
        forms.append(Form(f"cmp{suffix}", COMBINES, f"{prefix} 0F C2", IMM8))
        for name, code in _FLOAT.items():
            forms.append(Form(name + suffix, COMBINES, f"{prefix} 0F {code}", COMMUTES if code in ("58", "59") else 0))
    forms += [Form(name, COMBINES, f"66 0F {code}", COMMUTES) for name, code in _PACKED_COMMUTING.items()]
    forms += [Form(name, COMBINES, f"66 0F {code}") for name, code in _PACKED.items()]
    return forms + [Form(f"{name}.i", CHANGES, f"66 0F {code}", IMM8) for name, code in _PACKED_SHIFTS.items()]


FORMS: Final = {form.name: form for form in _all_forms()}
JUMP: Final = FORMS["jump"]
MOVE: Final = FORMS["move"]
MOVES: Final = FORMS["moves"]
LEAVE: Final = FORMS["leave"]
