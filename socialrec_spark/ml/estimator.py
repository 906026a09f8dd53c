"""What every estimator does: check and index the data, embed the graph if need be, and train."""

import time
from dataclasses import asdict, dataclass, field, replace
from importlib.metadata import version
from inspect import Signature
from typing import Any, ClassVar, Self

import numpy as np
from pyspark.ml import Estimator
from pyspark.sql import DataFrame, SparkSession

from socialrec_spark.core.algorithm import Algorithm
from socialrec_spark.core.ids import IdIndex, IndexedData
from socialrec_spark.core.loop import Progress, Run
from socialrec_spark.core.training import train
from socialrec_spark.core.warm_start import WarmStart
from socialrec_spark.data.ingest import DataSettings, Sources, digest, ingest
from socialrec_spark.engine.checkpoints import FolderCheckpoints
from socialrec_spark.engine.filesystem import Location
from socialrec_spark.errors import InputError
from socialrec_spark.graph.embedding import EmbeddingSettings, embed
from socialrec_spark.graph.jar import require_jar
from socialrec_spark.graph.settings import WALK_METHODS
from socialrec_spark.kernels.jit import Array
from socialrec_spark.ml.model import Fitted, JobSettings, RecommenderModel
from socialrec_spark.ml.persistence import StoredWithFrames
from socialrec_spark.ml.vectors import read_vectors, vectors_among
from socialrec_spark.session import classic_session


@dataclass
class FitOptions:
    """How a fit is run and shown, as opposed to what it computes."""

    sources: Sources = field(default_factory=Sources)
    progress: Progress | None = None
    keep_checkpoints: bool = False  # until the caller has saved the model, and removes them
    checkpoints: FolderCheckpoints | None = None  # set by the fit


