"""The numbers behind each table and figure, ours beside the paper's."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from socialrec_spark.evaluation.intervals import ERRORS
from socialrec_spark.evaluation.papers.spmf import published
from socialrec_spark.evaluation.papers.spmf.experiments import OURS, PAPERS, Study


def tables(studies: Mapping[str, Study]) -> dict[str, pd.DataFrame]:
    each = [
        {table: pd.DataFrame(rows).assign(dataset=name) for table, rows in _tables_of(study).items()}
        for name, study in studies.items()
    ]
    return {table: pd.concat([own[table] for own in each], ignore_index=True) for table in each[0]}


def _tables_of(study: Study) -> dict[str, Any]:
    def printed(row: dict[str, Any]) -> float | None:
        return published.TABLE_2.get(
            (study.name, OURS if row["method"] == PAPERS else row["method"], row["metric"])
        )

    panels = ("distribution", "by_friends", "similarity", "by_common_friends")
    return {
        "table1_data": [
            {"feature": feature, "value": study.analysis.summary[feature], "published": value}
            for feature, value in published.TABLE_1[study.name].items()
        ],
        "table2_errors": [row | {"published": printed(row)} for row in study.errors.rows(*ERRORS)],
        "table3_eta": _eta_rows(study),
        **{f"figure2_{name}": study.analysis.tables[name] for name in panels},
        "figure4_ndcg": study.ranking.rows("fullNdcg", "ndcg"),
        "figure5_c": [{"c": float(row.pop("method")), **row} for row in study.sweep.rows(*ERRORS)],
        "figure6_d": [group for fold in study.learnt(OURS)[:1] for group in fold["groups"]],
    }


def _eta_rows(study: Study) -> Iterator[dict[str, Any]]:
    sources: dict[str, Any] = {
        "Published": published.TABLE_3[study.name],
        OURS: study.eta(OURS),
        PAPERS: study.eta(PAPERS),
    }
    for source, betas in sources.items():
        for eta, (a, b) in enumerate(betas):
            yield {"source": source, "eta": eta, "a": a, "b": b, "mean": a / (a + b)}
