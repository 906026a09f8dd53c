"""A whole analysis."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import pandas as pd

from socialrec_spark.core.ids import IndexedData
from socialrec_spark.evaluation.analysis.observations import observations
from socialrec_spark.evaluation.analysis.ratings import rating_tables
from socialrec_spark.evaluation.analysis.similarity import similarity_tables
from socialrec_spark.evaluation.analysis.summary import degree_tables, sizes
from socialrec_spark.evaluation.claims import Claim

DEFAULT_PAIRS = 200_000


@dataclass(frozen=True)
class Analysis:
    """`tables` are distribution, similarity, samples, degrees and degree_curves, and with a graph
    by_friends and by_common_friends. A column ending in Margin is half of a 95% interval."""

    summary: dict[str, Any]
    cleaned: dict[str, int]
    tables: dict[str, pd.DataFrame]
    report: str | None = None  # the page's URI, if one was written

    @classmethod
    def of(cls, indexed: IndexedData, cleaned: dict[str, int], pairs: int, seed: int) -> Self:
        shares, by_rating = rating_tables(indexed.data)
        summary = sizes(indexed.data) | shares | {"fingerprint": indexed.fingerprint, "seed": seed}
        return cls(
            summary,
            cleaned,
            by_rating | similarity_tables(indexed.data, pairs, seed) | degree_tables(indexed),
        )

    @property
    def observations(self) -> list[Claim]:
        return observations(self.summary, self.tables)

    def as_json(self) -> dict[str, Any]:
        judged = [asdict(claim) for claim in self.observations]
        return {"summary": self.summary, "cleaned": self.cleaned, "observations": judged, **self.tables}
