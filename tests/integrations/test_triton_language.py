"""The rest of Triton's language on the simulator, with every check on: right answers, and no false report."""

import pytest
import torch
import triton
import triton.language as tl
from torch.testing import assert_close

from treadle.integrations import triton as integration

pytestmark = pytest.mark.frontend


@pytest.fixture(autouse=True)
def _installed(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("TRITON_DEFAULT_FP_FUSION", "1")
    integration.install("sim")
    yield
    integration.uninstall()


@triton.jit
def _on_a_tile(x, out, how: tl.constexpr):
    row, column = tl.arange(0, 16), tl.arange(0, 16)
    at = row[:, None] * 16 + column[None, :]
    tile = tl.load(x + at)
    if how == "transpose":
        tile = tl.trans(tile)
    elif how == "sort":
        tile = tl.sort(tile, 1)
    elif how == "scan":
        tile = tl.cumsum(tile, 0)
    elif how == "argmax":
        tile += tl.argmax(tile, 0)[None, :]
    elif how == "gather":
        tile = tl.gather(tile, 15 - at // 16, 0)
    elif how == "histogram":
        tile += tl.histogram(tl.ravel(tile).to(tl.int32) % 16, 16)[None, :]
    elif how == "ieee":
        tile = tl.dot(tile, tile, input_precision="ieee")
    elif how == "tf32x3":
        tile = tl.dot(tile, tile, input_precision="tf32x3")
    elif how == "half":
        tile = tl.dot((tile % 4).to(tl.float16), (tile % 4).to(tl.float16), out_dtype=tl.float16)
    elif how == "float8":
        tile = (tile % 8).to(tl.float8e5).to(tl.float32)
    elif how == "atomic":
        tile = tl.atomic_max(out + at, tile) + tile
    tl.store(out + at, tile)


ANSWERS = {
    "transpose": lambda x: x.T,
    "sort": lambda x: x.sort(1).values,
    "scan": lambda x: x.cumsum(0),
    "argmax": lambda x: x + x.argmax(0),
    "gather": lambda x: x.flip(0),
    "histogram": lambda x: x + 16,
    "ieee": lambda x: x @ x,
    "tf32x3": lambda x: x @ x,
    "half": lambda x: (x % 4) @ (x % 4),
    "float8": lambda x: x % 8,
    "atomic": lambda x: x,
}


@pytest.mark.parametrize("how", ANSWERS)
def test_an_operation_on_a_tile(how):
    x = torch.randperm(256, generator=torch.Generator().manual_seed(0)).float().reshape(16, 16)
    for warps in (1, 16):  # 16 warps have more threads than the tile has elements
        out = torch.zeros(16, 16)
        _on_a_tile[(1,)](x, out, how, num_warps=warps)
        assert_close(out, ANSWERS[how](x))


@triton.jit(noinline=True)
def _scaled(number, by):
    return number * by


@triton.jit
def _row_sums(x, out, rows, columns, by):
    for row in tl.range(tl.program_id(0), rows, tl.num_programs(0), num_stages=4):
        at = tl.arange(0, 256)
        tl.store(out + row, _scaled(tl.sum(tl.load(x + row * columns + at, at < columns, 0)), by))


def test_a_pipelined_loop_with_a_call():
    x, out = torch.arange(23 * 208.0).reshape(23, 208), torch.zeros(23)
    _row_sums[(3,)](x, out, 23, 208, 0.5, num_warps=8)
    assert_close(out, x.sum(1) / 2)


@triton.jit
def _noise(out, seed):
    tl.store(out + tl.arange(0, 2048), tl.randn(seed, tl.arange(0, 2048)))


def test_random_numbers():
    out = torch.zeros(2048)
    _noise[(1,)](out, 5)
    assert abs(out.mean()) < 0.1 and abs(out.std() - 1) < 0.1
