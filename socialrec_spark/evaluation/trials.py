"""The runner behind `compare`, `tune` and `reproduce`: every candidate on every split.

    candidates = [Candidate("SPMF", "spmf", {"c": 0.5}), Candidate("ALS", "als")]
    with open_trials(ratings, trust, Location(spark, "out/trials"), full_list=True) as trials:
        results = trials.run(candidates, make_splits("kfold", folds=5))
    results[0].metrics["all"]["mae"], pooled(results, "SPMF", "mae")

Small fits run side by side, each as one Spark task on the in-process back end; large ones run distributed,
one after another. A result is saved as soon as it is known, under a hash of all that it depends on.
"""

import hashlib
import json
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from importlib.metadata import version
from typing import Any, NamedTuple

from pyspark.sql import DataFrame, SparkSession

from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.ids import IndexedData, text_hashes
from socialrec_spark.core.loop import Progress
from socialrec_spark.data.ingest import DataSettings, Sources, digest, ingest
from socialrec_spark.engine.filesystem import Location
from socialrec_spark.engine.frames import cores
from socialrec_spark.engine.memory import Size, check_memory
from socialrec_spark.errors import InputError, SocialRecError
from socialrec_spark.evaluation.candidates import SPARKS_OWN, Candidate
from socialrec_spark.evaluation.fitting import Outcome, Trial, gathered, run_in_one_task, run_trial
from socialrec_spark.evaluation.intervals import BucketSums, Estimate, estimate
from socialrec_spark.evaluation.metrics import Metrics
from socialrec_spark.evaluation.rewiring import rewired
from socialrec_spark.evaluation.splits import IdHashes, Split, make_splits
from socialrec_spark.evaluation.times import dated
from socialrec_spark.graph.embedding import embed
from socialrec_spark.graph.jar import require_jar
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.sparse import Csr
from socialrec_spark.session import classic_session

__all__ = ["Candidate", "Result", "Trials", "make_splits", "open_trials", "pooled"]

# A fit within both limits runs in one task.
MOST_RATINGS_IN_A_TASK = 5_000_000
MOST_BYTES_IN_A_TASK = 2**30


@dataclass(frozen=True)
class Result:
    """One candidate on one split. A fit that failed, as by diverging, has an `error` and nothing else."""

    label: str
    split: str
    metrics: dict[str, Metrics] = field(default_factory=dict)  # for each of `metrics.GROUPS`
    bucket_sums: BucketSums = field(default_factory=dict, repr=False)
    fit_seconds: float = 0.0
    embedding_seconds: float = 0.0  # spent once, for all the fits that share the vectors
    distributed: bool = False
    last_round: dict[str, Any] = field(default_factory=dict)  # of the history; SPMF's has eta0 and eta1
    extract: Any = None
    error: str | None = None
    reused: bool = False  # an earlier run saved it


def pooled(
    results: Sequence[Result], label: str, metric: str, group: str = "all", minus: str | None = None
) -> Estimate | None:
    """A candidate's metric over its splits with a 95% interval, or its paired difference from `minus`."""

    def sums(label: str) -> list[BucketSums]:
        return [result.bucket_sums for result in results if result.label == label]

    return estimate(sums(label), metric, group, None if minus is None else sums(minus))


class _Job(NamedTuple):
    candidate: Candidate
    split: Split
    identity: dict[str, Any]

    @property
    def file_name(self) -> str:
        return hashlib.sha256(json.dumps(self.identity, sort_keys=True).encode()).hexdigest()[:32] + ".json"


