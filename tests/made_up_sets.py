"""Tiny planted data under the public sets' names."""

import numpy as np
import pyarrow as pa

from socialrec_spark.core.ids import IdIndex, IndexedData
from tests.planted_social import planted


def tiny(per_user=20):
    return planted(users=150, items=60, per_user=per_user, groups=3).data


def with_ids(data):
    users, items = (IdIndex(pa.array(np.arange(size)), "bigint") for size in (data.users, data.items))
    return IndexedData(data, users, items, "made up")


def write_set(folder):
    data = tiny()
    ratings, follows = data.blocks.blocks[0].ratings, data.follows
    rows = np.column_stack([ratings.row_of_entries(), ratings.indices + 1000, ratings.values])
    edges = np.column_stack([follows.row_of_entries(), follows.indices, np.ones(follows.entries)])
    folder.mkdir(parents=True)
    for name, table in {"train": rows[100:], "test": rows[:100], "trust": edges}.items():
        np.savetxt(folder / f"{name}.txt", table, "%d")
