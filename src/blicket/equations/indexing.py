"""Taking entries from tables and reducing them, while computing only the cells that are needed.

Every fast path is a use of `pick`, which moves down the graph for as long as that saves work. A
trial picks the entry that it needs; a sum picks the levels that are not known to be 0; and a small
dimension is unrolled by picking each level in turn, so that a false utterance costs nothing.
"""

import zlib
from collections.abc import Generator, Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from blicket.equations.bounds import Bounds
from blicket.equations.graph import (
    Axis,
    Node,
    apply,
    axes_of,
    cells,
    constant,
    make,
    nonzero,
    trials_of,
    where,
    within,
)
from blicket.equations.primitives import ELEMENTWISE, REDUCTIONS
from blicket.equations.program import arrays_of

# Below this many cells, one operation on a whole table is quicker than several on its parts.
_WORTH_NARROWING = 2_000

Index = int | Node  # A level's position, or a known table of positions.
Picks = tuple[tuple[Axis, Index], ...]
# Stands in for recursion, which a deep graph would exhaust: it yields a request, and gets the node.
_Picking = Generator[tuple[Node, Picks], Node, Node]


def positions(axis: Axis) -> Node:
    return constant(np.arange(axis.size), [axis])


def pick(node: Node, indices: Mapping[Axis, Index]) -> Node:
    """The entries at these positions. The result has the indices' axes in place of those picked."""
    stack = [_remembered(node, tuple(indices.items()))]
    answer: Any = None
    while stack:
        try:
            stack.append(_remembered(*stack[-1].send(answer)))
            answer = None
        except StopIteration as finished:
            answer = finished.value
            stack.pop()
    return answer


def _remembered(node: Node, picks: Picks) -> _Picking:
    if not (picks := _relevant(node, picks)):
        return node
    if picks not in node.derived:
        node.derived[picks] = yield from _picking(node, picks)
    return node.derived[picks]


def _relevant(node: Node, picks: Picks) -> Picks:
    """In order, without the axes that the node lacks, and with a single position as a number."""
    indices = dict(picks)
    own = [(axis, indices[axis]) for axis in node.axes if axis in indices]
    return tuple(
        (axis, int(at.number) if isinstance(at, Node) and at.number is not None else at)
        for axis, at in own
    )


def _picking(node: Node, picks: Picks) -> _Picking:
    indices, operation = dict(picks), node.operation
    tables = [at for at in indices.values() if isinstance(at, Node)]
    if operation in ("take", "entry"):
        inner = {}
        for axis, at in node.detail:
            inner[axis] = (yield at, picks) if isinstance(at, Node) else at
        return (yield node.operands[0], tuple((indices | inner).items()))
    if operation == "stack" and isinstance(at := indices.get(node.detail), int):
        return (yield node.operands[at], picks)
    for axis, at in picks:
        if axis.unrolled and isinstance(at, Node) and not node.known:
            result = yield node, tuple((indices | {axis: 0}).items())
            for level in range(1, axis.size):
                entry = yield node, tuple((indices | {axis: level}).items())
                result = where(apply("==", at, level), entry, result)
            return result

    axes = axes_of(tables, *(axis for axis in node.axes if axis not in indices))
    saves = node.size >= max(_WORTH_NARROWING, 2 * cells(axes, trials_of([node, *tables])))
    unrolls = any(axis.unrolled for axis in indices) and not node.known
    if (saves or unrolls) and _commutes(node, indices, tables):
        operands = []
        for operand in node.operands:
            operands.append((yield operand, picks))
        return within(_rebuilt(node, operands), *node.bounds)
    masks: list[Node] = []
    for mask in node.masks:
        masks += (yield mask, picks).zeros
    return _taken(node, picks, axes, tuple(masks))


def _worked_on(node: Node) -> tuple[Axis, ...]:
    if node.operation in REDUCTIONS:
        return node.detail
    return (node.detail,) if node.operation == "stack" else ()


def _commutes(node: Node, indices: Mapping[Axis, Index], tables: Sequence[Node]) -> bool:
    """Whether picking from the operands gives the same as picking from the result."""
    movable = node.operation in (*ELEMENTWISE, *REDUCTIONS, "stack")
    return movable and set(axes_of(tables, *indices)).isdisjoint(_worked_on(node))


