"""PoCL's own compiler for OpenCL C, as a second opinion."""

import warnings

import numpy as np

import treadle
from support.oracles import tool


def run_source(source, grid, block, *arguments):
    """Builds the kernel `k` from its source, and runs it in one dimension or more. Arrays change in place."""
    tool("poclcc")
    import pyopencl as cl

    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context)
    with warnings.catch_warnings(action="ignore"):
        kernel = cl.Kernel(cl.Program(context, source).build("-cl-std=CL3.0"), "k")
    for index, value in enumerate(values := [_on_device(cl, context, each) for each in arguments]):
        kernel.set_arg(index, value)
    cl.enqueue_nd_range_kernel(queue, kernel, tuple(np.multiply(grid, block).reshape(-1)), tuple(np.reshape(block, -1)))
    for array, value in zip(arguments, values, strict=True):
        if isinstance(array, np.ndarray):
            cl.enqueue_copy(queue, array, value)


def _on_device(cl, context, value):
    if isinstance(value, np.ndarray):
        return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=value)
    return cl.LocalMemory(value.size) if isinstance(value, treadle.Local) else value
