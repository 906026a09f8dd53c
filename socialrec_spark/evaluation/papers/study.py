"""What the two reproductions share: the plan of a run, its fits, and how claims are judged."""

import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from socialrec_spark.evaluation.claims import Claim, Verdict, show_claims
from socialrec_spark.evaluation.intervals import ERRORS
from socialrec_spark.evaluation.report import Cell, Page
from socialrec_spark.evaluation.trials import Candidate, Result, pooled

T = TypeVar("T")

TOLERANCE = 0.01  # how far above a published error still counts as reaching it
CLEARLY = (
    "Clearly means that the 95% interval of the paired difference, by a jackknife over users, leaves out 0."
)
OUR_BASELINES = (
    "The other methods are this project's, with its defaults, and not the programs that the authors ran. "
    "Bias is in neither paper; it is here for reference."
)


@dataclass(frozen=True)
class Plan:
    quick: bool
    repeats: int
    seed: int

    def candidate(self, label: str, algorithm: str, extract: Any = None, **params: Any) -> Candidate:
        return Candidate(label, algorithm, params | {"seed": self.seed}, extract=extract)


class Findings(NamedTuple):
    page: Page
    claims: list[Claim]
    tables: dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Fits:
    """Candidates on the same splits. A value is NaN where a fit failed."""

    results: list[Result]

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(result.label for result in self.results))

    def of(self, label: str) -> list[Result]:
        return [result for result in self.results if result.label == label]

    def value(self, label: str, metric: str) -> float:
        found = pooled(self.results, label, metric)
        return found["value"] if found else np.nan

    def best(self, labels: Iterable[str], metric: str) -> str:
        sign = 1 if metric in ERRORS else -1
        return min(labels, key=lambda label: np.nan_to_num(sign * self.value(label, metric), nan=np.inf))

    def beats(self, label: str, other: str, metric: str) -> bool | None:
        """Whether it is clearly better."""
        gap = pooled(self.results, label, metric, minus=other)
        if gap is None or gap["low"] is None or gap["high"] is None:
            return None
        return gap["high"] < 0 if metric in ERRORS else gap["low"] > 0

    def peaks_at(self, label: str, metric: str) -> bool | None:
        """In a sweep: it beats the first candidate, and none beats it. A flat sweep has no peak."""
        is_beaten = any(self.beats(other, label, metric) for other in self.labels)
        return self.beats(label, self.labels[0], metric) and not is_beaten

    def rows(self, *metrics: str) -> Iterator[dict[str, Any]]:
        for label in self.labels:
            for metric in metrics:
                found = pooled(self.results, label, metric) or dict.fromkeys(("value", "low", "high"), np.nan)
                yield {"method": label, "metric": metric, **found, "splits": len(self.of(label))}


def all_hold(verdicts: Iterable[bool | None]) -> bool | None:
    """One failure settles it; otherwise one unknown, or nothing to judge, leaves it open."""
    found = set(verdicts)
    return False if False in found else True if found == {True} else None


def judged(text: str, rule: str, studies: Mapping[str, T], judge: Callable[[T], Verdict]) -> Claim:
    """A claim that must hold on every data set."""
    verdicts = {name: judge(study) for name, study in studies.items()}
    evidence = " ".join(f"{name.title()}: {evidence}" for name, (_, evidence) in verdicts.items())
    holds = all_hold(holds for holds, _ in verdicts.values())
    return Claim(text, rule, holds, evidence or "This run has no data set for it.")


def papers_params(paper: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / f"{paper}-paper.toml").read_text("utf-8"))["params"]


def show_settings(page: Page, paper: str) -> None:
    ours = Candidate(paper, paper).values()
    page.table(
        ["Param", "The paper's", "Our default"],
        [
            [name, str(value), Cell(str(ours[name]), "" if value == ours[name] else "strong")]
            for name, value in papers_params(paper).items()
        ],
        f"The settings in conf/{paper}-paper.toml. Defaults that differ are bold.",
    )


def show_failures(page: Page, name: str, fits: Iterable[Fits]) -> None:
    failed = {result.label: result.error for each in fits for result in each.results if result.error}
    for label, error in failed.items():
        page.finding(f"{label} failed on {name.title()}: {error}", "bad")


def extent(plan: Plan, measured: str) -> str:
    return f"A {'quick' if plan.quick else 'full'} run: {measured}; seed {plan.seed}."


def show_verdicts(page: Page, claims: list[Claim]) -> None:
    verdicts = [claim.holds for claim in claims]
    page.heading("The paper's claims")
    page.facts(
        {
            "Hold": verdicts.count(True),
            "Do not hold": verdicts.count(False),
            "Not tested": verdicts.count(None),
        }
    )
    show_claims(page, claims)
    page.note(
        f"A claim must hold on every data set, with our default settings unless it says otherwise. {CLEARLY}"
    )
