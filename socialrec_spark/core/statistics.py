"""What crosses between blocks and the driver: named arrays, and their sums."""

from typing import NamedTuple

import numpy as np

from socialrec_spark.kernels.jit import Array

# Arrays named user_*, item_* and edge_* have a row for each user, item or edge of the graph, which is how
# they are carried into a warm start. Arrays named *_items hold item numbers, or -1, and are renumbered then.
# Scalars named report_* go into the history of the rounds.
State = dict[str, Array]


class Rows(NamedTuple):
    """A block's part of a larger array, from row `start` on."""

    start: int
    values: Array


Statistics = dict[str, Rows | Array | float]


def add(total: Statistics, part: Statistics) -> Statistics:
    """The sum of two blocks' statistics. `total` is used up."""
    for name, values in part.items():
        so_far = total[name]
        if isinstance(values, Rows) and isinstance(so_far, Rows):
            total[name] = _add_rows(so_far, values)
        else:
            total[name] = np.asarray(so_far) + np.asarray(values)
    return total


def _add_rows(left: Rows, right: Rows) -> Rows:
    if left.start == right.start and len(left.values) == len(right.values):
        np.add(left.values, right.values, out=left.values)
        return left
    start = min(left.start, right.start)
    stop = max(part.start + len(part.values) for part in (left, right))
    values = np.zeros((stop - start, *left.values.shape[1:]), left.values.dtype)
    for part in (left, right):
        values[part.start - start : part.start - start + len(part.values)] += part.values
    return Rows(start, values)


def whole(statistics: Statistics) -> State:
    """The sums over all blocks as plain arrays."""
    return {
        name: np.asarray(part.values if isinstance(part, Rows) else part) for name, part in statistics.items()
    }
