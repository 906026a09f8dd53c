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
    below: tuple[Array, ...] = ()  # the next blocks' parts, which are joined once, at the end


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
    """Blocks have the same rows, or each has those that follow the last one's."""
    if right.start == left.start + len(left.values) + sum(map(len, left.below)):
        return left._replace(below=(*left.below, right.values, *right.below))
    return Rows(left.start, _joined(left) + _joined(right))


def _joined(rows: Rows) -> Array:
    return np.concatenate([rows.values, *rows.below]) if rows.below else rows.values


def whole(statistics: Statistics) -> State:
    """The sums over all blocks as plain arrays."""
    return {
        name: np.asarray(_joined(part) if isinstance(part, Rows) else part)
        for name, part in statistics.items()
    }
