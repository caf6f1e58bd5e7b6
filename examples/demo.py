"""Takes clang's unoptimised output for a real kernel to PTX, runs that, and checks it against NumPy."""

from pathlib import Path

import numpy as np

import treadle

module = treadle.load(Path(__file__).with_name("matmul.ll"))
print(f"read matmul.ll: {sum(len(function.instructions()) for function in module.definitions())} instructions")

program = treadle.compile(module, target="sm_80")
print(f"optimised, and compiled to {len(program.text.splitlines())} lines of PTX")

n = 100
a, b = np.random.default_rng(0).random((2, n, n), dtype=np.float32)
c = np.zeros((n, n), np.float32)
kernel = treadle.Kernel(program, "matmul")
kernel.launch((7, 7), (16, 16), a, b, c, n)
print(f"ran it on {'the GPU' if kernel.device == 'cuda' else 'the simulator, which found no fault'}")

np.testing.assert_allclose(c, a @ b, rtol=1e-5)
print(f"the {n} x {n} product agrees with NumPy's")
