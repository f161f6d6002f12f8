"""A graph as a list of steps, which holds no data and runs in NumPy or JAX."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from blicket.arrays import Array, align, kept, namespace, reciprocal, spread
from blicket.equations.graph import Axis, Node, step_of
from blicket.equations.primitives import ELEMENTWISE, Step, lay, perform
from blicket.errors import InputError

MAX_STEPS = 50_000
MAX_CELLS_OVER_TRIALS = 200_000_000

# What has been computed while JAX traces a likelihood, so that tasks can share it.
Memo = dict[Any, Any]
Wanted = tuple[Node, Sequence[Axis]]  # A table, and the axes that its array should have.


class Output(NamedTuple):
    step: int
    layout: tuple[bool, ...]  # Which of the wanted axes, when sorted, the step's result has.
    order: tuple[int, ...]
    sizes: tuple[int, ...]


@dataclass(frozen=True)
class Program:
    """Each step takes the results of earlier ones, by position. Equal programs compile once."""

    steps: tuple[tuple[Step, tuple[int, ...]], ...]
    outputs: tuple[Output, ...]
    size: int  # The cells of the largest table that depends on a variable.

    def __call__(self, inputs: Mapping[str, Array], memo: Memo | None = None) -> list[Array]:
        """Inputs and outputs are (*dimensions, ...). Batch axes broadcast from the right."""
        xp = namespace(*inputs.values())
        wanted = [step.detail for step, _ in self.steps if step.operation == "input"]
        arrays = align(*((inputs[name], len(order)) for name, order in wanted))
        given = {name: array for (name, _), array in zip(wanted, arrays, strict=True)}
        batch = max((given[name].ndim - len(order) for name, order in wanted), default=0)
        # NumPy keeps no memo, as it would hold every temporary array in memory.
        run = perform if xp is np else _Tracing({} if memo is None else memo).perform
        results: dict[int, Array] = {}
        with np.errstate(all="ignore"):
            for position, (step, sources) in enumerate(self.steps):
                if step.operation == "number":
                    results[position] = step.detail[0]
                elif step.operation == "input":
                    results[position] = _moved(given[step.detail[0]], step.detail[1])
                else:
                    results[position] = run(step, [results[source] for source in sources])
                for source in self._finished[position]:
                    del results[source]
        return [_arranged(xp, results[output.step], batch, output) for output in self.outputs]

    @cached_property
    def _finished(self) -> list[list[int]]:
        """The results that each step is the last to need."""
        last = {source: at for at, (_, sources) in enumerate(self.steps) for source in sources}
        finished: list[list[int]] = [[] for _ in self.steps]
        for source in last.keys() - {output.step for output in self.outputs}:
            finished[last[source]].append(source)
        return finished


def _moved(array: Array, order: tuple[int, ...]) -> Array:
    if order == tuple(sorted(order)):
        return array
    return namespace(array).moveaxis(array, order, range(len(order)))


def _arranged(xp: Any, array: Array, batch: int, output: Output) -> Array:
    _, layout, order, sizes = output
    if not np.ndim(array):
        array = xp.reshape(xp.asarray(array), (1,) * (len(sizes) + batch))
    else:
        array = _moved(lay(array, layout), order)
    return xp.broadcast_to(array, sizes + array.shape[len(sizes) :])


class _Tracing:
    """Performs no step twice, so that its gradient is not computed twice either."""

    def __init__(self, memo: Memo) -> None:
        self.memo = memo

    def perform(self, step: Step, operands: Sequence[Array]) -> Array:
        if step.operation == "/" and np.ndim(operands[1]):  # One division serves all dividends.
            inverse = self._once("1 /", operands[1:], lambda: reciprocal(operands[1]))
            return self.perform(step._replace(operation="*"), [operands[0], inverse])
        if step.operation in ELEMENTWISE and not any(step.layouts):
            shape = np.broadcast_shapes(*map(np.shape, operands))
            operands = [self._spread(operand, shape) for operand in operands]
        if step.operation == "exp" and any(step.layouts):
            # Or else each sum in a softmax's gradient would work the whole table out again, slowly.
            return self._once(step, operands, lambda: kept(perform(step, operands)))
        return self._once(step, operands, lambda: perform(step, operands))

    def _spread(self, array: Array, shape: tuple[int, ...]) -> Array:
        """What is broadcast once has its gradient summed back once."""
        if np.shape(array) in ((), shape):
            return array
        return self._once(shape, [array], lambda: spread(array, shape))

    def _once(self, what: Any, operands: Sequence[Array], compute: Callable[[], Array]) -> Array:
        key = (what, *((o,) if isinstance(o, int | float) else id(o) for o in operands))
        if key not in self.memo:
            self.memo[key] = compute(), operands  # Keeping the operands keeps their ids in use.
        return self.memo[key][0]


def build(*outputs: Wanted) -> tuple[Program, dict[str, np.ndarray]]:
    """A program, and the known tables that it takes as inputs beside the graph's variables."""
    nodes = _in_order([node for node, _ in outputs], lambda node: node.known)
    known = [node for node in nodes if node.known]
    return _written(nodes, dict(zip(known, arrays_of(known), strict=True)), outputs)


