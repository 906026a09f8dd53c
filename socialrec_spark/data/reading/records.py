"""Formats that name their own columns: JSON lines, Parquet, ORC and catalog tables."""

import json
import re
from contextlib import suppress

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StringType, StructField, StructType

from socialrec_spark.data.reading.columns import Kind, ReadOptions, roles_from_header
from socialrec_spark.data.reading.rows import Fault, Rows
from socialrec_spark.data.reading.sources import Files
from socialrec_spark.errors import InputError

_UNPARSED = "_unparsed"


def is_json(text: str) -> bool:
    """Also behind a comment or a code fence, which is then reported as a bad row."""
    return re.match(r'((//|#|```).*)?\s*(\[\s*)?\{\s*"', text) is not None


def json_rows(
    source: str, lines: DataFrame, text: str, kind: Kind, options: ReadOptions, notes: list[str]
) -> Rows:
    """Every value is read as text, so that no id is rounded."""
    keys: dict[str, None] = {}
    for line in text.replace("\r", "\n").split("\n"):
        with suppress(ValueError):  # Spark reports the line, with all others like it
            if line.lstrip().startswith("{"):
                keys.update(dict.fromkeys(json.loads(line)))
    if not keys or text.lstrip().startswith("["):
        raise InputError(f"{source} is not JSON lines, which has one whole object on each line")
    roles = roles_from_header(source, [*keys], kind, options, notes)
    schema = StructType([StructField(key, StringType()) for key in [*keys, _UNPARSED]])
    record = F.from_json("content", schema, {"columnNameOfCorruptRecord": _UNPARSED})
    frame = lines.where("trim(content) != ''").select("content", F.inline(F.array(record)))
    frame = frame.toDF("content", *(f"c{at}" for at in range(len(keys))), "unparsed")
    return Rows(frame, [*keys], roles, [Fault("unparsed IS NOT NULL", "are not JSON objects")])


def load_typed(spark: SparkSession, files: Files) -> DataFrame:
    if files.format == "parquet":
        # pandas writes times in nanoseconds, which Spark otherwise refuses.
        spark.conf.set("spark.sql.legacy.parquet.nanosAsLong", "true")
    return spark.read.load(files.patterns, files.format, recursiveFileLookup=not files.partitioned)


def typed_rows(source: str, table: DataFrame, kind: Kind, options: ReadOptions, notes: list[str]) -> Rows:
    roles = roles_from_header(source, table.columns, kind, options, notes)
    shown = ", ".join(
        f"'{role}=', coalesce(CAST(c{at} AS STRING), 'null'), ' '" for role, at in roles.items()
    )
    frame = table.toDF(*(f"c{at}" for at in range(len(table.columns))))
    return Rows(
        frame.selectExpr("*", f"trim(concat({shown})) AS content"), table.columns, roles, may_not_decode=False
    )
