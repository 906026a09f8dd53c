"""Delimited text, parsed in the JVM.

Without quotes a row is a line, so files split across tasks and a plain `split` does. With quotes a
row may span lines, which takes Spark's CSV parser and one task a file.
"""

import re

from pyspark.sql import DataFrame, SparkSession

from socialrec_spark.data.reading.encoding import java_encoding
from socialrec_spark.data.reading.layout import SPACES, Layout
from socialrec_spark.data.reading.rows import Fault, Rows, literal
from socialrec_spark.data.reading.sources import Files

BOM = "\ufeff"
_UNIT = literal("\x1f")
# Quotes first seen past the file's start: the caller reads it again, as quoted.
LATE_QUOTES = Fault("has_quotes", "have quotes", skippable=False)


def read_lines(spark: SparkSession, files: Files, encoding: str) -> DataFrame:
    """One column, `content`."""
    reader = spark.read.option("recursiveFileLookup", True)
    if encoding == "utf-8":
        return reader.text(files.patterns).toDF("content")
    lines = reader.csv(
        files.patterns,
        "content string",
        sep="\x1e\x1f\x1e",
        quote="",
        encoding=java_encoding(spark, encoding),
        multiLine=encoding.startswith("utf"),  # in UTF-16 a line does not end at the byte 10
    )
    return lines.selectExpr(f"trim(LEADING {literal(BOM)} FROM content) AS content")


def read_delimited(spark: SparkSession, files: Files, encoding: str, layout: Layout) -> Rows:
    # With one column, only its position tells a header from an id, and only the CSV parser knows that.
    header_by_position = layout.width == 1 and layout.header is not None
    if layout.quoted or header_by_position:
        frame, faults = _parse_quoted(spark, files, encoding, layout, header_by_position)
    else:
        frame, faults = _split_lines(read_lines(spark, files, encoding), layout)
    fields = [f"c{at}" for at in range(layout.width)]
    not_data = [" AND ".join(f"{name} IS NULL" for name in fields)]
    not_data += [_equals(row, layout) for row in layout.above]
    if layout.header is not None and not header_by_position:
        not_data.append(_equals(layout.header, layout))
        names = ", ".join(literal(name) for name in layout.header)
        reordered = " AND ".join(f"c{at} IN ({names})" for at in layout.roles.values())
        if len(layout.roles) > 1:
            faults.append(Fault(reordered, "are headers unlike that of the first file", skippable=False))
    extra = [f"{name} IS NOT NULL" for name in fields[len(layout.names) :]]
    faults.append(Fault(" OR ".join(["ragged", *extra]), f"do not have {len(layout.names)} fields"))
    frame = frame.where("NOT (" + " OR ".join(f"({condition})" for condition in not_data) + ")")
    return Rows(frame, layout.names, layout.roles, faults, may_not_decode=not files.is_output)


def _equals(row: list[str], layout: Layout) -> str:
    padded = [*row, *[""] * layout.width][: layout.width]
    return " AND ".join(
        f"trim(c{at}) <=> {literal(field)}" if field else f"c{at} IS NULL" for at, field in enumerate(padded)
    )


def _split_lines(lines: DataFrame, layout: Layout) -> tuple[DataFrame, list[Fault]]:
    # Java splits at one plain character without compiling a pattern for every line.
    if layout.separator == SPACES:
        split = f"array_remove(split(replace(content, {literal(chr(9))}, ' '), ' '), '')"
    elif layout.separator == "::":
        split = f"split(replace(content, '::', {_UNIT}), {_UNIT})"
    else:
        split = f"split(content, {literal(layout.separator.replace('|', re.escape('|')))})"
    if layout.separator in (SPACES, "\t"):
        lines = lines.where("NOT startswith(content, '# ')")
    # Spark pushes no filter below `explode`, so each line is split once and not once per mention.
    parted = lines.selectExpr("content", f"explode(array({split})) AS parts")
    opening_quote = literal(rf'(^|{re.escape(layout.separator)})\s*"')
    width = layout.width
    surplus = f"trim(concat_ws('', slice(parts, {width + 1}, size(parts))))"
    frame = parted.selectExpr(
        "content",
        *(f"nullif(trim(get(parts, {at})), '') AS c{at}" for at in range(width)),
        f"size(parts) > {width} AND {surplus} != '' AS ragged",
        f"contains(content, '\"') AND content RLIKE {opening_quote} AS has_quotes",
    )
    return frame, [LATE_QUOTES]


def _parse_quoted(
    spark: SparkSession, files: Files, encoding: str, layout: Layout, skip_first: bool
) -> tuple[DataFrame, list[Fault]]:
    fields = [f"c{at}" for at in range(layout.width)]
    parsed = spark.read.csv(
        files.patterns,
        ", ".join(f"{name} string" for name in [*fields, "unparsed"]),
        sep=layout.separator,
        escape='"',
        header=skip_first,
        multiLine=True,
        encoding=java_encoding(spark, encoding),
        ignoreLeadingWhiteSpace=True,
        ignoreTrailingWhiteSpace=True,
        columnNameOfCorruptRecord="unparsed",
        unescapedQuoteHandling="RAISE_ERROR",  # the other choices can swallow rows in silence
        recursiveFileLookup=True,
    )
    # The parser takes a byte-order mark, and the quotes behind it, for part of the first field.
    unmarked = f"regexp_replace(c0, {literal(f'(?s)^{BOM}(?:{chr(34)}(.*){chr(34)}$)?')}, '$1')"
    has_mark = files.start.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"))
    frame = parsed.selectExpr(
        f"concat_ws({literal(layout.separator)}, {', '.join(fields)}) AS content",
        f"nullif({unmarked}, '') AS c0" if has_mark else "c0",
        *fields[1:],
        "unparsed IS NOT NULL AS ragged",
    )
    return frame, [] if files.is_output else [_unclosed_quote(layout)]


def _unclosed_quote(layout: Layout) -> Fault:
    """The parser makes one field of the rest of the file: the row is short, or that field ends in a row."""
    last_row = rf"(?>[^\n]*?{re.escape(layout.separator)}(?=\S)){{{layout.width - 1}}}[^\n]*"
    ends_in_row = literal(rf"\n{last_row}\n{'?' if layout.width > 2 else ''}\z")
    condition = (
        f"contains(content, {literal(chr(10))}) AND (ragged OR c{layout.width - 1} RLIKE {ends_in_row})"
    )
    return Fault(condition, "open a quote that never closes", skippable=False)
