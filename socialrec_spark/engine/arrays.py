"""Named arrays as Parquet: one flat column for each element type, and their shapes as JSON."""

import math
from typing import Any

import numpy as np
import pyarrow as pa

from socialrec_spark.core.statistics import State
from socialrec_spark.engine.filesystem import Location

Shapes = dict[str, dict[str, list[int]]]  # element type: name: shape, in the order of the column


def write_arrays(folder: Location, arrays: State) -> Shapes:
    shapes: Shapes = {}
    for name, values in arrays.items():
        shapes.setdefault(values.dtype.name, {})[name] = list(values.shape)
    for dtype, named in shapes.items():
        column = pa.chunked_array([arrays[name].ravel() for name in named])
        (folder / f"{dtype}.parquet").write_table(pa.table({"values": column}))
    return shapes


def read_arrays(folder: Location, shapes: Shapes) -> State:
    arrays: dict[str, Any] = {}
    for dtype, named in shapes.items():
        column, start = (folder / f"{dtype}.parquet").read_table().column(0), 0
        for name, shape in named.items():
            size = math.prod(shape)
            arrays[name] = np.require(column.slice(start, size).to_numpy(), dtype, "W").reshape(shape)
            start += size
    return arrays
