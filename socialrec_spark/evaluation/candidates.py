"""What `compare`, `tune` and `reproduce` try: an algorithm by name, with its Params."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from socialrec_spark.core.algorithm import Algorithm
from socialrec_spark.core.settings import param_name
from socialrec_spark.data.ingest import DataSettings
from socialrec_spark.errors import InputError
from socialrec_spark.evaluation.als import ALS, ImplicitALS
from socialrec_spark.evaluation.fitting import Extract
from socialrec_spark.graph.settings import WALK_METHODS, EmbeddingSettings
from socialrec_spark.ml.names import ESTIMATORS, WITHOUT_GRAPH
from socialrec_spark.ml.params import SettingsParams
from socialrec_spark.ml.registry import estimator_for

SPARKS_OWN: dict[str, type[Algorithm]] = {"als": ALS, "als-implicit": ImplicitALS}


class DataParams(SettingsParams):
    """The Params that describe the data, and so are the same for every candidate of a run."""

    settings_types = (DataSettings,)

    @classmethod
    def of_the_run(cls) -> set[str]:
        """Those that a candidate cannot have a value of its own for."""
        return cls.declared.keys() - {"seed", "directed"}


@dataclass(frozen=True)
class Candidate:
    """`algorithm` is an `--algorithm` name, `als` or `als-implicit`, and `params` go by their Param names.

    With `shuffled_graph` the fit, and its embeddings, get a degree-preserving shuffle of the graph.
    `extract(state, training data)` returns a little JSON about each fit. It runs in a Spark task, and saved
    results are told apart by its name, so it should be a function at the top of a module.
    """

    label: str
    algorithm: str
    params: Mapping[str, Any] = field(default_factory=dict)
    shuffled_graph: bool = False
    extract: Extract | None = None

    def __post_init__(self) -> None:
        if shared := sorted(self.params.keys() & DataParams.of_the_run()):
            raise InputError(f"{self.label}: {shared[0]} describes the data, so set it for the whole run")
        self.values()

    def holder(self) -> SettingsParams:
        """The estimator, or its like for Spark's ALS, with these Params set."""
        if self.algorithm in SPARKS_OWN:
            kind = type("ALS", (SettingsParams,), {"settings_types": (SPARKS_OWN[self.algorithm],)})
            return kind(**self.params)
        if self.algorithm not in ESTIMATORS:
            names = ", ".join([*ESTIMATORS, *SPARKS_OWN])
            raise InputError(f"there is no algorithm {self.algorithm!r}; choose from {names}")
        return estimator_for(self.algorithm).setParams(**self.params)

    def maths(self) -> Algorithm:
        holder = self.holder()
        return holder.settings(next(kind for kind in holder.settings_types if issubclass(kind, Algorithm)))

    def embedding(self) -> EmbeddingSettings | None:
        return self.holder().settings(EmbeddingSettings) if self.maths().uses_embeddings else None

    def values(self) -> dict[str, Any]:
        """Every Param that shapes the fit, with the defaults filled in."""
        parts = [part for part in (self.maths(), self.embedding()) if part]
        own = {param_name(each.name): getattr(part, each.name) for part in parts for each in fields(part)}
        return own | ({"directed": self.holder().getDirected()} if "directed" in self.params else {})

    @property
    def takes_graph(self) -> bool:
        return self.algorithm not in WITHOUT_GRAPH and self.maths().takes_graph

    @property
    def needs_graph(self) -> bool:
        return self.maths().graph_use == "required" or self.maths().uses_embeddings

    @property
    def needs_jar(self) -> bool:
        embedding = self.embedding()
        return embedding is not None and embedding.embedding in WALK_METHODS
