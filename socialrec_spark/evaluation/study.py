"""What `compare` and `tune` both do before the first fit, and record about it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from typing import Any

from pyspark.sql import DataFrame

from socialrec_spark.core.loop import Progress
from socialrec_spark.data.ingest import DataSettings, Sources
from socialrec_spark.engine.filesystem import Location
from socialrec_spark.errors import InputError
from socialrec_spark.evaluation.candidates import Candidate, DataParams
from socialrec_spark.evaluation.report import ReportFolder
from socialrec_spark.evaluation.splits import Split, make_splits
from socialrec_spark.evaluation.trials import Trials, open_trials
from socialrec_spark.session import classic_session

RANKERS = ("popularity", "als-implicit")  # these read counts as they read ratings


@dataclass(frozen=True)
class Study:
    split: str = "kfold"
    folds: int = 5
    train_ratio: float = 0.8
    repeats: int = 5
    seed: int = 0
    implicit: bool = False
    sources: Sources = field(default_factory=Sources)
    data_params: Mapping[str, Any] = field(default_factory=dict)

    def splits(self) -> list[Split]:
        return make_splits(
            self.split, folds=self.folds, train_ratio=self.train_ratio, repeats=self.repeats, seed=self.seed
        )

    def prepared(self, candidate: Candidate) -> Candidate:
        """With the study's seed, unless it has its own, and told if the values are counts."""
        params = {"seed": self.seed, **candidate.params}
        if self.implicit and candidate.algorithm not in RANKERS:
            if "implicitPrefs" not in candidate.holder().declared:
                raise InputError(f"{candidate.label} needs ratings, and cannot learn from clicks or plays")
            params["implicitPrefs"] = True
        return replace(candidate, params=params)

    @contextmanager
    def opened(
        self,
        ratings: DataFrame,
        trust: DataFrame | None,
        candidates: Sequence[Candidate],
        out: str | None,
        owner: Mapping[str, str],
        *,
        k: int | None,
        full_list: bool = False,
        progress: Progress | None = None,
    ) -> Iterator[tuple[Trials, ReportFolder | None]]:
        """`out` must be new, empty, or claimed before by the same `owner` for the same data."""
        self.splits()
        folder = None if out is None else ReportFolder(Location(classic_session(ratings), out))
        with open_trials(
            ratings,
            trust,
            folder.location / "trials" if folder else None,
            k=k,
            full_list=full_list,
            settings=DataParams(**self.data_params).settings(DataSettings),
            implicit=self.implicit,
            by_time=self.split == "time",
            sources=self.sources,
            progress=progress,
        ) as trials:
            trials.check(candidates)
            if folder:
                folder.claim({**owner, "data checksum": trials.indexed.fingerprint})
            yield trials, folder

    def record(self, trials: Trials) -> dict[str, Any]:
        """All that it takes to repeat the study, but for the candidates."""
        data = trials.describe()
        return {
            "release": version("socialrec-spark"),
            "inputs": {
                "ratings": self.sources.ratings,
                "trust": self.sources.trust if data["edges"] else None,
            },
            "data": data | {"implicit": self.implicit, "params": dict(self.data_params)},
            "split": {"kind": self.split, "parts": [split.label for split in self.splits()]},
            "seed": self.seed,
            "k": trials.k,
        }
