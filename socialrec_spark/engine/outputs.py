"""Result tables, written as plain folders that pandas and Spark read as they are."""

import json
import uuid
from typing import Any

from pyspark.sql import Column, DataFrame, Observation, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, MapType, StringType, StructType

from socialrec_spark.engine.filesystem import Location
from socialrec_spark.engine.versions import Versions
from socialrec_spark.errors import ConflictError, InputError

FORMATS = ("parquet", "csv")
MANIFEST, SUCCESS = "_manifest.json", "_SUCCESS"
UNFINISHED = "_UNFINISHED"  # tells what a killed run left from someone else's files
UNWRITTEN_COLD = "_coldStart"  # a flag that the manifest counts and the table leaves out
_WRITTEN_BY_US = ("part-", "_temporary", "__magic", ".", MANIFEST, UNFINISHED)
_FORMULA = r"^(?![+-]?[0-9.]+$)[=+\-@\t\r]"  # text that a spreadsheet would evaluate


def check_output(spark: SparkSession, out: str, versioned: bool = False) -> None:
    """Refuse, before any work, an output path that cannot be used."""
    folder = Location(spark, out)
    if versioned:
        Versions(folder).check_writable()
        return
    if folder.exists() and not folder.is_folder():
        raise InputError(f"{out} is a file; name a new or empty folder")
    names = [child.name for child in folder.children()]
    if is_unfinished(folder):
        names = [name for name in names if not name.startswith(_WRITTEN_BY_US)]
    if names:
        raise InputError(
            f"{out} already holds files, such as {names[0]}; name a new or empty folder "
            "(with --versioned, one folder takes the output of every run)"
        )


def is_unfinished(folder: Location) -> bool:
    return (folder / UNFINISHED).exists() and not (folder / SUCCESS).exists()


def write_output(
    frame: DataFrame,
    out: str,
    format: str = "parquet",
    versioned: bool = False,
    manifest: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """Write a table and return its manifest: the caller's keys, `path`, `format` and the counts."""
    if format not in FORMATS:
        raise InputError(f"the output format must be one of {', '.join(FORMATS)}, not {format!r}")
    check_output(frame.sparkSession, out, versioned)
    root = Location(frame.sparkSession, out)
    if not versioned:
        return _write_folder(frame, root, format, manifest or {})
    versions = Versions(root)
    version = versions.create()
    try:
        written = _write_folder(frame, version, format, manifest or {})
        versions.publish(version)
    except Exception:
        versions.discard(version)
        raise
    return written


def _write_folder(
    frame: DataFrame, folder: Location, format: str, manifest: dict[str, Any]
) -> dict[str, Any]:
    marker, run = folder / UNFINISHED, uuid.uuid4().hex
    marker.write_text(run)
    for leftover in folder.children():
        if leftover.name.startswith(("part-", "_temporary", MANIFEST)):
            leftover.delete()
    counts = _write_rows(frame, folder, format)
    if not marker.exists() or marker.read_text() != run:
        raise ConflictError(f"another job wrote to {folder} at the same time; use --versioned")
    written = {**manifest, "path": str(folder), "format": format, **counts}
    (folder / MANIFEST).write_text(json.dumps(written, indent=2, default=str) + "\n")
    (folder / SUCCESS).write_text("")
    marker.delete()
    return written


def _write_rows(frame: DataFrame, folder: Location, format: str) -> dict[str, Any]:
    """Counts the rows as they pass, so that the frame is computed once."""
    measures = [F.count(F.lit(1)).alias("rows")]
    for cold in {"coldStart", UNWRITTEN_COLD}.intersection(frame.columns):
        measures.append(F.count_if(F.col(cold) != "none").alias("coldRows"))
    if format == "csv":
        frame = _flattened(frame)
        measures.append(F.count_if(_holds_formula(frame)).alias("formulaRows"))
    observation = Observation()
    writer = frame.observe(observation, *measures).drop(UNWRITTEN_COLD).write.format(format).mode("append")
    if format == "csv":
        # Quotes keep spaces, line breaks and a leading '#' as part of the value.
        writer.options(
            header=True,
            quoteAll=True,
            escape='"',
            lineSep="\n",
            ignoreLeadingWhiteSpace=False,
            ignoreTrailingWhiteSpace=False,
        )
    writer.option("mapreduce.fileoutputcommitter.marksuccessfuljobs", "false").save(str(folder))
    counts = dict(observation.get)
    if "coldRows" in counts:
        counts["coldShare"] = counts["coldRows"] / max(counts["rows"], 1)
    return counts


def column_named(name: str) -> Column:
    """A column whose name may hold dots or backticks."""
    return F.col("`" + name.replace("`", "``") + "`")


def _flattened(frame: DataFrame) -> DataFrame:
    nested = [f.name for f in frame.schema if isinstance(f.dataType, ArrayType | MapType | StructType)]
    return frame.withColumns({name: F.to_json(column_named(name)) for name in nested})


def _holds_formula(frame: DataFrame) -> Column:
    found = F.lit(False)
    for field in frame.schema:
        if isinstance(field.dataType, StringType):
            found |= column_named(field.name).rlike(_FORMULA)
    return found
