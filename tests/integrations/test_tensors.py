"""PyTorch's CPU tensors as the arguments of a `Kernel`."""

import pytest

import treadle
from support.launching import SCALE

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.frontend
STORE = "define ptx_kernel void @k(ptr %out, bfloat %x) {\n store bfloat %x, ptr %out\n ret void\n}"


def test_pytorchs_tensors_on_the_simulator():
    tensor, halves = torch.ones(4), torch.zeros(2, dtype=torch.bfloat16)
    kernel = treadle.Kernel(SCALE, device="sim")
    kernel.launch(1, 2, tensor, tensor[2:], 3, 2)
    treadle.Kernel(STORE, device="sim").launch(1, 1, halves[1:], 1.5)
    assert tensor.tolist() == [1, 1, 3, 3] and halves.tolist() == [0, 1.5]
    with pytest.raises(treadle.LaunchError, match="detach"):
        kernel.launch(1, 1, torch.ones(1, requires_grad=True), tensor, 3, 1)
    with pytest.raises(treadle.LaunchError, match="Fortran order"):
        kernel.launch(1, 1, tensor.view(2, 2).T, tensor, 3, 1)
