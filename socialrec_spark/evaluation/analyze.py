"""Describe ratings and a graph, as section III of the SPMF-MNAR paper does."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pyspark.sql import DataFrame

from socialrec_spark.data.ingest import DataSettings, Sources, ingest
from socialrec_spark.engine.filesystem import Location
from socialrec_spark.errors import InputError
from socialrec_spark.evaluation.analysis.page import analysis_page
from socialrec_spark.evaluation.analysis.result import DEFAULT_PAIRS, Analysis
from socialrec_spark.evaluation.candidates import DataParams
from socialrec_spark.evaluation.report import ReportFolder
from socialrec_spark.session import classic_session


def analyze(
    ratings: DataFrame,
    trust: DataFrame | None = None,
    out: str | None = None,
    *,
    pairs: int = DEFAULT_PAIRS,
    sources: Sources | None = None,
    skippedRows: int = 0,
    **params: Any,
) -> Analysis:
    """The numbers, and with `out` also report.html, analysis.json and a CSV file for each table.

    `pairs` is the most pairs of users in each sample. `params` are the Params about data that every estimator
    has, such as userCol, directed, ratingScale and seed. `sources` and `skippedRows` are for the report.
    """
    spark, sources = classic_session(ratings), sources or Sources()
    settings = DataParams(**params).settings(DataSettings)
    if not isinstance(pairs, int) or pairs < 1:
        raise InputError(f"pairs must be a whole number of at least 1, not {pairs!r}")
    folder = None if out is None else ReportFolder(Location(spark, out))
    if folder:
        folder.check_unused()
    indexed, cleaned = ingest(ratings, trust, settings, sources)
    try:
        analysis = Analysis.of(indexed, cleaned | {"skippedRows": skippedRows}, pairs, settings.seed)
    finally:
        indexed.data.blocks.release()
    inputs = {"ratings": sources.ratings} | ({} if trust is None else {"trust": sources.trust})
    return replace(analysis, report=_write(folder, analysis, inputs)) if folder else analysis


def _write(folder: ReportFolder, analysis: Analysis, inputs: Mapping[str, str]) -> str:
    page = analysis_page(analysis, " and ".join(inputs.values()))
    folder.write_json("analysis.json", {"inputs": inputs, **analysis.as_json()})
    for name, table in analysis.tables.items():
        # An id could be text that a spreadsheet would evaluate, so ids are in the JSON alone.
        folder.write_csv(f"{name}.csv", table.drop(columns="idWithMost", errors="ignore"))
    return str(folder.write_page(page))
