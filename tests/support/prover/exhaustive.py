"""Where z3 cannot finish: runs a function of one 16-bit float on all 65,536, on the simulator."""

import numpy as np

import treadle
from support.optimising import parsed
from support.prover.claims import Claim
from support.prover.solver import PROVED, REFUTED, Verdict
from support.simulating import ir_kernel
from treadle.passes.manager import Context

EVERY = np.arange(1 << 16, dtype=np.uint32)


def _numbers(type, bits):
    held = bits.astype(np.uint16).view(np.float16) if type == "half" else (bits << 16).view(np.float32)
    return held.astype(np.float64)


def for_every_input(type, code, step, target, reference, ulps=0):
    """The claim that `code` turns %x into %r as `reference` does, to within `ulps`, after a pass has run on it.

    The reference works on doubles. For a bfloat, it must give results that need no rounding.
    """
    text = ir_kernel(f"""%i = trunc i32 %t to i16  %x = bitcast i16 %i to {type}  {code}
        %bits = bitcast {type} %r to i16  %word = zext i16 %bits to i32  store i32 %word, ptr %at""")
    module = parsed(text)
    assert Context(module, target, 3).run([step]), f"nothing was rewritten in {code}"

    def decide(solver):
        out = np.zeros_like(EVERY)
        treadle.Kernel(module, "k", device="sim").launch(64, 1024, out)
        with np.errstate(all="ignore"):
            exact = reference(_numbers(type, EVERY))
            wanted = exact.astype(np.float16).view(np.uint16) if type == "half" else exact.astype("f").view("I") >> 16
            agrees = np.where(np.isnan(exact), np.isnan(_numbers(type, out)), abs(out.astype(int) - wanted) <= ulps)
        return Verdict(PROVED) if agrees.all() else Verdict(REFUTED, {"x": hex(agrees.argmin())})

    return Claim(code, decide, reduced=True)
