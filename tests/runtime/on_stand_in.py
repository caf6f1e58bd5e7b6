"""Tests that test_cuda_bindings.py runs in a process whose libcuda is stand_in_driver.c."""

import ctypes
import gc
import io
import sys
import threading
import types

import numpy as np
import pytest
from cuda.bindings import driver as api

import treadle
from support.launching import ALIASED, RECURSIVE, SCALE, ptx_kernel
from treadle.runtime import cuda

LIBRARY = ctypes.CDLL("libcuda.so.1")
EMPTY = "define ptx_kernel void @k() {\n ret void\n}"


class Variables:
    """The stand-in's integers by name. Each has a value for each GPU, or one."""

    COUNTS = dict.fromkeys(["capability", "stack", "modules", "launches", "faulted"], 4) | {"last_cluster": 3}

    def __init__(self):
        self.saved = {}

    def _of(self, name):
        return (ctypes.c_int * self.COUNTS.get(name, 1)).in_dll(LIBRARY, name)

    def __getitem__(self, name):
        return self._of(name)[:] if name in self.COUNTS else self._of(name)[0]

    def set(self, **values):
        for name, value in values.items():
            self.saved.setdefault(name, self._of(name)[:])
            self._of(name)[:] = np.resize(value, len(self._of(name))).tolist()


@pytest.fixture(autouse=True)
def state():
    variables = Variables()
    variables.set(launches=0, modules=0, stack=1024, faulted=0, live=0)
    cuda.driver.cache_clear()
    yield variables
    gc.collect()
    assert LIBRARY.leftovers() == 0
    variables.set(**variables.saved)


def call(name, *arguments, device=0):
    """For what the test does in another library's place, which is not counted as left over."""
    live = ctypes.c_int.in_dll(LIBRARY, "live")
    before = live.value
    with cuda.driver().on(device):
        result = cuda.driver().call(name, *arguments)
    live.value = before
    return result


def new_stream(device=0):
    return int(call("cuStreamCreate", 1, device=device))


def header():
    return (ctypes.c_char * 100).in_dll(LIBRARY, "last_header").value.decode()


class OnGpu:
    """Floats with the CUDA array interface. `now` is what the memory holds, with no wait."""

    def __init__(self, values, device=0, managed=False, **fields):
        size = 4 * len(values)
        allocation = ("cuMemAllocManaged", size, 1) if managed else ("cuMemAlloc", size)
        self.address = int(call(*allocation, device=device))
        self.now = np.ctypeslib.as_array((ctypes.c_float * len(values)).from_address(self.address))
        self.now[:] = values
        self.__cuda_array_interface__ = {"data": (self.address, False), "shape": (len(values),), "typestr": "<f4"}
        self.__cuda_array_interface__ |= fields

    def fill_later(self, value, stream):
        call("cuMemcpyHtoDAsync", self.address, np.full_like(self.now, value), self.now.nbytes, stream)


class WithDlpack:
    """As a PyTorch tensor is: no stream in its interface, and DLPack has the consumer's wait for the current one."""

    def __init__(self, array, current, has_interface):
        self.array, self.current = array, current
        if has_interface:
            self.__cuda_array_interface__ = array.__cuda_array_interface__

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, stream=None):
        assert stream != 0
        if stream not in (-1, self.current):
            event = call("cuEventCreate", 2)
            call("cuEventRecord", event, self.current)
            call("cuStreamWaitEvent", stream, event, 0)
        return self.array.now.__dlpack__()


def ones(count=4):
    return np.ones(count, np.float32)


def test_host_arrays_and_arrays_on_the_gpu():
    kernel, whole, there = treadle.Kernel(SCALE), np.arange(8, dtype=np.float32), OnGpu([0] * 8)
    assert kernel.device == "cuda"
    kernel.launch(1, 1, whole[1:], whole[2:4], 3, 1)
    kernel.launch(1, 8, whole, there, 2.0, 8)
    kernel.launch(1, 1, whole[:0], None, 2.0, 0)
    assert whole.tolist() == [0, 1, 3, 3, 4, 5, 6, 7] and there.now.tolist() == (2 * whole).tolist()


