"""A fitted model on disk. docs/operations.md describes the format."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql.types import ArrayType, FloatType, IntegerType, StructType

from socialrec_spark.core.backend import Blocks
from socialrec_spark.core.block import Block
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.ids import IdIndex, IndexedData
from socialrec_spark.core.layouts import block_of_rows, route_rows
from socialrec_spark.core.scale import Scale
from socialrec_spark.core.statistics import State
from socialrec_spark.engine.arrays import read_arrays, write_arrays
from socialrec_spark.engine.filesystem import Location
from socialrec_spark.engine.frames import Tables, frame_of, task_count
from socialrec_spark.engine.spark_blocks import on_spark
from socialrec_spark.errors import InputError
from socialrec_spark.kernels import sparse
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.sparse import Csr

FORMAT_VERSION = 1
METADATA = "metadata/part-00000"  # where pyspark.ml looks for it, in a Pipeline
_RATINGS = (
    StructType()
    .add("user", IntegerType())
    .add("items", ArrayType(IntegerType()))
    .add("ratings", ArrayType(FloatType()))
)


def write_metadata(folder: Location, metadata: dict[str, Any]) -> None:
    """Written last, with the size of every other file: a folder without it is not a model."""
    sizes = {name: size for name, size in folder.file_sizes().items() if not name.endswith("_SUCCESS")}
    (folder / METADATA).write_text(
        json.dumps(metadata | {"formatVersion": FORMAT_VERSION, "files": sizes}) + "\n"
    )


def read_metadata(folder: Location) -> dict[str, Any]:
    if not (folder / METADATA).exists():
        problem = f"is not a whole model: it lacks {METADATA}" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {problem}")
    try:
        metadata = json.loads((folder / METADATA).read_text())
        version = metadata["formatVersion"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{folder / METADATA} is truncated, or was not written by socialrec_spark"
        ) from error
    if version > FORMAT_VERSION:
        raise InputError(
            f"{folder} has format version {version}, and this socialrec_spark reads up to "
            f"{FORMAT_VERSION}: upgrade it"
        )
    sizes = folder.file_sizes()
    for name, size in metadata["files"].items():
        if sizes.get(name) != size:
            found = f"has {sizes[name]:,} of its {size:,} bytes" if name in sizes else "is missing"
            raise InputError(f"{folder} is truncated or damaged: {name} {found}")
    return metadata


def write_fit(folder: Location, indexed: IndexedData, state: State) -> dict[str, Any]:
    """Write everything but the metadata, and return what that must hold for `read_fit`."""
    data = indexed.data
    frame_of(folder.spark, on_spark(data.blocks), _as_table, _RATINGS).write.parquet(str(folder / "ratings"))
    for name, index, counts in [
        ("users", indexed.users, data.user_counts),
        ("items", indexed.items, data.item_counts),
    ]:
        (folder / f"{name}.parquet").write_table(pa.table({"id": index.ids, "ratings": counts}))
    graph = data.follows._asdict() | ({} if data.embeddings is None else {"embeddings": data.embeddings})
    return {
        "idTypes": {"users": indexed.users.sql_type, "items": indexed.items.sql_type},
        "scale": asdict(data.scale),
        "directed": data.directed,
        "bounds": data.bounds.tolist(),
        "fingerprint": indexed.fingerprint,
        "graph": write_arrays(folder / "graph", graph),
        "state": write_arrays(folder / "state", state),
    }


def read_fit(folder: Location, fit: dict[str, Any]) -> tuple[IndexedData, State]:
    """The ratings are read when they are first needed."""
    try:
        users, items = ((folder / f"{name}.parquet").read_table() for name in ("users", "items"))
        graph, state = (read_arrays(folder / name, fit[name]) for name in ("graph", "state"))
    except (OSError, pa.ArrowInvalid) as error:
        raise InputError(f"{folder} is damaged: {error}") from error
    bounds, user_counts = np.array(fit["bounds"]), np.array(users["ratings"])
    data = Dataset(
        blocks=_read_ratings(folder / "ratings", bounds, len(items), int(user_counts.sum())),
        bounds=bounds,
        user_counts=user_counts,
        item_counts=np.array(items["ratings"]),
        scale=Scale(**fit["scale"] | {"levels": tuple(fit["scale"]["levels"])}),
        embeddings=graph.pop("embeddings", None),
        follows=Csr(**graph),
        directed=fit["directed"],
    )
    user_index = IdIndex(users["id"].combine_chunks(), fit["idTypes"]["users"])
    item_index = IdIndex(items["id"].combine_chunks(), fit["idTypes"]["items"])
    return IndexedData(data, user_index, item_index, fit["fingerprint"]), state


def _as_table(block: Block, _: None) -> Iterator[pa.Table]:
    starts = block.ratings.indptr.astype(np.int32)
    lists = [
        pa.ListArray.from_arrays(starts, column) for column in (block.ratings.indices, block.ratings.values)
    ]
    yield pa.table([np.array(block.users, np.int32), *lists], names=_RATINGS.names)


def _read_ratings(folder: Location, bounds: Array, items: int, ratings: int) -> Blocks[Block]:
    def send(table: pa.Table, _: None) -> Iterator[tuple[int, tuple[Array, Csr]]]:
        listed, values = table["items"].combine_chunks(), table["ratings"].combine_chunks()
        rows = Csr(
            sparse.offsets(np.array(listed.value_lengths())),
            np.array(listed.flatten()),
            np.array(values.flatten()),
        )
        return route_rows(bounds, np.array(table["user"]), rows)

    tables = Tables(folder.spark.read.schema(_RATINGS).parquet(folder.pattern))
    mail = tables.shuffle(send, len(bounds) - 1, tasks=task_count(folder.spark, ratings))
    return mail.map(lambda mail, _: block_of_rows(bounds, items, mail)).cache()
