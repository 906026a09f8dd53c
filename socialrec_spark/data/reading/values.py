"""Each role's column in its canonical type, as SQL, with the faults that its values can have."""

from pyspark.sql import types as T

from socialrec_spark.data.reading.columns import ID_ROLES, SKIP, Kind
from socialrec_spark.data.reading.rows import Fault, Rows, literal
from socialrec_spark.errors import InputError

_REPLACEMENT = literal("\ufffd")  # what Java decodes a bad byte to
_DECIMAL_COMMA = literal(r"^[+-]?(0,\d+|\d+,(\d{1,2}|\d{4,}))$")  # 1,234 may mean either, so it is refused
_HAS_ZONE = literal(r":\d\d(\.\d+)? ?([+-]\d\d(:?\d\d)?|[A-Z]+)$")
_NO_SECONDS = literal(r"^([^:]+:\d\d)(?!:)")
_LARGEST = "3.4e38"  # models work in float32; NaN compares above every number


def convert(source: str, rows: Rows, kind: Kind) -> tuple[dict[str, str], list[Fault]]:
    """SQL for each column of the result, by name, and the faults to look for."""
    types = {field.name: field.dataType for field in rows.frame.schema}
    values: dict[str, str] = {}
    faults: list[Fault] = []
    for role in (role for role in kind.headers if role in rows.roles and role != "vector"):
        column = f"c{rows.roles[role]}"
        convert_role = _id if role in ID_ROLES else _time if role == "time" else _number
        converted = convert_role(role, column, types[column])
        if converted is None:
            name = rows.names[rows.roles[role]]
            raise InputError(f"{source}: column {name!r} holds {types[column].simpleString()}, not {role}s")
        values[role], fault = converted
        faults.append(fault)
    others = [at for at, name in enumerate(rows.names) if at not in rows.roles.values() and name != SKIP]
    if "vector" in kind.headers:
        values["vector"] = _vector(source, rows, others, types)
        faults.append(_vector_fault(values["vector"]))
    for at in others if kind.keeps_others else ():
        name = rows.names[at] or f"_c{at}"
        if name.lower() in map(str.lower, values):
            raise InputError(f"{source} would have two columns named {name!r}; rename one")
        values[name] = f"c{at}"
    if rows.may_not_decode:
        kept = [sql for name, sql in values.items() if name in ID_ROLES or name not in kind.headers]
        undecodable = f"concat_ws('', {', '.join(kept)}) RLIKE {_REPLACEMENT}"
        advice = "have bytes that do not decode; name the file's encoding with --encoding"
        faults.insert(0, Fault(undecodable, advice, skippable=False))
    return values, faults


def _id(role: str, column: str, held: T.DataType) -> tuple[str, Fault] | None:
    missing = f"have no {role} id"
    if isinstance(held, T.StringType | T.VarcharType | T.CharType):
        return column, Fault(f"{column} IS NULL OR {column} = ''", missing)
    if isinstance(held, T.IntegralType) or (isinstance(held, T.DecimalType) and held.scale == 0):
        return column, Fault(f"{column} IS NULL", missing)
    if isinstance(held, T.DoubleType):  # pandas turns integers into these when one is missing
        inexact = f"{column} IS NULL OR abs({column}) >= {2**53} OR {column} != rint({column})"
        return f"try_cast({column} AS BIGINT)", Fault(inexact, f"{missing}, or one that is no exact integer")
    return None


def _number(role: str, column: str, held: T.DataType) -> tuple[str, Fault] | None:
    if isinstance(held, T.StringType):
        has_comma = f"contains({column}, ',') AND {column} RLIKE {_DECIMAL_COMMA}"
        column = f"IF({has_comma}, replace({column}, ',', '.'), {column})"
    elif not isinstance(held, T.NumericType | T.BooleanType):
        return None
    value = f"try_cast({column} AS DOUBLE)"
    return value, Fault(_not_finite(value), f"have a {role} that is missing or not a finite number")


def _not_finite(value: str) -> str:
    return f"coalesce(abs({value}) > {_LARGEST}, true)"


def _time(role: str, column: str, held: T.DataType) -> tuple[str, Fault] | None:
    if isinstance(held, T.TimestampType):
        value = f"CAST({column} AS DOUBLE)"
    elif isinstance(held, T.NumericType):
        value = _epoch_seconds(f"CAST({column} AS DOUBLE)")
    elif isinstance(held, T.StringType | T.DateType | T.TimestampNTZType):
        text = f"CAST({column} AS STRING)"
        number = _epoch_seconds(f"try_cast({text} AS DOUBLE)")
        value = f"IF(substring({text}, 5, 1) IN ('-', '/'), {_date_seconds(text)}, {number})"
    else:
        return None
    advice = "--time-col - ignores the column"
    return value, Fault(
        _not_finite(value), f"have a {role} that is no epoch time or year-first date ({advice})"
    )


def _epoch_seconds(number: str) -> str:
    """1e11 is the year 5138 in seconds and 1973 in milliseconds, so the size tells the unit."""
    return f"{number} / pow(1000, least(3, greatest(0, floor((log10(abs({number})) - 8) / 3))))"


def _date_seconds(text: str) -> str:
    """A date without a zone is in UTC, so that no result depends on where the job runs."""
    dashed = f"replace({text}, '/', '-')"
    with_seconds = f"regexp_replace({dashed}, {_NO_SECONDS}, '$1:00')"
    timed = f"IF(contains({text}, ':'), {with_seconds}, {dashed} || ' 00:00:00')"
    return f"CAST(try_cast({timed} || IF({text} RLIKE {_HAS_ZONE}, '', 'Z') AS TIMESTAMP) AS DOUBLE)"


def _vector(source: str, rows: Rows, others: list[int], types: dict[str, T.DataType]) -> str:
    """From an array, from its JSON text, or from one column per dimension."""
    if "vector" not in rows.roles:
        if not others:
            raise InputError(f"{source} has no vector column")
        return "array(" + ", ".join(f"try_cast(c{at} AS FLOAT)" for at in others) + ")"
    column = f"c{rows.roles['vector']}"
    if isinstance(types[column], T.StringType):
        return f"from_json({column}, 'array<float>')"
    if not isinstance(types[column], T.ArrayType):
        raise InputError(f"{source}: the vector column holds {types[column].simpleString()}, not arrays")
    return f"try_cast({column} AS ARRAY<FLOAT>)"


def _vector_fault(vector: str) -> Fault:
    return Fault(
        f"{vector} IS NULL OR size({vector}) = 0 OR exists({vector}, x -> {_not_finite('x')})",
        "have a vector that is missing or not all finite numbers",
    )
