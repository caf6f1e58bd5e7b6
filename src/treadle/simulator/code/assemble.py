"""Translates a prepared module into one program, and works out which slots each segment needs and leaves."""

from __future__ import annotations

from treadle.analysis.call_graph import CallGraph
from treadle.errors import UnsupportedError
from treadle.ir.metadata import Location
from treadle.ir.module import Function, called_function
from treadle.simulator.code.emitter import Emitter
from treadle.simulator.code.expressions import Expressions
from treadle.simulator.code.functions import Callee, FunctionTranslator, declare
from treadle.simulator.code.variables import Variables
from treadle.simulator.program import Act, Compute, Program, Segment


def assemble(kernel: Function, variables: Variables) -> Program:
    """Callees come before their callers, so lanes that are in a call finish it before the others go on."""
    if any(called_function(user) is kernel for user in kernel.users()):
        raise UnsupportedError(f"the simulator does not support a call of the kernel {kernel.name}", kernel.loc.place())
    graph, emit = CallGraph(kernel.module), Emitter(kernel.module.layout)
    reached, work = {kernel}, [kernel]
    while work:
        fresh = [callee for callee in dict.fromkeys(graph.callees[work.pop()]) if callee not in reached]
        reached.update(fresh)
        work += fresh
    x = Expressions(emit, variables)
    callees = {each: declare(x, each, each in graph.recursive) for each in graph.order if each in reached}
    for function in callees:
        FunctionTranslator(x, function, callees).translate()
    parameters = callees[kernel].parameters
    fixed = {*emit.constants, *(slot for slots in parameters for slot in slots)}
    for callee in callees.values():
        if callee.is_recursive:
            _save_across_calls(callee, fixed)
    segments = [segment for callee in callees.values() for segment in callee.segments]
    for position, segment in enumerate(segments):
        segment.position, segment.reads = position, sorted(_needs(segment) - fixed)
    shared = {slot for segment in segments for slot in segment.reads}
    for segment in segments:
        _plan_storage(segment, shared, fixed)
    return Program(segments, callees[kernel].entry, parameters, emit.dtypes, emit.constants, _callers(callees))


def _callers(callees: dict[Function, Callee]) -> dict[Location, tuple[int, list[Location]]]:
    found: dict[Location, tuple[int, list[Location]]] = {}
    for function, callee in callees.items():
        if callee.exit.edges:
            sites = (callee.caller, callee.sites)
            found |= {instruction.loc: sites for instruction in function.instructions()}
    return found


def _needed_to_leave(segment: Segment) -> set[int]:
    found = {slot for edge in segment.edges for slot in edge.sources}
    if segment.selector is not None:
        found.add(segment.selector)
    return found.union(segment.wait.inputs) if segment.wait else found


def _needs(segment: Segment, afterwards: set[int] | None = None) -> set[int]:
    """The slots whose values on entry matter, given those that matter after it."""
    live = _needed_to_leave(segment) | (afterwards or set())
    for step in reversed(segment.steps):
        live.difference_update(step.outputs)
        live.update(step.inputs)
    return live


def _plan_storage(segment: Segment, shared: set[int], fixed: set[int]) -> None:
    """Drops what is computed for nothing, and frees each temporary at its last use."""
    live, kept = _needed_to_leave(segment), list[Compute | Act]()
    segment.frees = sorted(live - shared - fixed)
    for step in reversed(segment.steps):
        if isinstance(step, Act) or step.outputs[0] in live or step.outputs[0] in shared:
            step.frees = sorted({*step.inputs, *step.outputs} - live - shared - fixed)
            live.difference_update(step.outputs)
            live.update(step.inputs)
            kept.append(step)
    segment.steps = kept[::-1]
    segment.writes = sorted({slot for step in kept for slot in step.outputs} & shared)


def _live_slots(function: Callee) -> dict[Segment, set[int]]:
    """What matters on entry to each of a function's segments, with a call taken as one step."""
    ways = {
        segment: [(edge.target, edge.targets) for edge in segment.edges]
        + ([(segment.wait.resume, segment.wait.outputs)] if segment.wait else [])
        for segment in function.segments
    }
    ways |= {before: [(after, callee.results)] for before, after, callee in function.calls} | {function.exit: []}
    live = {segment: set[int]() for segment in function.segments}
    changed = True
    while changed:
        changed = False
        for segment in reversed(function.segments):
            found = _needs(segment, set[int]().union(*(live[to].difference(slots) for to, slots in ways[segment])))
            changed |= found != live[segment]
            live[segment] = found
    return live


def _save_across_calls(function: Callee, fixed: set[int]) -> None:
    live = _live_slots(function)
    for before, after, callee in function.calls:
        if callee.is_recursive:
            _save(before, after, sorted(live[after] - fixed - set(callee.results)))


def _save(before: Segment, after: Segment, slots: list[int]) -> None:
    loc = before.loc
    before.steps.append(Act(lambda machine, *values: machine.push(loc, slots, values), slots, [], loc))
    after.steps.insert(0, Act(lambda machine: machine.pop(slots), [], slots, loc))
