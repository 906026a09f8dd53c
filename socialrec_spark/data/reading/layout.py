"""The separator, header and column roles of delimited text, learnt from the file's start."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice

from socialrec_spark.data.reading.columns import (
    KINDS,
    SKIP,
    Kind,
    ReadOptions,
    find_roles,
    given_columns,
    roles_from_header,
)
from socialrec_spark.data.reading.sources import EmptyInputError
from socialrec_spark.errors import InputError

SPACES = " "  # stands for any run of spaces and tabs
SEPARATORS = ("::", "\t", ";", ",", "|", SPACES)  # of two that fit equally, the earlier wins
_SAMPLE_ROWS, _TITLE_ROWS = 500, 30
_TIMESTAMP_AT_LEAST = 1e7
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|\.\d+)([eE][+-]?\d+)?")
_NO_DATA = re.compile(r"[#%]+(\s|$)|sep=.$|```")
_UNIT = "\x1f"  # Python's csv module takes only one character as a separator

Row = list[str]


@dataclass(frozen=True)
class Layout:
    separator: str
    quoted: bool
    width: int  # fields in a row, counting empty ones at the end
    names: list[str]
    roles: dict[str, int]
    above: list[Row]  # comments and titles
    header: Row | None = None
    guessed: bool = False  # the roles come from the usual order alone
    first_row: str = ""


def learn_layout(source: str, text: str, kind: Kind, options: ReadOptions, notes: list[str]) -> Layout:
    candidates = {separator: _rows(text, separator) for separator in SEPARATORS}
    if not all(candidates.values()):
        raise EmptyInputError(source)
    for separator, rows in candidates.items():
        at = _header_position(rows, kind, options)
        if at is not None:
            return _with_header(source, text, separator, rows[:at], rows[at:], kind, options, notes)
    separator = max(SEPARATORS, key=lambda each: _fit(candidates[each], kind))
    if not _fit(candidates[separator], kind)[0]:
        separator = ","
    return _without_header(source, text, separator, candidates[separator], kind, options, notes)


def _rows(text: str, separator: str) -> list[Row]:
    """The first rows that are not blank."""
    if separator == SPACES:
        text = re.sub(r"[ \t]+(?=[\r\n]|$)", "", text.replace("\t", " "))
    delimiter = _UNIT if separator == "::" else separator
    reader = csv.reader(
        io.StringIO(text.replace(separator, delimiter), newline=None),
        delimiter=delimiter,
        skipinitialspace=True,
    )
    rows = ([field.replace(_UNIT, separator).strip(" ") for field in row] for row in reader)
    return list(islice((row for row in rows if "".join(row).strip()), _SAMPLE_ROWS))


def _filled(row: Row) -> Row:
    """Without the empty fields at its end."""
    return row[: max(at for at, field in enumerate(row) if field) + 1]


def _usual(widths: list[int]) -> int:
    """The commonest width; of two as common, the greater."""
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width))


def _fit(rows: list[Row], kind: Kind) -> tuple[bool, bool, float]:
    """How well a separator explains the rows: it splits them, into enough fields, and evenly."""
    widths = [len(row) for row in rows if not _NO_DATA.match(" ".join(row))] or [1]
    width = _usual(widths)
    return width > 1, width >= kind.required, round(widths.count(width) / len(widths), 1)


def _is_number(field: str) -> bool:
    return _NUMBER.fullmatch(field) is not None


def _uncommented(row: Row) -> Row:
    return row[1:] if row[0] in ("#", "%") else row


def _header_position(rows: list[Row], kind: Kind, options: ReadOptions) -> int | None:
    """The first row that names every required role."""
    for at, row in enumerate(rows[:_TITLE_ROWS]):
        roles = find_roles(row, kind, options)
        if not all(role in roles and not _is_number(row[roles[role][0]]) for role in kind.required_roles):
            continue
        below = _usual([len(each) for each in rows[at + 1 :]] or [len(row)])
        is_prose = _NO_DATA.match(" ".join(row)) and len(_uncommented(row)) != below
        could_be_id = len(roles) == 1 and at > 0 and len(row) in (1, len(rows[0]))
        if not (is_prose or could_be_id):
            return at
    return None


def _is_quoted(text: str, separator: str) -> bool:
    return re.search(rf'(^|[\r\n]|{re.escape(separator)}) *"', text) is not None


def _with_header(
    source: str,
    text: str,
    separator: str,
    above: list[Row],
    rows: list[Row],
    kind: Kind,
    options: ReadOptions,
    notes: list[str],
) -> Layout:
    header = rows[0]
    names = _filled(_uncommented(header) if separator == SPACES else header)
    if len(names) == 1:
        separator = ","  # so that ids may hold spaces
    if above:
        notes.append(f"{source}: ignored {len(above)} line(s) above the header")
    roles = roles_from_header(source, names, kind, options, notes)
    width = max(len(names), _usual([len(row) for row in rows[1:]] or [1])) if len(names) > 1 else 1
    return Layout(separator, _is_quoted(text, separator), width, names, roles, above, header)


def _without_header(
    source: str,
    text: str,
    separator: str,
    rows: list[Row],
    kind: Kind,
    options: ReadOptions,
    notes: list[str],
) -> Layout:
    above = rows[: _count_comments(rows, kind)]
    rows = rows[len(above) :]
    if not rows:
        raise EmptyInputError(source)
    if above:
        notes.append(f"{source}: ignored {len(above)} comment line(s) at the top")
    filled = _usual([len(_filled(row)) for row in rows])
    shown = repr(separator.join(rows[0])[:200])
    names = given_columns(kind, options)
    if kind.required == 1 and names is not None and len(names) != filled:
        names = None  # they describe the ratings file that comes with this one
    guessed = names is None
    if names is None:
        if _looks_like_header(rows, kind, options):
            return _with_header(source, text, separator, above, rows, kind, options, notes)
        names = _usual_names(source, rows, filled, shown, kind)
    elif len(names) != filled:
        raise InputError(
            f"{kind.columns_flag} names {len(names)} columns, but {source} has {filled}; "
            f"its first row is {shown}"
        )
    roles = {name: at for at, name in enumerate(names) if name in kind.headers}
    width = max(filled, _usual([len(row) for row in rows]))
    layout = Layout(separator, _is_quoted(text, separator), width, names, roles, above, None, guessed, shown)
    if not guessed and _has_words_for_numbers(rows, names):
        notes.append(f"{source}: took the first row, {shown}, for a header")
        return replace(layout, header=rows[0])
    read_as = ", ".join(f"{name}={field!r}" for name, field in zip(names[:5], rows[0], strict=False))
    notes.append(f"{source} has no header; read its first row as {read_as}")
    return layout


def _count_comments(rows: list[Row], kind: Kind) -> int:
    """A row of the usual width is data even if its first id is a #hashtag."""
    width = _usual([len(row) for row in rows])
    for at, row in enumerate(rows):
        is_comment = _NO_DATA.match(" ".join(row)) or (row[0].startswith(("#", "%")) and len(row) != width)
        is_word2vec_size = "vector" in kind.headers and at == 0 and row[1:] == [str(width - 1)] and width > 2
        if not (is_comment or is_word2vec_size):
            return at
    return len(rows)


