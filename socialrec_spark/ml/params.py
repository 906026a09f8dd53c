"""pyspark.ml Params made from settings dataclasses, so that each is declared once."""

import difflib
import inspect
import math
import numbers
from collections.abc import Callable, Sequence
from dataclasses import Field, fields
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, get_args

import numpy as np
from pyspark.ml.param import Param, Params

from socialrec_spark.core.settings import Settings, param_name
from socialrec_spark.errors import InputError

S = TypeVar("S", bound=Settings)


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _is_range(value: Any) -> bool:
    is_pair = isinstance(value, Sequence) and len(value) == 2
    return is_pair and all(_is_number(end) and math.isfinite(end) for end in value)


# For each type of field: what users are told to give, whether a value will do, and its plain form.
_KINDS: dict[Any, tuple[str, Callable[[Any], bool], Callable[[Any], Any]]] = {
    bool: ("true or false", lambda value: isinstance(value, bool | np.bool_), bool),
    int: ("a whole number", lambda value: _is_number(value) and float(value).is_integer(), int),
    float: ("a number", _is_number, float),
    str: ("text", lambda value: isinstance(value, str), str),
    tuple[float, float]: ("two numbers", _is_range, lambda value: tuple(map(float, value))),
}


def kind_of(declared: Field[Any]) -> Any:
    """The field's type, less `| None`."""
    return get_args(declared.type)[0] if declared.default is None else declared.type


def _param(declared: Field[Any]) -> Param[Any]:
    name, rule = param_name(declared.name), declared.metadata["rule"]
    wanted, will_do, plain = _KINDS[kind_of(declared)]

    def convert(value: Any) -> Any:
        if value is None and declared.default is None:
            return None
        if not will_do(value):
            raise InputError(f"{name} must be {wanted}, not {value!r}")
        rule.check(name, plain(value))
        return plain(value)

    choices = f" One of {', '.join(rule.choices)}." if rule.choices else ""
    return Param(Params._dummy(), name, rule.doc + choices, convert)  # type: ignore[arg-type]


class SettingsParams(Params):
    """A subclass gets a Param, a getter and a setter for each field of its `settings_types`."""

    settings_types: ClassVar[tuple[type[Settings], ...]] = ()
    declared: ClassVar[dict[str, Field[Any]]] = {}  # by Param name

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.declared = {
            param_name(field.name): field for kind in cls.settings_types for field in fields(kind)
        }
        for name, declared in cls.declared.items():
            setattr(cls, name, _param(declared))
            title = name[0].upper() + name[1:]
            setattr(cls, f"get{title}", lambda self, name=name: self.getOrDefault(name))
            setattr(cls, f"set{title}", lambda self, value, name=name: self.setParams(**{name: value}))

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self._setDefault(**{name: declared.default for name, declared in self.declared.items()})
        self.setParams(**params)

    def setParams(self, **params: Any) -> Self:
        for name, value in params.items():
            if name not in self.declared:
                close = difflib.get_close_matches(name, self.declared, 1)
                hint = f"did you mean {close[0]}?" if close else f"it has {', '.join(sorted(self.declared))}"
                raise InputError(f"{type(self).__name__} has no Param {name!r}; {hint}")
            param = self.getParam(name)
            self.set(param, param.typeConverter(value))  # `set` alone would hide our error in its own
        return self

    def settings(self, kind: type[S]) -> S:
        return kind(**{field.name: self.getOrDefault(param_name(field.name)) for field in fields(kind)})

    def values(self) -> dict[str, Any]:
        """Every Param's value, by name."""
        return {name: self.getOrDefault(name) for name in self.declared}

    @classmethod
    def keyword_signature(cls, *inputs: str) -> inspect.Signature:
        """What `help` and notebooks show for the constructor."""
        defaults = dict.fromkeys(inputs) | {name: declared.default for name, declared in cls.declared.items()}
        keyword = inspect.Parameter.KEYWORD_ONLY
        return inspect.Signature(
            [inspect.Parameter(name, keyword, default=value) for name, value in defaults.items()]
        )

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