def test_views_keep_their_addresses_and_one_array_is_aligned(state):
    kernel, raw = treadle.Kernel(SCALE), np.zeros(64, np.uint8)
    kernel.launch(1, 1, raw[1:], raw[4:].view("f4"), 1, 0)
    assert state["last_alignment"] == raw[4:].ctypes.data % 256
    kernel.launch(1, 1, None, raw[4:].view("f4"), 1, 0)
    assert state["last_alignment"] == 0


@pytest.mark.parametrize(
    ("capability", "driver", "ptx", "expected"),
    [
        (90, 13000, 90, "9.0 sm_90a"), (86, 12040, 84, "8.4 sm_86"), (89, 12060, 85, "8.5 sm_89"),
        (120, 12080, 87, "8.7 sm_120a"), (130, 13000, 90, "9.0 sm_121"), (103, 12080, 87, "8.7 sm_101"),
        (90, 11080, 78, "7.8 sm_90"), (61, 13000, 90, "8.8 sm_61"), (90, 14000, 100, "9.4 sm_90a"),
    ],
)  # fmt: skip
def test_code_is_for_the_gpu_and_its_driver(state, capability, driver, ptx, expected):
    state.set(capability=capability, driver_version=driver, ptx_version=ptx)
    treadle.Kernel(EMPTY).launch(1, 1)
    assert header() == expected


def test_hoppers_own_instructions_compile(state):
    state.set(capability=90)
    treadle.Kernel(EMPTY.replace("ret", "call void @llvm.nvvm.wgmma.fence.sync.aligned()\n ret")).launch(1, 128)
    assert state["launches"][0] == 1


@pytest.mark.parametrize("status", [34, 100])
def test_with_no_gpu_auto_is_the_simulator(state, monkeypatch, status):
    state.set(init_status=status)
    monkeypatch.setitem(sys.modules, "cuda.bindings.driver", None)
    assert treadle.Kernel(EMPTY).device == "sim"


@pytest.mark.parametrize(("status", "message"), [(3, "forked"), (803, "kernel module"), (804, "COMPAT_NOT_SUPPORTED")])
@pytest.mark.parametrize("was_working", [False, True])
def test_a_broken_driver_is_not_taken_for_none(state, status, message, was_working):
    assert not was_working or cuda.is_available()
    state.set(init_status=status)
    with pytest.raises(treadle.DeviceError, match=message):
        treadle.Kernel(EMPTY)


def test_a_gpu_without_the_extra_is_an_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda.bindings.driver", None)
    with pytest.raises(treadle.DeviceError, match="needs the extra 'cuda'"):
        treadle.Kernel(EMPTY)


def test_a_function_that_the_driver_lacks():
    with pytest.raises(treadle.DeviceError, match="driver 580"):
        call("cuMemGetInfo")


def test_the_drivers_log_is_in_the_error():
    with pytest.raises(treadle.DeviceError, match=r"(?s)CUDA_ERROR_INVALID_PTX.*wrong target"):
        treadle.Kernel(treadle.compile(SCALE, "sm_90"))


def test_a_fault_is_said_to_be_permanent():
    kernel, values = treadle.Kernel(SCALE.replace("@scale", "@fault")), ones()
    for _ in range(2):
        with pytest.raises(treadle.DeviceError, match=r"(?s)ILLEGAL_ADDRESS.*process must be restarted"):
            kernel.launch(1, 1, values, values, 2, 1)


def test_names_that_ptx_cannot_spell_and_aliases(state):
    odd = SCALE.replace("@scale", "@odd.name")
    ptx = treadle.compile(odd, "sm_86").text
    for each in (odd, odd + '@"odd_$_name" = addrspace(1) global i32 0', "\ufeff" + ptx, treadle.parse(ptx)):
        values = ones(1)
        treadle.Kernel(each, "odd.name").launch(1, 1, values, values, 3, 1)
        assert values[0] == 3
    treadle.Kernel(ALIASED, "scale").launch(1, 1, values, values, 3, 1)
    assert values[0] == 9