def arrays_of(nodes: Sequence[Node]) -> list[np.ndarray]:
    """The values of known nodes, each of shape (*axes, *trials)."""
    waiting = [node for node in nodes if node.operation != "constant"]
    found = {}
    if waiting:
        needed = _in_order(waiting, lambda node: False)
        constants = {node: node.detail for node in needed if node.operation == "constant"}
        program, data = _written(needed, constants, [(node, node.axes) for node in waiting])
        for node, array in zip(waiting, program(data), strict=True):
            found[node] = array.reshape((*(axis.size for axis in node.axes), *node.trials))
    return [found.get(node, node.detail) for node in nodes]


def _in_order(roots: Iterable[Node], is_leaf: Callable[[Node], bool]) -> list[Node]:
    """Each node that the roots need, after its operands. Graphs are too deep for recursion."""
    done: dict[Node, None] = {}
    stack = list(roots)
    while stack:
        node = stack[-1]
        waiting = [] if node in done or is_leaf(node) else node.operands
        if waiting := [operand for operand in waiting if operand not in done]:
            stack += reversed(waiting)
        else:
            done[stack.pop()] = None
    if (largest := max(node.size for node in done)) > MAX_CELLS_OVER_TRIALS:
        raise InputError(
            f"over all the distinct trials, a table has {largest:,} cells. The limit is "
            f"{MAX_CELLS_OVER_TRIALS:,}. Use fewer levels, or round the columns that it uses."
        )
    return list(done)


def _written(
    nodes: Sequence[Node], values: Mapping[Node, np.ndarray], outputs: Sequence[Wanted]
) -> tuple[Program, dict[str, np.ndarray]]:
    """Steps that are equal, and known tables that are equal, are written once."""
    steps: dict[tuple[Step, tuple[int, ...]], int] = {}
    positions: dict[Node, int] = {}
    data: dict[str, np.ndarray] = {}
    names: dict[Any, str] = {}
    for node in nodes:
        sources: tuple[int, ...] = ()
        if node in values and not values[node].ndim:
            step = Step("number", (values[node].item(), values[node].dtype.kind), ())
        elif node in values:
            array = np.ascontiguousarray(values[node])
            content = (len(node.axes), array.shape, array.dtype, array.tobytes())
            name = names.setdefault(content, f"<{len(names)}>")
            data[name], step = array, Step("input", (name, tuple(range(len(node.axes)))), ())
        elif node.operation == "input":
            step = Step("input", node.detail, ())
        else:
            step, sources = step_of(node), tuple(positions[o] for o in node.operands)
        positions[node] = steps.setdefault((step, sources), len(steps))
    if len(steps) > MAX_STEPS:
        raise InputError(
            f"the equations take {len(steps):,} steps, over the limit of {MAX_STEPS:,}. Write one "
            "expression for a whole table, in place of one for each level."
        )
    arranged = tuple(
        Output(
            positions[node],
            tuple(axis in node.axes for axis in sorted(axes)),
            tuple(map(sorted(axes).index, axes)),
            tuple(axis.size for axis in axes),
        )
        for node, axes in outputs
    )
    size = max((node.size for node in nodes if not node.known), default=1)
    return Program(tuple(steps), arranged, size), data
