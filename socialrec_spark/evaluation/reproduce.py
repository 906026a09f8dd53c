"""Repeat the experiments of the SPMF-MNAR or the MERP paper, and judge its claims."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from pyspark.sql import SparkSession

from socialrec_spark.core.loop import Progress
from socialrec_spark.data.files import read_table
from socialrec_spark.data.ingest import Sources
from socialrec_spark.data.public import fetch
from socialrec_spark.engine.filesystem import Location
from socialrec_spark.errors import InputError
from socialrec_spark.evaluation.claims import Claim
from socialrec_spark.evaluation.papers.merp import experiments as merp
from socialrec_spark.evaluation.papers.merp.page import findings as merp_findings
from socialrec_spark.evaluation.papers.spmf import experiments as spmf
from socialrec_spark.evaluation.papers.spmf.page import findings as spmf_findings
from socialrec_spark.evaluation.papers.study import Findings, Plan
from socialrec_spark.evaluation.report import ReportFolder
from socialrec_spark.evaluation.trials import Trials, open_trials
from socialrec_spark.graph.jar import require_jar
from socialrec_spark.session import classic_session, local_session


class Paper(NamedTuple):
    datasets: tuple[str, ...]  # a quick run takes the first
    repeats: int  # of a full run; a quick one has 1
    most_repeats: int
    needs_jar: bool
    measure: Callable[[str, Trials, Plan], Any]
    findings: Callable[[Mapping[str, Any], Plan], Findings]

    def datasets_for(self, quick: bool) -> tuple[str, ...]:
        return self.datasets[:1] if quick else self.datasets


PAPERS = {
    "spmf": Paper(("ciao", "epinions"), spmf.FOLDS, spmf.FOLDS, False, spmf.measure, spmf_findings),
    "merp": Paper((merp.SWEPT, "douban", "epinions"), 2, 100, True, merp.measure, merp_findings),
}


@dataclass(frozen=True)
class Reproduction:
    claims: list[Claim]
    tables: dict[str, pd.DataFrame]  # one for each table and figure
    report: str  # the page's URI


def reproduce(
    paper: str,
    out: str,
    *,
    spark: SparkSession | None = None,
    dataDir: str | Path | None = None,
    quick: bool = False,
    repeats: int | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Reproduction:
    """Writes report.html, results.md, results.json and CSV files to `out`, where a stopped run goes on.

    `paper` is spmf or merp. `repeats` is how many of SPMF's 5 folds, or of MERP's random splits, are run.
    `spark` is by default the active session, or else a new local one.
    """
    if paper not in PAPERS:
        raise InputError(f"the paper must be one of {', '.join(PAPERS)}, not {paper!r}")
    chosen = PAPERS[paper]
    plan = Plan(quick, (1 if quick else chosen.repeats) if repeats is None else repeats, seed)
    if not 1 <= plan.repeats <= chosen.most_repeats:
        raise InputError(f"repeats must be from 1 to {chosen.most_repeats} for {paper}, not {repeats}")
    sets = [fetch(name, Path(dataDir) if dataDir else None) for name in chosen.datasets_for(quick)]
    spark = classic_session(spark or SparkSession.getActiveSession() or local_session(chosen.needs_jar))
    if chosen.needs_jar:
        require_jar(spark)
    run = {"command": "reproduce", "paper": paper, "quick": quick, "seed": seed}
    folder = ReportFolder(Location(spark, out)).claim(run)

    studies, described = {}, {}
    for public in sets:
        ratings = read_table(spark, public.all_ratings, "ratings").frame
        trust = read_table(spark, public.trust, "trust").frame
        sources = Sources(public.all_ratings, public.trust)
        with open_trials(
            ratings, trust, folder.location / "trials", k=None, sources=sources, progress=progress
        ) as trials:
            studies[public.name] = chosen.measure(public.name, trials, plan)
            described[public.name] = trials.describe() | {"credit": public.credit}
    return _write(folder, chosen.findings(studies, plan), run | {"repeats": plan.repeats, "data": described})


def _write(folder: ReportFolder, findings: Findings, run: dict[str, Any]) -> Reproduction:
    page, claims, tables = findings
    for data in run["data"].values():
        page.note(f"{data['credit']}. Checksum {data['checksum']}.")
    folder.write_json("results.json", run | {"claims": [asdict(claim) for claim in claims], **tables})
    for name, table in tables.items():
        folder.write_csv(f"{name}.csv", table)
    folder.write_text("results.md", page.markdown())
    return Reproduction(claims, tables, str(folder.write_page(page)))
