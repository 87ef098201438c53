"""The leaves that wait to be split, as a binary heap if they go `by_priority`, or else a stack."""

from typing import Any

import numpy as np

from rulecraft.kernels import subkernel
from rulecraft.kernels.intrinsics import ix
from rulecraft.kernels.memory import record

WAITING = record(priority=np.float64, node=np.int64)


@subkernel
def enqueue(queue: Any, size: int, node: int, priority: float, by_priority: bool) -> None:
    """Add a node to `queue[:size]`."""
    at = size
    while by_priority and at > 0 and queue[ix((at - 1) >> 1)].priority < priority:
        queue[ix(at)] = queue[ix((at - 1) >> 1)]
        at = (at - 1) >> 1
    queue[ix(at)].priority = priority
    queue[ix(at)].node = node


@subkernel
def dequeue(queue: Any, size: int, by_priority: bool) -> int:
    """Remove the node of the highest priority, or else the newest, from `queue[:size]`."""
    last = size - 1
    node: int = queue[ix(0 if by_priority else last)].node
    if not by_priority:
        return node
    at, child = 0, 1
    while child < last:
        child += queue[ix(child + 1)].priority > queue[ix(child)].priority
        if queue[ix(child)].priority <= queue[ix(last)].priority:
            break
        queue[ix(at)] = queue[ix(child)]
        at, child = child, 2 * child + 1
    queue[ix(at)] = queue[ix(last)]
    return node