@dataclass
class Trials:
    """Indexed data on which to run candidates, any number of times. `open_trials` makes one."""

    spark: SparkSession | None  # None on the in-process back end
    indexed: IndexedData
    folder: Location | None = None
    k: int | None = 10
    full_list: bool = False
    progress: Progress | None = None
    cleaned: dict[str, int] = field(default_factory=dict)
    most_bytes_in_a_task: int = MOST_BYTES_IN_A_TASK

    def __post_init__(self) -> None:
        self.side_by_side = cores(self.spark) if self.spark else 1
        self._hashes = IdHashes(text_hashes(self.indexed.users.ids), text_hashes(self.indexed.items.ids))
        self._everything = gathered(self.indexed.data.blocks)
        self._shuffles: dict[int, Csr] = {}
        self._embeddings: dict[Any, tuple[Array, float]] = {}

    def describe(self) -> dict[str, Any]:
        """The data's size, scale and checksums. These do not change with the rows' order or the format."""
        data = self.indexed.data
        return {
            "users": data.users,
            "items": data.items,
            "ratings": data.ratings,
            "edges": data.follows.entries,
            "directed": data.directed,
            "scale": [data.scale.low, data.scale.high],
            "likedAbove": data.scale.liked_above,
            "cleaned": self.cleaned,
            "checksum": self.indexed.fingerprint,
            "graphChecksum": digest(self._hashes.users, *data.follows) if data.follows.entries else None,
        }

    def run(
        self, candidates: Sequence[Candidate], splits: Sequence[Split], stage: str = "fits"
    ) -> list[Result]:
        """A result for each candidate and split, in that order. `stage` names the work in the progress."""
        self.check(candidates)
        jobs = [_Job(each, split, self._identity(each, split)) for each in candidates for split in splits]
        distinct = {job.file_name: job for job in jobs}
        saved = {name: outcome for name in distinct if (outcome := self._load(name))}
        outcomes: dict[str, Outcome] = {name: outcome | {"reused": True} for name, outcome in saved.items()}
        self._report(stage, len(outcomes), len(distinct))
        for job, outcome in self._outcomes([job for name, job in distinct.items() if name not in saved]):
            # Through JSON, so that a fresh result is the same as a saved one.
            text = json.dumps({"identity": job.identity, "outcome": outcome}, default=lambda x: x.tolist())
            if self.folder and "error" not in outcome:
                (self.folder / job.file_name).replace_text(text)
            outcomes[job.file_name] = json.loads(text)["outcome"]
            self._report(stage, len(outcomes), len(distinct))
        return [Result(job.candidate.label, job.split.label, **outcomes[job.file_name]) for job in jobs]

    def check(self, candidates: Sequence[Candidate]) -> None:
        """Refuse candidates that cannot run on this data."""
        labels = [candidate.label for candidate in candidates]
        for candidate in candidates:
            if labels.count(candidate.label) > 1:
                raise InputError(f"two candidates are called {candidate.label!r}")
            if (candidate.needs_graph or candidate.shuffled_graph) and not self.indexed.data.follows.entries:
                raise InputError(f"{candidate.label} needs a graph (trust)")
            if self.spark and candidate.needs_jar:
                require_jar(self.spark)
            if self.spark and not self._fits_in_a_task(candidate):
                check_memory(self.spark, self._size(candidate, self.indexed.data.blocks.count))

    def _identity(self, candidate: Candidate, split: Split) -> dict[str, Any]:
        extract = candidate.extract
        return {
            "release": version("socialrec-spark"),
            "data": self.indexed.fingerprint,
            "scale": asdict(replace(self.indexed.data.scale, mean=0)),  # the mean's last digit may vary
            "directed": self.indexed.data.directed,
            "split": repr(split),
            "algorithm": candidate.algorithm,
            "params": candidate.values(),
            "shuffledGraph": candidate.shuffled_graph,
            "extract": extract and f"{extract.__module__}.{extract.__qualname__}",
            "k": self.k,
            "fullList": self.full_list,
        }

    def _load(self, name: str) -> Outcome | None:
        if self.folder is None or not (self.folder / name).exists():
            return None
        try:
            return json.loads((self.folder / name).read_text())["outcome"]
        except (ValueError, KeyError):  # a damaged file only costs one fit
            return None

    def _report(self, stage: str, done: int, count: int) -> None:
        if self.progress:
            self.progress(stage, done, count)

    def _outcomes(self, jobs: list[_Job]) -> Iterator[tuple[_Job, Outcome]]:
        """In the order in which they finish."""
        small: list[_Job] = []
        large: list[_Job] = []
        for job in jobs:
            (small if self._fits_in_a_task(job.candidate) else large).append(job)
            self._data_for(job.candidate)  # embeddings use every core, and must not be made twice
        # Each thread waits for a Spark job of one task, so a slow fit holds up no other.
        pool = ThreadPoolExecutor(self.side_by_side)
        try:
            running = {pool.submit(self._outcome, job, distributed=False): job for job in small}
            for finished in as_completed(running):
                yield running[finished], finished.result()
        finally:
            pool.shutdown(cancel_futures=True)
        for job in large:
            yield job, self._outcome(job, distributed=True)

    def _outcome(self, job: _Job, distributed: bool) -> Outcome:
        candidate = job.candidate
        data, embedding_seconds = self._data_for(candidate)
        trial = Trial(
            candidate.maths(),
            job.split,
            self._hashes,
            candidate.takes_graph,
            candidate.params.get("directed", data.directed),
            self.k,
            self.full_list,
            candidate.extract,
        )
        outcome = run_trial(data, trial) if distributed else run_in_one_task(self._everything, data, trial)
        if isinstance(outcome, SocialRecError):
            raise outcome
        return outcome | {"embedding_seconds": embedding_seconds, "distributed": distributed}

    def _data_for(self, candidate: Candidate) -> tuple[Dataset, float]:
        """The data with the candidate's graph and embeddings, and the seconds that those took."""
        data, seed = self.indexed.data, candidate.maths().seed
        if candidate.shuffled_graph:
            if seed not in self._shuffles:
                self._shuffles[seed] = rewired(data.follows, seed)
            data = replace(data, follows=self._shuffles[seed])
        if (settings := candidate.embedding()) is None:
            return data, 0.0
        directed = candidate.params.get("directed", data.directed)
        key = (settings, candidate.shuffled_graph, directed)
        if key not in self._embeddings:
            started, graph = time.perf_counter(), replace(data, directed=directed).graph
            vectors = embed(self.spark, graph, settings)  # type: ignore[arg-type]
            self._embeddings[key] = vectors, time.perf_counter() - started
        vectors, seconds = self._embeddings[key]
        return replace(data, embeddings=vectors), seconds

    def _size(self, candidate: Candidate, blocks: int) -> Size:
        data, rank = self.indexed.data, getattr(candidate.maths(), "rank", 0)
        if candidate.algorithm in SPARKS_OWN:
            rank = 0  # its statistics stay in the JVM
        return Size(data.users, data.items, data.ratings, 2 * data.follows.entries, rank, blocks)

    def _fits_in_a_task(self, candidate: Candidate) -> bool:
        size = self._size(candidate, 1)
        is_small = size.ratings <= MOST_RATINGS_IN_A_TASK and size.task_bytes <= self.most_bytes_in_a_task
        return is_small and candidate.algorithm not in SPARKS_OWN


@contextmanager
def open_trials(
    ratings: DataFrame,
    trust: DataFrame | None,
    folder: Location | None = None,
    *,
    k: int | None = 10,
    full_list: bool = False,
    settings: DataSettings | None = None,
    implicit: bool = False,
    by_time: bool = False,
    sources: Sources | None = None,
    progress: Progress | None = None,
) -> Iterator[Trials]:
    """Read and index the data once. Results are kept in `folder`, which runs on any data may share.

    With `k` of None only errors are measured. `by_time` keeps the times, for `ByTime` splits.
    """
    spark, settings, sources = classic_session(ratings), settings or DataSettings(), sources or Sources()
    if k is not None and k < 1:
        raise InputError(f"k must be at least 1, not {k}")
    indexed, cleaned = ingest(ratings, trust, settings, sources, implicit)
    blocks = indexed.data.blocks
    try:
        if by_time:
            indexed = dated(indexed, ratings, settings.rating_columns, sources.ratings)
        yield Trials(spark, indexed, folder, k, full_list, progress, cleaned)
    finally:
        blocks.release()