def _looks_like_header(rows: list[Row], kind: Kind, options: ReadOptions) -> bool:
    first, *rest = rows
    if any(map(_is_number, first)):
        return False
    if find_roles(first, kind, options):
        return True
    if len(first) == 1:
        return False
    return bool(rest) and any(
        name and all(at < len(row) and _is_number(row[at]) for row in rest)
        for at, name in enumerate(first)
        if at >= 2 or len(rest) >= 20  # a few numeric ids below a word prove nothing
    )


def _has_words_for_numbers(rows: list[Row], names: list[str]) -> bool:
    first = rows[0]
    return not any(map(_is_number, first)) and any(
        name in ("rating", "weight") and field for name, field in zip(names, first, strict=False)
    )


def _usual_names(source: str, rows: list[Row], filled: int, shown: str, kind: Kind) -> list[str]:
    if "vector" in kind.headers:
        return ["user", *(f"v{at}" for at in range(1, filled))]
    if kind.required == 1:
        usual = [*kind.headers]
    else:
        usual = [*kind.headers, SKIP] if "weight" in kind.headers else [*KINDS["ratings"].headers]
    third = [row[2] for row in rows if len(row) > 2]
    if filled < kind.required:
        problem = f"has {filled} column(s) but needs {', '.join(kind.required_roles)}"
        raise InputError(f"{source} {problem}; its first row is {shown}")
    if filled > len(usual):
        problem = f"{filled} columns"
    elif filled > 2 and not kind.keeps_others and 2 * sum(map(_looks_like_time, third)) > len(third):
        problem = f"its {usual[2]}s look like timestamps"
    else:
        return usual[:filled]
    raise InputError(
        f"{source} has no header and {problem}; its first row is {shown}. "
        f"Say what each column is with {kind.columns_flag}, from {', '.join(kind.headers)} and - to skip one"
    )


def _looks_like_time(field: str) -> bool:
    if _is_number(field):
        return float(field.replace(",", ".")) >= _TIMESTAMP_AT_LEAST
    return re.match(r"\d{4}[-/]\d", field) is not None
