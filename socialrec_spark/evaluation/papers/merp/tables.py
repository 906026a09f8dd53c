"""The numbers behind each table and figure, ours beside the paper's."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from socialrec_spark.evaluation.intervals import ERRORS
from socialrec_spark.evaluation.papers.merp import published
from socialrec_spark.evaluation.papers.merp.experiments import OURS, PAPERS, Study
from socialrec_spark.evaluation.papers.study import Fits


def tables(studies: Mapping[str, Study]) -> dict[str, pd.DataFrame]:
    each = studies.values()
    return {
        "data": pd.DataFrame(
            {"dataset": study.name, "feature": feature, "value": study.sizes[feature], "published": value}
            for study in each
            for feature, value in published.SIZES[study.name].items()
        ),
        "table1_errors": pd.DataFrame(
            row | _printed(row) for study in each for row in _rows(study, "ratio", study.errors)
        ),
        "figure2_embeddings": pd.DataFrame(
            row for study in each for row in _rows(study, "ratio", study.strategies)
        ),
        "figure3_dimensions": pd.DataFrame(
            row for study in each for row in _rows(study, "rank", study.dimensions)
        ),
    }


def _rows(study: Study, setting: str, by_setting: Mapping[int, Fits]) -> Iterator[dict[str, Any]]:
    for value, fits in by_setting.items():
        yield from ({"dataset": study.name, setting: value, **row} for row in fits.rows(*ERRORS))


def _printed(row: dict[str, Any]) -> dict[str, Any]:
    method = OURS if row["method"] == PAPERS else row["method"]
    value = published.TABLE_1.get((row["dataset"], row["ratio"], method, row["metric"]))
    return {"published": value, "comparable": value is not None and row["dataset"] in published.COMPARABLE}
