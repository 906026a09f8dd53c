"""Tables from files as users bring them. The driver reads only a file's start; Spark reads the rest."""

import re
from dataclasses import dataclass, field, replace
from urllib.parse import unquote

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from socialrec_spark.data.reading.columns import KINDS, Kind, ReadOptions
from socialrec_spark.data.reading.delimited import LATE_QUOTES, read_delimited, read_lines
from socialrec_spark.data.reading.encoding import decode_start
from socialrec_spark.data.reading.layout import learn_layout
from socialrec_spark.data.reading.records import is_json, json_rows, load_typed, typed_rows
from socialrec_spark.data.reading.rows import Fault, Rows
from socialrec_spark.data.reading.sources import EmptyInputError, Files, find_files
from socialrec_spark.data.reading.values import convert
from socialrec_spark.engine.filesystem import java_message
from socialrec_spark.errors import InputError

__all__ = ["EmptyInputError", "ReadOptions", "Table", "check_roles", "read_table"]

CATALOG = "table:"
_NO_FAULT = -1
# Failures that are the file's doing; any other is the cluster's, and worth a retry.
_UNREADABLE = re.compile(
    "TABLE_OR_VIEW_NOT_FOUND|PARSE_SYNTAX_ERROR|INVALID_IDENTIFIER|COLUMN_ALREADY_EXISTS|CANNOT_READ_FILE_FOOTER"
    "|not a Parquet file|Could not read footer|Malformed ORC|FileFormatException|ParquetDecodingException"
    "|SchemaColumnConvertNotSupported|TextParsingException|EOFException: Unexpected end of input"
    "|ZipException|not a gzip file|CONFLICTING_DIRECTORY_STRUCTURES|Conflicting directory structures"
)


@dataclass(frozen=True)
class Table:
    frame: DataFrame  # checked, but not cached
    source: str
    notes: list[str] = field(default_factory=list)  # what was assumed, for the user to see
    skipped_rows: int = 0
    rows: int = 0
    guessed_from: str | None = None  # the first row, if the roles come from the usual order alone


class _LateQuotes(Exception):
    pass


def read_table(spark: SparkSession, path: str, kind: str, options: ReadOptions | None = None) -> Table:
    """Read a table of one of the `KINDS`, and check every row of it in one pass."""
    source, wanted, options = str(path), KINDS[kind], options or ReadOptions()
    notes: list[str] = []
    try:
        if source.startswith(CATALOG):
            frame = spark.table(source.removeprefix(CATALOG))
        else:
            files = find_files(spark, source)
            if files.format == "text":
                return _read_text(spark, files, wanted, options)
            frame = load_typed(spark, files)
        return _checked(source, typed_rows(source, frame, wanted, options, notes), wanted, options, notes)
    except (Py4JJavaError, PySparkException) as error:
        if not _UNREADABLE.search(str(error)):
            raise
        raise InputError(f"cannot read {source}: {_explain(error)}") from error


def check_roles(ratings: Table, trust: Table) -> None:
    """Refuse a headerless ratings file whose items match the graph's users far better than its users do."""
    if ratings.guessed_from is None:
        return
    as_user, as_item, in_graph = 1, 2, 4

    def ids(frame: DataFrame, **marks: int) -> DataFrame:
        pairs = ", ".join(f"CAST({column} AS STRING), {mark}" for column, mark in marks.items())
        return frame.selectExpr(f"stack(2, {pairs}) AS (id, mark)")

    marked = ids(ratings.frame, user=as_user, item=as_item).union(
        ids(trust.frame, src=in_graph, dst=in_graph)
    )
    sizes = marked.groupBy("id").agg(F.bit_or("mark").alias("marks")).groupBy("marks").count().collect()

    def overlap(role: int) -> float:
        """Jaccard's, since small integers are in every column by chance."""
        both = role | in_graph
        return sum(n for marks, n in sizes if marks & both == both) / sum(
            n for marks, n in sizes if marks & both
        )

    if overlap(as_item) > 2 * overlap(as_user):
        raise InputError(
            f"{ratings.source} has no header, and its second column matches the users of {trust.source} far "
            f"better than its first ({overlap(as_item):.0%} against {overlap(as_user):.0%}); "
            f"its first row is {ratings.guessed_from}. "
            "Say what each column is with --columns, such as item,user,rating"
        )


def _read_text(spark: SparkSession, files: Files, kind: Kind, options: ReadOptions) -> Table:
    source = files.source
    notes: list[str] = []
    text, encoding = decode_start(files, options.encoding, notes)
    if is_json(text):
        rows = json_rows(source, read_lines(spark, files, encoding), text, kind, options, notes)
        return _checked(source, rows, kind, options, notes)
    layout = learn_layout(source, text, kind, options, notes)
    try:
        table = _checked(source, read_delimited(spark, files, encoding, layout), kind, options, notes)
    except _LateQuotes:
        rows = read_delimited(spark, files, encoding, replace(layout, quoted=True))
        table = _checked(source, rows, kind, options, notes)
    return replace(table, guessed_from=layout.first_row if layout.guessed else None)


def _checked(source: str, rows: Rows, kind: Kind, options: ReadOptions, notes: list[str]) -> Table:
    values, value_faults = convert(source, rows, kind)
    faults = sorted(rows.faults + value_faults, key=lambda fault: fault.skippable)
    cases = " ".join(f"WHEN {fault.condition} THEN {number}" for number, fault in enumerate(faults))
    marked = rows.frame.withColumn("fault", F.expr(f"CASE {cases} ELSE {_NO_FAULT} END"))
    counts = {row["fault"]: row["count"] for row in marked.groupBy("fault").count().collect()}
    good = counts.pop(_NO_FAULT, 0)
    for number, count in sorted(counts.items()):
        if faults[number] is LATE_QUOTES:
            raise _LateQuotes
        report = _report(source, marked.where(f"fault = {number}"), count, faults[number])
        if not (faults[number].skippable and good):
            raise InputError(report)
        if not options.skip_bad_rows:
            raise InputError(f"{report}. Correct them, or leave them out with --skip-bad-rows")
        notes.append(f"{report}; skipped")
    if not good:
        raise EmptyInputError(source)
    kept = marked.where(f"fault = {_NO_FAULT}") if counts else rows.frame
    frame = kept.selectExpr(*values.values()).toDF(*values)
    if "vector" in kind.headers:
        _check_one_length(source, frame)
    return Table(frame, source, notes, sum(counts.values()), good)


def _report(source: str, faulty: DataFrame, count: int, fault: Fault) -> str:
    example = F.substring("content", 1, 200).cast("binary")  # it may not be valid text
    content, file = faulty.select(example, F.input_file_name()).head(1)[0]
    name = unquote(file).rpartition("/")[2]
    where = "" if source.endswith(name) else f" in {unquote(file)}"
    shown = bytes(content).decode(errors="replace")
    return f"{source}: {count:,} row(s) {fault.description}. For example{where}: {shown!r}"


def _check_one_length(source: str, embeddings: DataFrame) -> None:
    lengths = sorted(length for (length,) in embeddings.select(F.size("vector")).distinct().collect())
    if len(lengths) > 1:
        raise InputError(f"{source} has vectors of different lengths, such as {lengths[0]} and {lengths[-1]}")


def _explain(error: Exception) -> str:
    if "Unescaped quote" not in str(error):
        return java_message(error)
    line = re.search(r"error was thrown: line=(\d+)", str(error))
    where = f" on line {int(line[1]) + 1}" if line else ""
    return f'a quoted field{where} holds a lone quote; inside quotes, write " as ""'
