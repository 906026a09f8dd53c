"""What happened in a fit."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Summary:
    history: list[dict[str, Any]]  # for each round: stage, round, seconds, and the algorithm's own measures
    timings: dict[str, float]  # seconds
    stopReason: str
    counts: dict[str, int]  # users, items, ratings, edges, blocks
    cleaned: dict[str, int]  # rows that were merged or dropped, by cause
    # For each stage, the rounds taken from a checkpoint.
    resumed: dict[str, int] = field(default_factory=dict)

    @property
    def totalIterations(self) -> int:
        return len(self.history)
