"""Reads CUDA C++ for the device that is to run it."""

from __future__ import annotations

import importlib

from treadle.driver import pipelines
from treadle.driver.jobs import Contents, Recipe
from treadle.ir.metadata import file_of
from treadle.ir.module import Module
from treadle.targets.target import Options

_SIMULATED = "sm_90"


def target_for(device: str, gpu: int | None) -> str:
    """What the source is parsed for, which settles `__CUDA_ARCH__`."""
    if device != "cuda":
        return _SIMULATED if device == "sim" else "spirv64"
    driver = importlib.import_module("treadle.runtime.cuda").driver()
    is_there = gpu is not None and gpu < driver.call("cuDeviceGetCount")  # loading reports one that is not
    return str(driver.target(gpu if is_there else driver.current_device())[0])


def read(contents: Contents, recipe: Recipe, is_simulated: bool) -> Module:
    """For the simulator the toolkit's functions are inlined, so that each access in them leads to the user's line."""
    module = recipe.read(contents)
    if is_simulated:
        from treadle.simulator.state.threads import is_toolkits

        for function in module.definitions():
            function.load_body()
            described = function.attachment("dbg")
            if described is not None and is_toolkits(file_of(described)) and not function.has_attribute("noinline"):
                function.add_attribute("alwaysinline")
        pipelines.optimise(module, "default<O0>", Options(_SIMULATED, 0))
    return module
