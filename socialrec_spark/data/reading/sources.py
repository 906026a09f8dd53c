"""From a path, glob or folder of versions to the files that it stands for."""

from dataclasses import dataclass

from pyspark.sql import SparkSession

from socialrec_spark.engine.filesystem import Location, java_message
from socialrec_spark.engine.outputs import MANIFEST, is_unfinished
from socialrec_spark.engine.versions import Versions
from socialrec_spark.errors import InputError

SAMPLE_BYTES = 128 * 1024
_HIDDEN = ("_", ".")  # Spark reads no file whose name starts so
_ARCHIVES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"BZh91AY", b"\xfd7zXZ")


class EmptyInputError(InputError):
    """A table without rows, which a caller may choose to accept."""

    def __init__(self, source: str) -> None:
        super().__init__(f"{source} is empty: it has 0 rows")


@dataclass(frozen=True)
class Files:
    source: str  # as the user gave it
    patterns: list[str]
    start: bytes  # of the first file
    format: str  # parquet, orc or text
    partitioned: bool  # in folders named column=value
    is_output: bool  # of this package


def find_files(spark: SparkSession, source: str) -> Files:
    given = Location(spark, source)
    roots = [given] if given.exists() else given.matches()
    if not roots:
        raise InputError(f"{source} does not exist")
    roots = [_readable(root) for root in roots if root.is_folder() or not root.name.startswith(_HIDDEN)]
    if not roots:
        raise InputError(f"Spark does not read files whose names start with _ or a dot; rename {source}")
    first, partitioned = _first_file(roots)
    if first is None:
        raise EmptyInputError(source)
    try:
        start = first.read_start(SAMPLE_BYTES)
    except Exception as error:  # py4j and pyspark wrap Java's exceptions in unrelated types
        raise InputError(f"cannot read {first}: {java_message(error)}") from error
    if start.startswith(_ARCHIVES):
        raise InputError(
            f"{first} is an archive or a workbook; unpack it or save it as CSV "
            "(compressed text is read if its name ends in .gz or .bz2)"
        )
    is_output = (roots[0] / MANIFEST).exists()
    return Files(source, [root.pattern for root in roots], start, _format(start), partitioned, is_output)


def _readable(root: Location) -> Location:
    if not root.is_folder():
        return root
    if Versions.holds_versions(root):
        return Versions(root).resolve()
    if is_unfinished(root):
        raise InputError(f"{root} is incomplete: the job that writes it is still running, or was killed")
    return root


def _first_file(roots: list[Location]) -> tuple[Location | None, bool]:
    """The first file that holds anything, and whether it lies in a partition folder."""
    for root in roots:
        if not root.is_folder():
            if root.size():
                return root, False
            continue
        first, partitioned = _first_file([c for c in root.children() if not c.name.startswith(_HIDDEN)])
        if first is not None:
            return first, partitioned or "=" in str(first).removeprefix(str(root)).rpartition("/")[0]
    return None, False


def _format(start: bytes) -> str:
    is_binary = any(byte < 9 for byte in start[:256])  # an id may begin with PAR1 or ORC too
    if is_binary and start.startswith(b"PAR1"):
        return "parquet"
    return "orc" if is_binary and start.startswith(b"ORC") else "text"