class Recommender(StoredWithFrames, Estimator[RecommenderModel]):
    """`trust` is a DataFrame of edges and `embeddings` one of (user, vector), for the models that use them.

    `initialModel` is an earlier model of the same algorithm to start from. All other arguments are Params.
    """

    model_type: ClassVar[type[RecommenderModel]]
    __signature__: ClassVar[Signature]
    frame_names = ("trust", "embeddings")

    def __init_subclass__(cls) -> None:
        cls.settings_types = cls.model_type.settings_types
        super().__init_subclass__()
        cls.__signature__ = cls.keyword_signature("trust", "embeddings", "initialModel")

    def __init__(
        self,
        *,
        trust: DataFrame | None = None,
        embeddings: DataFrame | None = None,
        initialModel: RecommenderModel | None = None,
        **params: Any,
    ) -> None:
        super().__init__(**params)
        self.trust, self.embeddings, self.initialModel = trust, embeddings, initialModel

    def setTrust(self, trust: DataFrame | None) -> Self:
        self.trust = trust
        return self

    def setEmbeddings(self, embeddings: DataFrame | None) -> Self:
        self.embeddings = embeddings
        return self

    def algorithm(self) -> Algorithm:
        return self.settings(self.model_type.algorithm_type)

    def _fit(self, dataset: DataFrame) -> RecommenderModel:
        return self.fit_with(dataset, FitOptions())

    def fit_with(self, ratings: DataFrame, options: FitOptions) -> RecommenderModel:
        spark, algorithm, started = classic_session(ratings), self.algorithm(), time.perf_counter()
        self._check_inputs(spark, algorithm)
        given = (
            read_vectors(self.embeddings, self.getUserCol())
            if algorithm.uses_embeddings and self.embeddings
            else None
        )
        trust = self.trust if algorithm.takes_graph else None
        settings, rank = self.settings(DataSettings), algorithm.ranks.get("rank", 0)
        ranks = (rank, sum(algorithm.ranks.values()) - rank)
        indexed, cleaned = ingest(
            ratings, trust, settings, options.sources, algorithm.is_implicit, ranks, given and given[0]
        )
        timings = {"indexing": time.perf_counter() - started}
        try:
            options.checkpoints = self._checkpoints(spark, indexed, given)
            run = Run(options.progress, options.checkpoints)
            if algorithm.uses_embeddings:
                vectors = vectors_among(indexed.users, *given) if given else self._embed(spark, indexed, run)
                indexed = replace(indexed, data=replace(indexed.data, embeddings=vectors))
                timings["embedding"] = time.perf_counter() - started - timings["indexing"]
            if self.initialModel:
                run.warm_start = WarmStart(
                    self.initialModel.fitted.state, self.initialModel.fitted.indexed, indexed
                )
            fit = train(algorithm, indexed.data, run)
        except BaseException:
            indexed.data.blocks.release()
            raise
        timings["training"] = time.perf_counter() - started - sum(timings.values())
        if options.checkpoints and not options.keep_checkpoints:
            options.checkpoints.remove()
        model = self._copyValues(self.model_type()._resetUid(self.uid))
        model.fitted = Fitted.of(
            spark,
            algorithm,
            indexed,
            fit,
            timings,
            cleaned,
            options.checkpoints.resumed if options.checkpoints else None,
        )
        return model

    def needs_jar(self) -> bool:
        return (
            self.model_type.algorithm_type.uses_embeddings
            and not self.embeddings
            and self.getEmbedding() in WALK_METHODS
        )

    def _check_inputs(self, spark: SparkSession, algorithm: Algorithm) -> None:
        name = type(self).__name__
        if algorithm.uses_embeddings and not (self.trust or self.embeddings):
            raise InputError(f"{name} needs a graph (trust) or embeddings")
        if algorithm.graph_use == "required" and not (self.trust or algorithm.uses_embeddings):
            raise InputError(f"{name} needs a graph (trust)")
        if self.needs_jar():
            require_jar(spark)
        if self.initialModel and not isinstance(self.initialModel, self.model_type):
            raise InputError(f"{name} cannot start from a {type(self.initialModel).__name__}")
        earlier = self.initialModel.fitted.algorithm if self.initialModel else algorithm
        if (earlier.ranks, earlier.is_implicit) != (algorithm.ranks, algorithm.is_implicit):
            raise InputError(
                "a warm start needs the ranks and implicitPrefs of the model that it starts from"
            )

    def _embed(self, spark: SparkSession, indexed: IndexedData, run: Run) -> Array:
        settings = self.settings(EmbeddingSettings)
        # As a stage of one round, it shows in the progress and is kept in the checkpoints.
        return run.rounds(
            "embedding", {}, 1, lambda *_: {"vectors": embed(spark, indexed.data.graph, settings)}
        )["vectors"]

    def _checkpoints(
        self, spark: SparkSession, indexed: IndexedData, given: tuple[IdIndex, Array] | None
    ) -> FolderCheckpoints | None:
        job = self.settings(JobSettings)
        if job.checkpoint_dir is None:
            return None
        start = self.initialModel.fitted if self.initialModel else None
        identity = {
            "release": version("socialrec-spark"),
            "algorithm": type(self).__name__,
            "params": {
                name: value for name, value in self.values().items() if not name.startswith("checkpoint")
            },
            "data": indexed.fingerprint,
            "embeddings": given and digest(vectors_among(indexed.users, *given)),
            "start": start and digest(*(np.asarray(start.state[name]) for name in sorted(start.state))),
            "scale": asdict(indexed.data.scale),
        }
        return FolderCheckpoints(Location(spark, job.checkpoint_dir), identity, job.checkpoint_interval)

    def _write_contents(self, folder: Location) -> dict[str, Any]:
        if self.initialModel:
            self.initialModel.write_to(folder / "initialModel")
        return super()._write_contents(folder) | {"hasInitialModel": self.initialModel is not None}

    def _read_contents(self, folder: Location, metadata: dict[str, Any]) -> None:
        super()._read_contents(folder, metadata)
        if metadata["hasInitialModel"]:
            self.initialModel = self.model_type.read_from(folder / "initialModel")
            self.initialModel._hold_in_memory()