def _rebuilt(node: Node, operands: Sequence[Node]) -> Node:
    if node.operation in REDUCTIONS:
        return over(node.operation, operands[0], node.detail)
    if node.operation == "stack":
        return stack(operands, node.detail)
    return apply(node.operation, *operands)


def _taken(node: Node, picks: Picks, axes: tuple[Axis, ...], masks: tuple[Node, ...]) -> Node:
    if all(isinstance(at, int) for _, at in picks):
        return make("entry", (node,), axes, picks, node.bounds, masks)
    flat = constant(0)
    for axis, at in picks:
        flat = flat * axis.size + at
    return make("take", (node, flat), axes, picks, node.bounds, masks)


def stack(nodes: Sequence[Node], axis: Axis) -> Node:
    """One table from a table for each level of an axis."""
    first = nodes[0]
    if all(n is first or (n.number is not None and n.number == first.number) for n in nodes):
        return first
    if all(node.number is not None for node in nodes):
        return constant([node.number for node in nodes], [axis])
    bounds = Bounds.around(node.bounds for node in nodes)
    return make("stack", tuple(nodes), axes_of(nodes, axis), axis, bounds)


def over(reduction: str, node: Node, axes: Iterable[Axis]) -> Node:
    """The sum, max or min over some axes. The table is first spread over any that it lacks."""
    axes = sorted(axes)
    if reduction == "sum":
        repeats = float(cells(axis for axis in axes if axis not in node.axes))
        if repeats != 1:
            return over(reduction, node, (axis for axis in axes if axis in node.axes)) * repeats
    own = tuple(axis for axis in axes if axis in node.axes)
    if not own:
        return node
    kept = tuple(axis for axis in node.axes if axis not in own)
    masks = tuple(mask for mask in node.masks if set(mask.axes).isdisjoint(own))
    bounds = node.bounds.summed() if reduction == "sum" else node.bounds
    return make(reduction, (node,), kept, own, bounds, masks)


def anywhere(condition: Node, axes: Iterable[Axis]) -> Node:
    """Whether a condition holds at any level of these axes."""
    return _folded("or", "max", condition, axes)


def largest(node: Node, axes: Iterable[Axis]) -> Node:
    return _folded("maximum", "max", node, axes)


def _folded(operation: str, reduction: str, node: Node, axes: Iterable[Axis]) -> Node:
    for axis in (axes := list(axes)):
        if axis.unrolled and axis in node.axes and not node.known:
            levels = (pick(node, {axis: level}) for level in range(axis.size))
            node = reduce(lambda a, b: apply(operation, a, b), levels)
    return over(reduction, node, axes)


def pooled(reduction: str, node: Node, label: Node, axes: Sequence[Axis]) -> Node:
    """For each cell, the sum or max over the cells along these axes that have its label."""
    along = tuple(sorted(axes))
    groups = make("groups", (label,), axes_of([label], *along), (along,)) if label.axes else label
    if groups.number is not None or set(groups.axes).isdisjoint(along):
        return over(reduction, node, along)
    bounds = node.bounds.summed()
    return make("pool", (node, groups), axes_of([node, groups], *along), (reduction, along), bounds)


def narrowed(masks: Iterable[Node], axis: Axis, size: int) -> tuple[Axis, Node] | None:
    """A shorter axis that holds every level at which no mask is 0, and the index of its levels.

    Where fewer levels remain, the rest are ones at which a mask is 0. The result is None unless it
    saves much of a table of `size` cells.
    """
    masks = [nonzero(mask) for mask in masks if axis in mask.axes]
    if not masks or size < _WORTH_NARROWING or axis.unrolled:
        return None
    allowed = reduce(Node.__and__, masks)
    if axis not in allowed.axes:
        return None
    array = np.moveaxis(arrays_of([allowed])[0], allowed.axes.index(axis), 0)
    count = max(1, int(array.sum(0).max()))
    if 2 * count > axis.size:
        return None
    index = np.argsort(~array, axis=0, kind="stable")[:count]
    shorter = Axis(count, f"{axis.name}:{zlib.crc32(index.tobytes())}")
    return shorter, constant(index, [shorter, *(a for a in allowed.axes if a != axis)])
