"""Rows as any format yields them, and what can be wrong with one."""

from dataclasses import dataclass, field

from pyspark.sql import DataFrame


@dataclass(frozen=True)
class Fault:
    condition: str  # SQL
    description: str  # completes "3 rows ..."
    skippable: bool = True  # False if it casts doubt on other rows too


@dataclass(frozen=True)
class Rows:
    frame: DataFrame  # c0, c1, ... as in the file, and `content`: the row as text, for messages
    names: list[str]
    roles: dict[str, int]
    faults: list[Fault] = field(default_factory=list)
    may_not_decode: bool = True


def literal(text: str) -> str:
    """Any text as a SQL string, whatever the session's rules for escapes."""
    return f"CAST(X'{text.encode().hex()}' AS STRING)"
