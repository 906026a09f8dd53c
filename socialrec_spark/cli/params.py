"""Params from `--config` and `--set`."""

import json
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from socialrec_spark.core.settings import param_name
from socialrec_spark.errors import InputError
from socialrec_spark.ml.params import SettingsParams, kind_of


def read_config(path: str | None) -> tuple[str | None, dict[str, Any]]:
    """The file's `algorithm`, and its Params: those of a [params] table or at the top level."""
    try:
        config = tomllib.loads(Path(path).read_text("utf-8-sig")) if path else {}
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    return config.pop("algorithm", None), {**config.pop("params", {}), **config}


def parse_overrides(overrides: Iterable[str], owner: SettingsParams) -> dict[str, Any]:
    params = {}
    for override in overrides:
        name, equals, text = (part.strip() for part in override.partition("="))
        if not equals:
            raise InputError(f"--set takes PARAM=VALUE, not {override!r}")
        params[name] = _parsed(text, kind_of(owner.declared[name])) if name in owner.declared else text
    return params


def _parsed(text: str, kind: Any) -> Any:
    """Text that does not parse stays text, for the Param to refuse by name."""
    try:
        if kind is bool:
            return json.loads(text.lower())
        if kind in (int, float):
            return int(text) if text.isdigit() else float(text)
        return text if kind is str else [float(end) for end in text.strip("[]()").split(",")]
    except ValueError:
        return text


def set_scoring_params(model: Any, overrides: Iterable[str]) -> None:
    params = parse_overrides(overrides, model)
    allowed = ["predictionCol", *map(param_name, model.algorithm_type.scoring_settings)]
    if fixed := sorted(params.keys() - set(allowed)):
        raise InputError(
            f"{fixed[0]} cannot be set on a fitted {type(model).__name__}; only {', '.join(allowed)} can"
        )
    model.setParams(**params)
