"""Recommenders on PySpark for ratings or likes with a social graph.

Names are imported on first use, so that `socialrec --help` and Spark's workers load only what they need.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from socialrec_spark.ml.names import ESTIMATORS

if TYPE_CHECKING:
    from socialrec_spark.ml.recommenders import *  # noqa: F403
    from socialrec_spark.ml.spmf import *  # noqa: F403

_MODULES = {
    **{name + suffix: "ml.recommenders" for name in ESTIMATORS.values() for suffix in ("", "Model")},
    "SPMF": "ml.spmf",
    "SPMFModel": "ml.spmf",
    "GraphEmbedding": "ml.embedding",
    "load_model": "ml.model",
    "local_session": "session",
    "generate": "data.synthetic",
    "evaluate": "evaluation.evaluate",
    "compare": "evaluation.compare",
    "tune": "evaluation.tune",
    "analyze": "evaluation.analyze",
    "reproduce": "evaluation.reproduce",
    "InputError": "errors",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
