"""Columns of a user's DataFrame, checked and brought to the types that the rest of the code takes."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from socialrec_spark.core.ids import as_text
from socialrec_spark.engine.outputs import column_named
from socialrec_spark.errors import InputError

_INTEGER_BITS = {"tinyint": 8, "smallint": 16, "int": 32, "bigint": 64}


def field_of(frame: DataFrame, name: str, source: str) -> T.StructField:
    """As in Spark, letter case does not matter."""
    found = [field for field in frame.schema if field.name == name]
    found = found or [field for field in frame.schema if field.name.lower() == name.lower()]
    if len(found) != 1:
        problem = "more than one column" if found else "no column"
        raise InputError(f"{source}: {problem} named {name!r} among {', '.join(frame.columns)}")
    return found[0]


def optional_name(frame: DataFrame, given: str | None, usual: str) -> str | None:
    return given or (usual if usual in (name.lower() for name in frame.columns) else None)


def id_field(frame: DataFrame, name: str, source: str) -> T.StructField:
    field = field_of(frame, name, source)
    is_whole = isinstance(field.dataType, T.DecimalType) and field.dataType.scale == 0
    if not (is_whole or isinstance(field.dataType, T.IntegralType | T.StringType)):
        raise InputError(
            f"{source}: ids must be strings or integers, but column {field.name!r} is "
            f"{field.dataType.simpleString()}; cast it"
        )
    return field


def id_column(frame: DataFrame, name: str, source: str) -> tuple[Column, str]:
    """The ids as 64-bit integers or text, and the SQL type that they came in."""
    field = id_field(frame, name, source)
    sql_type = "string" if isinstance(field.dataType, T.StringType) else field.dataType.simpleString()
    return column_named(field.name).cast("bigint" if sql_type in _INTEGER_BITS else "string"), sql_type


def number_column(frame: DataFrame, name: str, source: str) -> Column:
    field = field_of(frame, name, source)
    if not isinstance(field.dataType, T.NumericType | T.BooleanType):
        raise InputError(
            f"{source}: column {field.name!r} must hold numbers, but is {field.dataType.simpleString()}"
        )
    return column_named(field.name).cast("double")


def time_column(frame: DataFrame, name: str, source: str) -> Column:
    """Any number that grows with time; null where text is not a time."""
    field = field_of(frame, name, source)
    column = column_named(field.name)
    if isinstance(field.dataType, T.StringType):
        is_number = column.rlike(r"^\s*\d+(\.\d*)?\s*$")
        return F.when(is_number, column.cast("double")).otherwise(F.try_to_timestamp(column).cast("double"))
    if isinstance(field.dataType, T.DateType | T.TimestampType | T.TimestampNTZType):
        return column.cast("timestamp").cast("double")
    return number_column(frame, name, source)


def in_one_type(columns: Sequence[pa.Array], sql_type: str) -> tuple[list[pa.Array], str]:
    """Ids from several sources, all as `sql_type` if that can hold them exactly, or else as something wider."""
    if sql_type == "string":
        return [as_text(column) for column in columns], sql_type
    digits = 19 if sql_type in _INTEGER_BITS else int(sql_type[len("decimal(") :].partition(",")[0])
    pattern = rf"^(0|-?[1-9][0-9]{{0,{digits - 1}}})$"
    unchecked = (
        as_text(column) for column in columns if not (digits == 19 and pa.types.is_integer(column.type))
    )
    if any(pc.any(pc.invert(pc.match_substring_regex(text, pattern))).as_py() for text in unchecked):
        return in_one_type(columns, "string")
    if sql_type not in _INTEGER_BITS:
        return [as_text(column) for column in columns], sql_type
    try:
        integers = [column.cast(pa.int64()) for column in columns]
    except pa.ArrowInvalid:
        return in_one_type(columns, "string")
    bound = 2 ** (_INTEGER_BITS[sql_type] - 1)
    fits = all(
        -bound <= end < bound
        for column in integers
        if len(column)
        for end in pc.min_max(column).as_py().values()
    )
    return integers, sql_type if fits else "bigint"


def bad_rows(table: pa.Table, numbers: Sequence[str]) -> dict[str, tuple[int, str]]:
    """For each kind of fault, how many rows have it and one of them."""
    found = {}
    for name in table.column_names:
        if name in numbers:
            problem, is_bad = (
                f"a {name} that is missing or not a finite number",
                pc.invert(pc.is_finite(table[name])).fill_null(True),
            )
        else:
            problem, is_bad = f"a null {name} id", table[name].is_null()
        if pc.any(is_bad).as_py():
            rows = table.filter(is_bad)
            found[problem] = (len(rows), str(rows.slice(0, 1).to_pylist()[0]))
    return found


def refuse_bad_rows(source: str, faults: dict[str, tuple[int, str]]) -> None:
    for problem, (count, example) in faults.items():
        raise InputError(f"{source}: {count:,} row(s) have {problem}. For example: {example}")
