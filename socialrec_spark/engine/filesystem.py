"""Paths on any Hadoop file system, used from the driver."""

import re
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, cast

import pyarrow as pa
import pyarrow.parquet as pq
from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

from socialrec_spark.errors import InputError

# These show a file only once it is closed, and their rename is a copy.
OBJECT_STORES = {"s3", "s3a", "s3n", "gs", "oss", "obs", "cos", "cosn"}


class Location:
    """A file or folder that may not exist yet. A path without a scheme is on the default file system."""

    def __init__(self, spark: SparkSession, uri: str | Path) -> None:
        if not str(uri):
            raise InputError("a path is empty")
        self.spark = spark
        self._jvm = cast(Any, spark._jvm)
        self._hadoop: Any = self._jvm.org.apache.hadoop
        self._conf = spark._jsparkSession.sessionState().newHadoopConf()
        try:
            path = self._hadoop.fs.Path(str(uri))
            self._fs = path.getFileSystem(self._conf)
        except Exception as error:  # py4j and pyspark wrap Java's exceptions in unrelated types
            raise InputError(f"cannot open {uri}: {java_message(error)}") from error
        self._scheme = self._fs.getUri().getScheme()
        if self._scheme == "file":
            # A file and its .crc twin cannot be replaced in one step.
            self._fs = self._hadoop.fs.FileSystem.getLocal(self._conf).getRawFileSystem()
        self._path = self._fs.makeQualified(path)
        self._uri: str = self._path.toString()

    def _at(self, path: Any) -> "Location":
        other = object.__new__(Location)
        other.__dict__.update(self.__dict__, _path=path, _uri=path.toString())
        return other

    def __truediv__(self, child: str) -> "Location":
        return self._at(self._hadoop.fs.Path(f"{self._uri.rstrip('/')}/{child}"))

    def __str__(self) -> str:
        return self._uri

    def __repr__(self) -> str:
        return f"Location({self._uri!r})"

    @property
    def name(self) -> str:
        return self._uri.rpartition("/")[2]

    @property
    def pattern(self) -> str:
        """The URI for Spark's readers, which would take a `[` or `*` in a name for a glob."""
        return re.sub(r"([\\*?\[\]{}])", r"\\\1", self._uri)

    def exists(self) -> bool:
        return self._fs.exists(self._path)

    def is_folder(self) -> bool:
        return self._fs.isDirectory(self._path)

    def children(self) -> list["Location"]:
        """What a folder holds, by name, without checksum files. Empty if this is no folder."""
        found = (self._at(status.getPath()) for status in self._statuses())
        return sorted((child for child in found if not child.name.endswith(".crc")), key=str)

    def matches(self) -> list["Location"]:
        """What this path matches as a glob."""
        return [self._at(status.getPath()) for status in self._fs.globStatus(self._path) or ()]

    def size(self) -> int:
        return self._fs.getFileStatus(self._path).getLen()

    def file_sizes(self) -> dict[str, int]:
        """Bytes of every file below a folder, by relative path."""
        return {name: status.getLen() for name, status in self._files_below()}

    def modified(self) -> float | None:
        """Epoch seconds, by the store's clock, of the last write to this file or below this folder."""
        if times := [status.getModificationTime() for _, status in self._files_below()]:
            return max(times) / 1000
        own = self._unless_gone(self._fs.getFileStatus)
        return None if own is None else own.getModificationTime() / 1000

    def _unless_gone(self, ask: Callable[[Any], Any]) -> Any:
        """Hadoop's answer about this path, or None: another job, or the store, may have just removed it."""
        try:
            return ask(self._path)
        except Py4JJavaError as error:
            was_missing = error.java_exception.getClass().getName() == "java.io.FileNotFoundException"
            if was_missing or not self.exists():  # a local folder that goes in mid-listing fails otherwise
                return None
            raise

    def _statuses(self) -> list[Any]:
        return list(self._unless_gone(self._fs.listStatus) or ()) if self.is_folder() else []

    def _files_below(self) -> Iterator[tuple[str, Any]]:
        for status in self._statuses():
            child = self._at(status.getPath())
            if status.isDirectory():
                yield from ((f"{child.name}/{name}", below) for name, below in child._files_below())
            elif not child.name.endswith(".crc"):
                yield child.name, status

    def read_text(self) -> str:
        with closing(self._fs.open(self._path)) as stream:
            return bytes(self._jvm.org.apache.commons.io.IOUtils.toByteArray(stream)).decode()

    def read_start(self, count: int) -> bytes:
        """Up to `count` bytes, decompressed if the name ends as a compressed file's does."""
        codec = self._hadoop.io.compress.CompressionCodecFactory(self._conf).getCodec(self._path)
        io = self._jvm.org.apache.commons.io
        with (
            closing(self._fs.open(self._path)) as raw,
            closing(codec.createInputStream(raw) if codec else raw) as stream,
        ):
            return bytes(io.IOUtils.toByteArray(io.input.BoundedInputStream(stream, count)))

    def write_text(self, text: str) -> None:
        with closing(self._fs.create(self._path, True)) as stream:
            stream.write(bytearray(text.encode()))

    def replace_text(self, text: str) -> None:
        """Write so that a reader, or a kill, finds the whole old text or the whole new one."""
        if self._scheme in OBJECT_STORES:
            self.write_text(text)
            return
        draft = self._at(self._path.getParent()) / f".{self.name}.{uuid.uuid4().hex}"
        draft.write_text(text)
        if self._scheme != "file":
            # HDFS overwrites in one step only through FileContext.
            choice = getattr(self._hadoop.fs, "Options$Rename")
            overwrite = self.spark.sparkContext._gateway.new_array(choice, 1)  # type: ignore[union-attr]
            overwrite[0] = choice.OVERWRITE
            context = self._hadoop.fs.FileContext.getFileContext(self._path.toUri(), self._conf)
            context.rename(draft._path, self._path, overwrite)
        elif not self._fs.rename(draft._path, self._path):
            raise OSError(f"could not replace {self}")

    def read_table(self) -> pa.Table:
        """One Parquet file, into the driver's memory."""
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "table.parquet")
            self._fs.copyToLocalFile(False, self._path, self._hadoop.fs.Path(f"file:{copy}"), True)
            with pq.ParquetFile(copy, page_checksum_verification=True) as file:
                return file.read()

    def write_table(self, table: pa.Table) -> None:
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "table.parquet")
            # These are mostly fitted numbers, on which dictionaries only spend time.
            pq.write_table(table, copy, write_page_checksum=True, use_dictionary=False)
            self._fs.copyFromLocalFile(False, True, self._hadoop.fs.Path(f"file:{copy}"), self._path)

    def delete(self) -> None:
        """Remove a file, or a folder with all that it holds. It need not exist."""
        if not self._fs.delete(self._path, True) and self.exists():
            raise OSError(f"could not delete {self}")


def java_message(error: Exception) -> str:
    """The first line of the innermost cause of an exception that came from the JVM."""
    causes = re.findall(r"^(?:Caused by)?: (.+)", str(error), re.MULTILINE)
    return causes[-1] if causes else str(error).partition("\n")[0]
