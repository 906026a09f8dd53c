"""How arrays cross between the JVM and Python workers."""

import pickle
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import numpy as np
from pyspark.serializers import Serializer, SpecialLengths, read_int, write_int

from socialrec_spark.engine.parcels import Packed

# The JVM streams frames of this size twice as fast as whole blocks, and caches them as they are.
# With its header a frame must stay within 4 MiB, or the default collector gives it a further region of the heap.
_FRAME_BYTES = 2**22 - 64


class ArraySerializer(Serializer):
    """Each value is a small header and then its arrays' bytes, read straight into their final place.

    Spark's own serializer copies every array twice more, and cannot frame a value above 2 GB.
    """

    def __init__(self, folder: str | None = None) -> None:
        self.folder = folder  # if given, large values go there as parcels

    def __eq__(self, other: object) -> bool:
        """Each reads what any other wrote. If they were unequal, a union would write every value again."""
        return isinstance(other, ArraySerializer)

    __hash__ = Serializer.__hash__

    def dump_stream(self, iterator: Iterable[Any], stream: BinaryIO) -> None:
        for value in iterator:
            packed = Packed.of(value)
            if self.folder and packed.is_large:
                packed = Packed.of(packed.in_folder(self.folder))
            parts = [memoryview(packed.skeleton), *packed.buffers]
            for part in [memoryview(np.array([len(part) for part in parts], np.int64).tobytes()), *parts]:
                for start in range(0, len(part), _FRAME_BYTES):
                    frame = part[start : start + _FRAME_BYTES]
                    write_int(len(frame), stream)
                    stream.write(frame)

    def load_stream(self, stream: Any) -> Iterator[Any]:
        while True:
            try:
                length = read_int(stream)
            except EOFError:
                return
            if length == SpecialLengths.END_OF_DATA_SECTION:
                return
            yield _read_value(stream, np.frombuffer(stream.read(length), np.int64))


def _read_value(stream: Any, sizes: Iterable[int]) -> Any:
    parts = [np.empty(size, np.uint8) for size in sizes]
    for part in parts:
        for start in range(0, len(part), _FRAME_BYTES):
            if read_int(stream) != stream.readinto(part[start : start + _FRAME_BYTES]):
                raise OSError("the stream from Spark ended inside an array")
    return pickle.loads(parts[0].data, buffers=parts[1:])
