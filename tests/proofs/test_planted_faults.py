"""The proofs fail when faults are planted in treadle's own source."""

import ast
import importlib

from support.prover.solver import REFUTED, Solver
from support.prover.sources import PACKAGE, import_sources, in_new_process

# A file, its text and the wrong text, and the group that must notice.
FAULTS = {
    "a wrapped sum keeps nsw": (
        "passes/scalar/instcombine/arithmetic.py", "flags &= ~op.NSW", "pass",
        "test_peepholes", "near_misses",
    ),
    "nsw is taken for nuw": (
        "passes/scalar/instcombine/bitwise.py", "op.NUW if opcode == op.LSHR else op.NSW", "op.NUW | op.NSW",
        "test_peepholes", "integers shl nsw x, 1; lshr a, 1",
    ),
    "the magic number is rounded down": (
        "passes/scalar/division.py", "-(-(1 << bits + shift) // divisor)", "(1 << bits + shift) // divisor",
        "test_division", "by_a_constant udiv 64",
    ),
    "a sum is never negative": (
        "analysis/known_bits.py", "if inst.flags & op.NSW:", "if True:", "test_known_bits", "step add L, R",
    ),
    "a carry is lost": (
        "passes/legalise/wide.py", "make.test(op.ULT, total, partial)", "FALSE",
        "legaliser.test_integers", "three_limbs",
    ),
    "a tie rounds up": (
        "passes/legalise/conversions.py", "make.and_(make.lshr(bits, 16), 1)", "1",
        "legaliser.test_floats", "conversion fptrunc float bfloat sm_50",
    ),
    "a shift is not clamped": (
        "formats/ptx/instructions/bits.py", "count.call('llvm.umin', value.bits - 1)", "count",
        "ptx.test_bits", "logic b32",
    ),
}  # fmt: skip


def faults_noticed():
    def planter(right, wrong):
        def plant(tree):
            assert ast.unparse(tree).count(right) == 1, right
            return ast.parse(ast.unparse(tree).replace(right, wrong))

        return plant

    import_sources({PACKAGE / file: planter(right, wrong) for file, right, wrong, *_ in FAULTS.values()})
    solver, refuted = Solver(), []
    for name, (*_, module, group) in FAULTS.items():
        claims = importlib.import_module(f"proofs.{module}").PROOFS.groups[group]()
        if any(claim and claim.decide(solver).outcome == REFUTED for claim in claims):
            refuted.append(name)
    return refuted


def test_the_proofs_notice_faults_in_the_source():
    assert in_new_process("proofs.test_planted_faults", "faults_noticed") == list(FAULTS)
