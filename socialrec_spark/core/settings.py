"""Settings declared once, at the field: default, meaning and range. `ml` turns them into Params."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

from socialrec_spark.errors import InputError

T = TypeVar("T")


@dataclass(frozen=True)
class Rule:
    doc: str
    at_least: float | None = None
    above: float | None = None
    at_most: float | None = None
    choices: Sequence[str] = ()
    search: Sequence[Any] = ()  # values that `tune` tries

    def check(self, name: str, value: Any) -> None:
        if value is None:
            return
        if isinstance(value, float) and not math.isfinite(value):
            wanted = "finite"
        elif self.choices and value not in self.choices:
            wanted = "one of " + ", ".join(self.choices)
        elif self.at_least is not None and value < self.at_least:
            wanted = f"at least {self.at_least:g}"
        elif self.above is not None and value <= self.above:
            wanted = f"above {self.above:g}"
        elif self.at_most is not None and value > self.at_most:
            wanted = f"at most {self.at_most:g}"
        else:
            return
        raise InputError(f"{name} must be {wanted}, not {value!r}")


def setting(default: T, doc: str, **limits: Any) -> T:
    """A dataclass field that `ml.params` can convert; `limits` are those of `Rule`."""
    return field(default=default, metadata={"rule": Rule(doc, **limits)})


def param_name(field_name: str) -> str:
    """`max_iter` is `maxIter` to users."""
    first, *rest = field_name.split("_")
    return first + "".join(word.capitalize() for word in rest)


@dataclass(frozen=True, kw_only=True)
class Settings:
    seed: int = setting(0, "Seed of every random draw.", at_least=0)

    def __post_init__(self) -> None:
        for declared in fields(self):
            declared.metadata["rule"].check(param_name(declared.name), getattr(self, declared.name))
