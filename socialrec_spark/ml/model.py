"""What every fitted model can do."""

import time
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, ClassVar, Self

from pyspark.ml import Model
from pyspark.sql import DataFrame, SparkSession

from socialrec_spark.core.algorithm import Algorithm
from socialrec_spark.core.ids import IndexedData
from socialrec_spark.core.loop import Progress, Run
from socialrec_spark.core.scorer import Scorer
from socialrec_spark.core.settings import Settings, param_name, setting
from socialrec_spark.core.statistics import State
from socialrec_spark.core.training import Fit, train
from socialrec_spark.core.warm_start import WarmStart
from socialrec_spark.data.changes import Changes, apply_changes
from socialrec_spark.data.columns import id_field
from socialrec_spark.data.ingest import DataSettings, Sources
from socialrec_spark.engine import storage
from socialrec_spark.engine.filesystem import Location
from socialrec_spark.engine.outputs import column_named
from socialrec_spark.engine.predictions import predict
from socialrec_spark.engine.recommendations import Request, recommend
from socialrec_spark.errors import InputError
from socialrec_spark.graph.settings import EmbeddingSettings
from socialrec_spark.kernels.jit import Array
from socialrec_spark.ml.persistence import Stored
from socialrec_spark.ml.summary import Summary
from socialrec_spark.ml.vectors import frame_by_id, place_newcomers, vectors_among
from socialrec_spark.session import classic_session


@dataclass(frozen=True, kw_only=True)
class JobSettings(Settings):
    prediction_col: str = setting("prediction", "The column that `transform` adds.")
    checkpoint_dir: str | None = setting(None, "A folder for snapshots, from which a killed fit resumes.")
    checkpoint_interval: int = setting(5, "Rounds between snapshots.", at_least=1)


@dataclass(frozen=True)
class Fitted:
    spark: SparkSession
    algorithm: Algorithm
    indexed: IndexedData
    state: State
    summary: Summary

    @classmethod
    def of(
        cls,
        spark: SparkSession,
        algorithm: Algorithm,
        indexed: IndexedData,
        fit: Fit,
        timings: dict[str, float],
        cleaned: dict[str, int],
        resumed: dict[str, int] | None = None,
    ) -> "Fitted":
        data = indexed.data
        counts = {
            "users": data.users,
            "items": data.items,
            "ratings": data.ratings,
            "edges": data.follows.entries,
            "blocks": data.blocks.count,
        }
        return cls(
            spark,
            algorithm,
            indexed,
            fit.state,
            Summary(fit.history, timings, fit.stop_reason, counts, cleaned, resumed or {}),
        )


