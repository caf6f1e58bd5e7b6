"""Triton's step from IR to PTX, by treadle and by its own LLVM; and the simulator against Triton's interpreter."""

import os
import subprocess
import sys
import tempfile
import time
from statistics import geometric_mean

import torch
import triton
from triton_code import code_generation, report_on_code

from support import triton_kernels as kernels
from treadle.integrations import triton as integration


def launches():
    """Each kernel with its grid, arguments, constants, output, and the right answer."""
    torch.manual_seed(0)
    (x, y, out), n = torch.randn(3, 1 << 18), 1 << 18
    yield kernels.add.fn, (n // 1024,), (x, y, out, n), {"BLOCK": 1024}, out, x + y
    x, out = torch.randn(2, 256, 1000)
    yield kernels.softmax, (256,), (x, out, 1000, 1, 1000), {"BLOCK": 1024}, out, x.softmax(1)
    (a, b), c, tiles = torch.randn(2, 256, 256).half(), torch.empty(256, 256), {"BM": 64, "BN": 64, "BK": 32}
    yield kernels.matmul.fn, (4, 4), (a, b, c, 256, 256, 256, 256, 1), tiles, c, a.float() @ b.float()
    q, k, v, out = torch.randn(4, 4, 256, 64).half()
    wanted = torch.nn.functional.scaled_dot_product_attention(q.float(), k.float(), v.float(), is_causal=True)
    yield kernels.attention, (4, 4), (q, k, v, out, 256, 1 / 8), {"D": 64, "BM": 64, "BN": 64}, out, wanted.half()


def seconds(kernel, grid, arguments, constants, out, wanted):
    times = []
    for _ in range(3):
        out.zero_()
        start = time.perf_counter()
        kernel[grid](*arguments, **constants)
        times.append(time.perf_counter() - start)
        torch.testing.assert_close(out, wanted, atol=5e-3, rtol=0)
    return min(times)


def main():
    # Triton chooses its interpreter when it is imported, so that runs in a process of its own.
    report = subprocess.check_output([sys.executable, __file__], env=os.environ | {"TRITON_INTERPRET": "1"})
    report_on_code()
    integration.install("sim")
    print(f"Triton {triton.__version__}, sm_80, in ms; the simulator has its checks on")
    print(
        f"{'':10} {'to PTX':>8} {'its LLVM':>9} {'speed-up':>9} {'simulator':>10} {'interpreter':>12} {'speed-up':>9}"
    )
    gains = []
    for launch, interpreted in zip(launches(), map(float, report.split()), strict=True):
        kernel, grid, arguments, constants, *_ = launch
        ours, theirs = code_generation(kernel.warmup(*arguments, grid=grid, **constants))
        simulated = seconds(*launch)
        gains.append(theirs / ours)
        print(
            f"{kernel.__name__:10} {1000 * ours:8.1f} {1000 * theirs:9.1f} {theirs / ours:9.2f}"
            f" {1000 * simulated:10.0f} {1000 * interpreted:12.0f} {interpreted / simulated:9.2f}"
        )
    print(f"IR to PTX: {geometric_mean(gains):.2f} times as fast (the goal is 2)")


if __name__ == "__main__" and triton.knobs.runtime.interpret:
    print(*[seconds(*launch) for launch in launches()])
elif __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(TRITON_CACHE_DIR=folder, TREADLE_CACHE_DIR=folder, TRITON_DEFAULT_FP_FUSION="1")
        main()