def test_ptx_is_for_the_driver_to_judge(state):
    others = """
    .global .texref t;
    .entry textured(.param .texref p, .param .samplerref q) .newdirective 1, 2 { wgmma.fence.sync.aligned; ret; }
    .func .attribute(.unified(1, 2)) (.param .e4m3x4 r) f(.param .b128 x) .pragma "a"; { ret; }
    """
    text = ptx_kernel(".param .u32 n", "tcgen09.new %r1, [n];", ".maxntid 0x20 .unheardof") + others
    kernel = treadle.Kernel(text.replace("sm_80", "sm_80, map_f64_to_f32"), "k")
    kernel.launch(1, 32, 5)
    treadle.Kernel(text, "textured").launch(1, 1, np.uint64(1), 2)
    assert state["launches"][0] == 2
    with pytest.raises(treadle.LaunchError, match="may have 32 threads"):
        kernel.launch(1, 64, 5)


def test_variables():
    kernel = treadle.Kernel(SCALE)
    kernel.write_global("table", np.array([1, 2], ">f4"))
    assert kernel.read_global("table", "f4").tolist() == [1, 2, 0, 0]
    with pytest.raises(treadle.LaunchError, match="no variable other"):
        kernel.read_global("other")


def test_the_limit_of_shared_memory_is_only_raised(state):
    kernel, failures = treadle.Kernel(EMPTY), []

    def work(size):
        try:
            for _ in range(200):
                kernel.launch(1, 1, shared=size)
        except treadle.TreadleError as error:
            failures.append(error)

    threads = [threading.Thread(target=work, args=(size,)) for size in (50 << 10, 90 << 10)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert not failures and state["launches"][0] == 400


def test_limits_are_the_gpus_own(state):
    state.set(most_shared=300 << 10, static_shared=1024, most_threads=256)
    kernel = treadle.Kernel(EMPTY)
    kernel.launch(1, 256, shared=299 << 10)
    with pytest.raises(treadle.LaunchError, match=r"1024 bytes of static .* may have 307200 in all on cuda:0"):
        kernel.launch(1, 1, shared=300 << 10)
    with pytest.raises(treadle.LaunchError, match="may have 256 threads on cuda:0, for the registers"):
        kernel.launch(1, 512)


def test_clusters_and_cooperative_launches(state):
    with pytest.raises(treadle.LaunchError, match="cuda:0 has no clusters"):
        treadle.Kernel(EMPTY).launch(2, 1, cluster=2)
    state.set(capability=90)
    kernel = treadle.Kernel(EMPTY)
    kernel.launch((8, 4), 1, cluster=(8, 2))
    assert (state["last_cluster"], state["last_cooperative"]) == ([8, 2, 1], 0)
    kernel.launch(4, 1, cooperative=True)
    assert (state["last_cluster"], state["last_cooperative"]) == ([1, 1, 1], 1)
    with pytest.raises(treadle.DeviceError, match="must fit on the GPU at once"):
        kernel.launch(101, 1, cooperative=True)
    own = treadle.compile(EMPTY.replace("()", '() "nvvm.cluster_dim"="16"'), "sm_90")
    treadle.Kernel(own).launch(16, 1)
    with pytest.raises(treadle.LaunchError, match="no whole number of clusters"):
        treadle.Kernel(own).launch(3, 1)


def test_the_stack_is_raised_for_recursion_only(state):
    treadle.Kernel(SCALE).launch(1, 1, None, None, 0, 0)
    assert state["stack"][0] == 1024
    treadle.Kernel(RECURSIVE, stack=4096).launch(1, 1, None, 1)
    assert state["stack"][0] == 4096
    treadle.Kernel(RECURSIVE).launch(1, 1, None, 1)
    treadle.Kernel(RECURSIVE, stack=2048).launch(1, 1, None, 1)
    assert 1024 * (64 + 24) < state["stack"][0] < 128 << 10


@pytest.mark.parametrize("clamps", [0, 1])
def test_a_stack_that_the_gpu_cannot_give(state, clamps):
    state.set(most_stack=8192, stack_clamps=clamps)
    with pytest.raises(treadle.DeviceError, match=r"bytes of stack for each thread.*stack=BYTES"):
        treadle.Kernel(RECURSIVE).launch(1, 1, None, 1)
    assert state["launches"][0] == 0


def test_a_kernel_runs_where_its_arrays_are(state):
    state.set(gpus=3, capability=[86, 90, 86, 86])
    kernel, there, everywhere = treadle.Kernel(SCALE), OnGpu([1], device=1), OnGpu([5], device=2, managed=True)
    kernel.launch(1, 1, everywhere, there, 3, 1)
    assert there.now[0] == 15 and state["modules"] == state["launches"] == [0, 1, 0, 0] and header() == "9.0 sm_90a"
    kernel.write_global("table", np.float32([7]))
    kernel.launch(1, 1, ones(), ones(), 3, 1, stream=new_stream(2))
    assert state["launches"] == [0, 1, 1, 0] and kernel.read_global("table", "f4")[0] == 7
    with pytest.raises(treadle.LaunchError, match="argument 1 is on cuda:0 and argument 2 is on cuda:1"):
        kernel.launch(1, 1, OnGpu([1]), there, 3, 1)
    with pytest.raises(treadle.LaunchError, match="argument 1 is on cuda:1 and the stream is on cuda:0"):
        kernel.launch(1, 1, there, there, 3, 1, stream=new_stream())


def test_a_named_gpu(state):
    state.set(gpus=2)
    kernel, values = treadle.Kernel(SCALE, device="cuda:1"), ones()
    kernel.launch(1, 1, values, values, 3, 1)
    assert values[0] == 3 and state["launches"][:2] == [0, 1] and kernel.device == "cuda:1"
    with pytest.raises(treadle.LaunchError, match="argument 1 is on cuda:0 and the kernel is on cuda:1"):
        kernel.launch(1, 1, OnGpu([1]), values, 3, 1)
    with pytest.raises(treadle.DeviceError, match="there is no cuda:2: the driver has 2 GPUs"):
        treadle.Kernel(SCALE, device="cuda:2")


def test_a_launch_waits_for_the_streams_that_its_arrays_name_and_no_others():
    own, other = new_stream(), new_stream()
    source, target, unrelated = OnGpu([0], stream=own), OnGpu([0], stream=None), OnGpu([0])
    source.fill_later(5, own)
    unrelated.fill_later(1, other)
    treadle.Kernel(SCALE).launch(1, 1, source, target, 2, 1)
    assert target.now[0] == 10 and unrelated.now[0] == 0


@pytest.mark.parametrize("is_queued", [False, True])
@pytest.mark.parametrize("kind", ["interface", "interface and DLPack", "DLPack"])
def test_an_array_that_names_no_stream(kind, is_queued):
    """Any stream may be writing it. A launch that is given a stream waits only for its library's current one."""
    current, stream = 1 if kind == "interface" else new_stream(), new_stream() if is_queued else None
    source, target = OnGpu([0]), OnGpu([0], stream=None)
    source.fill_later(5, current if is_queued else new_stream())
    given = WithDlpack(source, current, "interface" in kind) if "DLPack" in kind else source
    treadle.Kernel(SCALE).launch(1, 1, given, target, 2, 1, stream=stream)
    call("cuStreamSynchronize", stream or 0)
    assert target.now[0] == 10


@pytest.mark.parametrize("attribute", [None, "cuda_stream", "ptr", "__cuda_stream__"])
def test_a_launch_on_a_stream_is_only_queued(attribute):
    stream, own = new_stream(), new_stream()
    kernel, values = treadle.Kernel(SCALE), OnGpu([0], stream=own)
    values.fill_later(5, own)
    handle = (lambda: (0, stream)) if attribute == "__cuda_stream__" else stream
    kernel.launch(
        1, 1, values, values, 2, 1, stream=types.SimpleNamespace(**{attribute: handle}) if attribute else stream
    )
    assert values.now[0] == 0
    call("cuStreamSynchronize", stream)
    assert values.now[0] == 10


@pytest.mark.parametrize("then", ["launch", "read_global", "drop"])
def test_a_kernel_waits_for_its_own_queued_work(then):
    kernel, values = treadle.Kernel(SCALE), OnGpu([1], stream=None)
    for stream in (new_stream(), 0):
        kernel.launch(1, 1, values, values, 2, 1, stream=stream)
    if then == "launch":
        kernel.launch(1, 1, None, None, 0, 0)
    elif then == "read_global":
        kernel.read_global("table")
    else:
        del kernel
        gc.collect()
    assert values.now[0] == 4


def test_host_arrays_and_output_make_a_launch_on_a_stream_wait():
    kernel, values, there = treadle.Kernel(SCALE), ones(), OnGpu([1])
    kernel.launch(1, 1, values, values, 2, 1, stream=new_stream())
    kernel.launch(1, 1, there, there, 3, 1, stream=new_stream(), stdout=io.StringIO())
    assert values[0] == 2 and there.now[0] == 3


def test_graph_capture(state):
    stream, values, others = new_stream(), OnGpu([1]), ones()
    captured = OnGpu([1], stream=stream)
    call("cuStreamBeginCapture", stream, api.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL)
    try:
        kernel = treadle.Kernel(SCALE)
        kernel.launch(1, 1, values, values, 2, 1, stream=stream)
        kernel.launch(1, 1, others, others, 3, 1)  # outside the graph
        with pytest.raises(treadle.LaunchError, match="being captured can take no host array"):
            kernel.launch(1, 1, others, values, 2, 1, stream=stream)
        for each in (captured, WithDlpack(values, stream, True)):
            with pytest.raises(treadle.LaunchError, match="stream of argument 1 is being captured"):
                kernel.launch(1, 1, each, each, 2, 1)
        with pytest.raises(treadle.DeviceError, match="launch it once before"):
            treadle.Kernel(RECURSIVE).launch(1, 1, None, 1, stream=stream)
    finally:
        call("cuStreamEndCapture", stream)
    del kernel
    gc.collect()
    assert values.now[0] == 1 and others[0] == 3 and state["modules"][0] == 1  # the graph still has its module
    call("cuStreamSynchronize", stream)
    assert values.now[0] == 2


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"shape": (2, 2), "strides": (4, 8)}, r"Fortran order: pass a\.T .* np\.ascontiguousarray"),
        ({"shape": (2,), "strides": (8,)}, "not contiguous"),
        ({"shape": (4,), "strides": (-4,)}, "not contiguous"),
        ({"typestr": ">f4"}, "big-endian"),
        ({"mask": object()}, "has a mask"),
        ({"data": (4096, False)}, "the driver knows of no memory"),
    ],
)
def test_arrays_that_a_kernel_would_misread(fields, message):
    with pytest.raises(treadle.LaunchError, match=message):
        treadle.Kernel(SCALE).launch(1, 1, OnGpu([1] * 4, **fields), ones(), 2, 1)


def test_empty_and_read_only_arrays_on_the_gpu():
    kernel, values = treadle.Kernel(SCALE), OnGpu([1])
    empty = OnGpu([0], shape=(0, 4), strides=(64, 4), data=(0, False))
    view = OnGpu([0], data=(values.address, True))
    kernel.launch(1, 1, empty, empty, 2, 0)
    kernel.launch(1, 1, view, values, 2, 1)
    assert values.now[0] == 2
    with pytest.raises(treadle.LaunchError, match="wrote to argument 2, which is a read-only array"):
        kernel.launch(1, 1, ones(), view, 3, 1)