class RecommenderModel(Stored, Model):
    algorithm_type: ClassVar[type[Algorithm]]
    fitted: Fitted
    version: str | None = None  # the name of the folder that it was loaded from

    def __init_subclass__(cls) -> None:
        embedding = (EmbeddingSettings,) if cls.algorithm_type.uses_embeddings else ()
        cls.settings_types = (DataSettings, JobSettings, *embedding, cls.algorithm_type)
        super().__init_subclass__()

    @property
    def summary(self) -> Summary:
        return self.fitted.summary

    @property
    def userFactors(self) -> DataFrame:
        """id, features and bias, on a scale of 1-5."""
        return self._factors("user")

    @property
    def itemFactors(self) -> DataFrame:
        """id, features and bias, on a scale of 1-5."""
        return self._factors("item")

    def scorer(self) -> Scorer:
        return self._algorithm().scorer(self.fitted.state, self.fitted.indexed.data)

    def _algorithm(self) -> Algorithm:
        """The fitted maths, with the Params that may change after the fit as they are now."""
        algorithm = self.fitted.algorithm
        now = {name: self.getOrDefault(param_name(name)) for name in algorithm.scoring_settings}
        return replace(algorithm, **now)

    def _transform(self, dataset: DataFrame) -> DataFrame:
        classic_session(dataset)
        user, item = (
            id_field(dataset, name, "pairs").name for name in (self.getUserCol(), self.getItemCol())
        )
        indexed = self.fitted.indexed
        predictor = self._algorithm().predictor(self.fitted.state, indexed.data)
        return predict(dataset, user, item, self.getPredictionCol(), indexed, predictor)

    def recommendForAllUsers(
        self,
        numItems: int,
        *,
        items: DataFrame | None = None,
        exclude: DataFrame | None = None,
        explain: bool = False,
    ) -> DataFrame:
        """Each user's best items that the user has not rated, as ALS gives them.

        `items` lists what may be shown and `exclude` the pairs that may not. `explain` adds reasons.
        """
        return self.recommendForUserSubset(None, numItems, items=items, exclude=exclude, explain=explain)

    def recommendForUserSubset(
        self,
        dataset: DataFrame | None,
        numItems: int,
        *,
        items: DataFrame | None = None,
        exclude: DataFrame | None = None,
        explain: bool = False,
    ) -> DataFrame:
        """One list for each distinct user of `dataset`, known or not. See `recommendForAllUsers`."""
        return self.lists(dataset, numItems, items, exclude, explain).drop("coldStart")

    def lists(
        self,
        dataset: DataFrame | None,
        numItems: int,
        items: DataFrame | None,
        exclude: DataFrame | None,
        explain: bool,
    ) -> DataFrame:
        """`recommendForUserSubset`, with a `coldStart` flag for each user."""
        user, item, scorer = self.getUserCol(), self.getItemCol(), self.scorer()
        if numItems < 1:
            raise InputError(f"the number of items must be at least 1, not {numItems}")
        if explain and not scorer.signals:
            raise InputError(f"{type(self).__name__} gives no reasons; SPMFPlus does")

        def ids(frame: DataFrame | None, source: str, *names: str) -> DataFrame | None:
            return frame and frame.select(
                *(column_named(id_field(frame, name, source).name) for name in names)
            )

        request = Request(
            numItems,
            ids(dataset, "users", user),
            ids(items, "items", item),
            ids(exclude, "exclude", user, item),
            explain,
        )
        return recommend(self.fitted.spark, request, user, item, self.fitted.indexed, scorer)

    def update(
        self,
        ratings: DataFrame | None = None,
        trust: DataFrame | None = None,
        *,
        unfollows: DataFrame | None = None,
        forget: DataFrame | None = None,
        sources: Sources | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """A new model with these changes folded in, or this one if they change nothing."""
        started, old = time.perf_counter(), self.fitted
        algorithm = old.algorithm
        if not algorithm.takes_graph:
            trust = unfollows = None
        changes = Changes(ratings, trust, unfollows, forget)
        indexed = apply_changes(
            old.indexed, changes, self.settings(DataSettings), sources or Sources(), algorithm.is_implicit
        )
        if indexed.fingerprint == old.indexed.fingerprint:
            indexed.data.blocks.release()
            return self
        if old.indexed.data.embeddings is not None:
            kept = vectors_among(indexed.users, old.indexed.users, old.indexed.data.embeddings)
            indexed = replace(
                indexed, data=replace(indexed.data, embeddings=place_newcomers(kept, indexed.data.follows))
            )
        merged = time.perf_counter()
        run = Run(progress, warm_start=WarmStart(old.state, old.indexed, indexed), updating=True)
        fit = train(algorithm, indexed.data, run)._replace(stop_reason="updated an earlier model")
        timings = {"indexing": merged - started, "training": time.perf_counter() - merged}
        updated = self.copy()
        updated.fitted, updated.version = Fitted.of(old.spark, algorithm, indexed, fit, timings, {}), None
        return updated

    def unpersist(self) -> None:
        """Free the executors' copy of the ratings now, rather than when Spark's cleaner gets to it."""
        self.fitted.indexed.data.uncache()

    def _factors(self, side: str) -> DataFrame:
        vectors: Array | None = self.fitted.state.get(f"{side}_vectors")
        if vectors is None:
            raise AttributeError(f"{type(self).__name__} has no {side} factors")
        index = getattr(self.fitted.indexed, f"{side}s")
        return frame_by_id(self.fitted.spark, "id", index, features=vectors[:, :-1], bias=vectors[:, -1])

    def _write_contents(self, folder: Location) -> dict[str, Any]:
        fitted = self.fitted
        settings = {param_name(name): value for name, value in asdict(fitted.algorithm).items()}
        fit = storage.write_fit(folder, fitted.indexed, fitted.state)
        return {"fittedWith": settings, "summary": asdict(fitted.summary), "fit": fit}

    def _read_contents(self, folder: Location, metadata: dict[str, Any]) -> None:
        given, names = metadata["fittedWith"], (field.name for field in fields(self.algorithm_type))
        algorithm = self.algorithm_type(
            **{name: given[param_name(name)] for name in names if param_name(name) in given}
        )
        self.fitted = Fitted(
            folder.spark,
            algorithm,
            *storage.read_fit(folder, metadata["fit"]),
            Summary(**metadata["summary"]),
        )
        self.version = folder.name

    def _hold_in_memory(self) -> None:
        self.fitted.indexed.data.blocks.sum(lambda block, _: {"ratings": block.ratings.entries})


def load_model(path: str, version: str | None = None) -> RecommenderModel:
    """A model of any algorithm, saved from Python or by a job. By default, a job's live version."""
    return RecommenderModel.read().load(path, version)  # type: ignore[call-arg]
