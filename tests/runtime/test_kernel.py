"""What `Kernel` takes, and what it refuses before anything runs."""

import numpy as np
import pytest

import treadle
from support.cases import DEVICES, ready
from support.simulating import NVPTX
from treadle.runtime.arguments import Within

SOURCE = """
define ptx_kernel void @scale(ptr %from, ptr %to, float %by, i16 %count) "nvvm.maxntid"="64" {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %n = zext i16 %count to i32
  %inside = icmp ult i32 %t, %n
  br i1 %inside, label %work, label %done
work:
  %a = getelementptr float, ptr %from, i32 %t
  %b = getelementptr float, ptr %to, i32 %t
  %x = load float, ptr %a
  %y = fmul float %x, %by
  store float %y, ptr %b
  br label %done
done:
  ret void
}
"""


def ones():
    return np.ones(4, np.float32)


@pytest.mark.parametrize("device", DEVICES)
def test_arrays_change_in_place(device):
    kernel, whole = treadle.Kernel(SOURCE, device=device), np.arange(8, dtype=np.float32)
    kernel.launch(1, 32, whole[:4], whole[4:], 2, 4)
    kernel.launch([1], (32, 1), whole, whole, np.float32(0.5), np.uint16(1 + 1))
    kernel.launch(1, 1, None, None, 0.0, 0)
    assert whole.tolist() == [0, 0.5, 2, 3, 0, 2, 4, 6]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("launch", "message"),
    [
        ((1, 4, ones(), ones(), 2.0), "takes 4 arguments, and was given 3"),
        ((1, 4, ones(), ones(), np.float64(2), 4), "argument 3 must be float, of 4 bytes, and is float64, of 8"),
        ((1, 4, ones(), ones(), np.int32(2), 4), "argument 3 must be float"),
        ((1, 4, ones(), ones(), 2.0, 70000), "does not fit i16"),
        ((1, 4, ones(), ones(), 2.0, 1.5), "argument 4 must be i16"),
        ((1, 4, ones(), ones(), ones(), 4), "must be float, and is an array"),
        ((1, 4, [1.0], ones(), 2.0, 4), "must be a NumPy array"),
        ((1, 4, ones()[::2], ones(), 2.0, 2), "not contiguous"),
        ((0, 4, ones(), ones(), 2.0, 4), "a grid is"),
        ((1, (8, 16), ones(), ones(), 2.0, 4), "may have 64 threads, not 128"),
        ((1, 4, ones(), np.frombuffer(bytes(16), np.float32), 2.0, 4), "wrote to argument 2, which is a read-only"),
    ],
)
def test_refused(launch, message, device):
    with pytest.raises(treadle.LaunchError, match=message):
        treadle.Kernel(SOURCE, device=device).launch(*launch)


@pytest.mark.parametrize("device", DEVICES)
def test_a_pointer_into_an_array(device):
    whole = np.arange(4, dtype=np.float32)
    treadle.Kernel(SOURCE, device=device).launch(1, 2, Within(whole, 8), whole, 2, 2)
    assert whole.tolist() == [4, 6, 2, 3]


def test_opencl_refuses_a_pointer_into_an_array():
    kernel = treadle.Kernel(NVPTX + SOURCE, device=ready("opencl"))
    with pytest.raises(treadle.LaunchError, match="argument 1 points into the middle of an array"):
        kernel.launch(1, 2, Within(ones(), 8), ones(), 2, 2)


def test_a_float16_is_not_taken_for_a_bfloat():
    source = "define ptx_kernel void @k(ptr %to, bfloat %x) {\n store bfloat %x, ptr %to\n ret void\n}"
    kernel, out = treadle.Kernel(source, device="sim"), np.zeros(2, np.uint16)
    kernel.launch(1, 1, out, 1.5)
    kernel.launch(1, 1, out[1:], np.uint16(0x3FC0))
    assert out.tolist() == [0x3FC0] * 2
    with pytest.raises(treadle.LaunchError, match="argument 2 must be bfloat, of 2 bytes, and is float16"):
        kernel.launch(1, 1, out, np.float16(1.5))


@pytest.mark.parametrize("shared", [-1, 1 << 20, 1.5, "64", None])
def test_shared_memory_is_a_whole_number_of_bytes(shared):
    with pytest.raises(treadle.LaunchError, match=f"must be from 0 to 232448 bytes, not {shared!r}"):
        treadle.Kernel(SOURCE, device="sim").launch(1, 4, ones(), ones(), 2.0, 4, shared=shared)


def test_an_unknown_kernel_lists_the_others():
    with pytest.raises(treadle.LaunchError, match="there is no kernel scal: the module has scale"):
        treadle.Kernel(SOURCE, "scal")


@pytest.mark.gpu
def test_the_drivers_log_is_in_the_error():
    from treadle.runtime.cuda import CudaKernel

    with pytest.raises(treadle.DeviceError, match="nonsense"):
        CudaKernel(".version 7.0\n.target sm_75\n.address_size 64\n.entry k() { nonsense; }", "k")


@pytest.mark.gpu
def test_a_tensor_on_the_gpu_is_not_copied():
    tensor = pytest.importorskip("torch").ones(4, device="cuda")
    treadle.Kernel(SOURCE, device="cuda").launch(1, 4, tensor, tensor, 3.0, 4)
    assert tensor.tolist() == [3] * 4
