"""Values whose arrays travel in a file, which the receiver maps into memory and never copies.

Spark would pass each byte through the JVM, and copy it some ten times on the way. A file holds raw
array bytes only: the rest of the value goes through Spark, and unpickling it maps the file.
"""

import mmap
import os
import pickle
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from pyspark import Broadcast, SparkContext, cloudpickle

from socialrec_spark.engine.scratch import may_use_files

WORTH_A_FILE = 2**18  # bytes
_ALIGNMENT = 64  # a cache line


class Packed(NamedTuple):
    """A value taken apart, with no array copied."""

    skeleton: bytes
    buffers: list[memoryview]

    @staticmethod
    def of(value: Any) -> "Packed":
        buffers: list[pickle.PickleBuffer] = []
        skeleton = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        return Packed(skeleton, [buffer.raw() for buffer in buffers])

    @property
    def sizes(self) -> list[int]:
        return [len(buffer) for buffer in self.buffers]

    @property
    def is_large(self) -> bool:
        return sum(self.sizes) >= WORTH_A_FILE

    def in_folder(self, folder: str) -> "Parcel":
        Path(folder).mkdir(exist_ok=True)
        path = os.path.join(folder, uuid.uuid4().hex)
        _write(self.buffers, open(path, "wb"))  # noqa: SIM115
        return Parcel(_mapped, (self.skeleton, self.sizes, path))


@dataclass(frozen=True)
class Parcel:
    """Pickles as a reference to its arrays, and unpickles as the value that it was made from."""

    opener: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.opener, self.arguments


def in_folder(value: Any, folder: str | None) -> Any:
    """The value as a parcel in a folder that its receiver can read, if there is one and it is worth it."""
    return packed.in_folder(folder) if folder and (packed := Packed.of(value)).is_large else value


def in_broadcast(value: Any, context: SparkContext) -> tuple[Any, Broadcast | None]:
    """The value as a parcel for any executor, if it is worth it, and the broadcast that carries its arrays."""
    packed = Packed.of(value)
    if not packed.is_large:
        return value, None
    if may_use_files(context):
        raw = _RawBroadcast(context, packed.buffers, context._pickled_broadcast_vars)
        return Parcel(_mapped, (packed.skeleton, packed.sizes, raw)), raw
    broadcast = context.broadcast([bytearray(buffer) for buffer in packed.buffers])
    return Parcel(_loaded, (packed.skeleton, broadcast)), broadcast


class _RawBroadcast(Broadcast):
    def dump(self, value: Any, f: BinaryIO) -> None:
        _write(value, f)


def _write(buffers: Iterable[memoryview], file: BinaryIO) -> None:
    with file:
        for buffer in buffers:
            file.write(buffer)
            file.write(bytes(-len(buffer) % _ALIGNMENT))


def _loaded(skeleton: bytes, buffers: Broadcast) -> Any:
    return pickle.loads(skeleton, buffers=buffers.value)


def _mapped(skeleton: bytes, sizes: Sequence[int], file: str | Broadcast) -> Any:
    with open(file if isinstance(file, str) else file._path, "rb") as opened:
        # Copy on write: numba would compile every kernel again for read-only arrays.
        mapped = np.frombuffer(mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_COPY), np.uint8)
    buffers, start = [], 0
    for size in sizes:
        buffers.append(mapped[start : start + size])
        start += size + -size % _ALIGNMENT
    return pickle.loads(skeleton, buffers=buffers)
