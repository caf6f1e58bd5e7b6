"""A kernel as the machine runs it: segments of steps over numbered slots, each with a scalar for each lane."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from treadle.ir.metadata import Location
from treadle.simulator.numeric.formats import Array, DType, Operator
from treadle.simulator.state.taint import Held

WHOLE_WARP = "a whole warp"
"""The name of a wait for all 32 lanes, which orders no access."""

Effect = Callable[..., Sequence[Held] | None]
"""Takes the machine and then the inputs, and gives the outputs."""


@dataclass(slots=True)
class Compute:
    """A function of its inputs alone. `monotone` is explained at `taint.propagate`."""

    function: Operator
    inputs: list[int]
    outputs: list[int]
    monotone: tuple[int, ...] = ()
    frees: list[int] = field(default_factory=list)  # the slots that nothing needs afterwards


@dataclass(slots=True)
class Act:
    """A step that needs the machine. `sinks` says, for each of the first inputs, why it must be initialised."""

    effect: Effect
    inputs: list[int]
    outputs: list[int]
    loc: Location
    sinks: tuple[str, ...] = ()
    frees: list[int] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Edge:
    """On the way to `target`, `sources` are copied to `targets` all at once. Lanes take turns where an edge `loops`."""

    target: Segment
    targets: list[int] = field(default_factory=list)
    sources: list[int] = field(default_factory=list)
    loops: bool = False


@dataclass(eq=False)
class Wait:
    """A barrier or warp operation, by its builtin's name. Lanes go on together only if their `key`s are equal."""

    name: str
    key: str
    inputs: list[int]
    outputs: list[int]
    loc: Location
    resume: Segment


@dataclass(eq=False, slots=True)
class Segment:
    """Straight-line steps, and then a wait, or the edge that `cases` has for the selector, or else the first edge.

    With neither a wait nor an edge, its lanes end. Of the segments that have lanes, the one with the least `position`
    runs first, and positions are chosen so that this brings lanes together again.
    """

    loc: Location
    steps: list[Compute | Act] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    selector: int | None = None
    cases: dict[int, int] = field(default_factory=dict)
    wait: Wait | None = None
    weight: int = 0  # instructions
    position: int = 0
    reads: list[int] = field(default_factory=list)  # what it needs from other segments
    writes: list[int] = field(default_factory=list)  # what other segments need of it
    frees: list[int] = field(default_factory=list)


@dataclass
class Program:
    segments: list[Segment]
    entry: Segment
    parameters: list[list[int]]  # the slots of each
    dtypes: list[DType]
    constants: dict[int, Array]
    calls: dict[Location, tuple[int, list[Location]]]  # of the function around each place: its caller's slot, and those
