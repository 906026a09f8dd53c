"""Estimators by their `--algorithm` name."""

from typing import Any

from pyspark.sql import DataFrame

import socialrec_spark
from socialrec_spark.errors import InputError
from socialrec_spark.ml.estimator import Recommender
from socialrec_spark.ml.names import ESTIMATORS, WITHOUT_GRAPH


def estimator_for(name: str, trust: DataFrame | None = None, **arguments: Any) -> Recommender:
    if name not in ESTIMATORS:
        raise InputError(f"there is no algorithm {name!r}; choose from {', '.join(ESTIMATORS)}")
    return getattr(socialrec_spark, ESTIMATORS[name])(
        trust=None if name in WITHOUT_GRAPH else trust, **arguments
    )
