"""A paper's claim, judged by a rule on our numbers."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from socialrec_spark.evaluation.report import Cell, Page

Verdict = tuple[bool | None, str]  # whether a claim holds, and the evidence


@dataclass(frozen=True)
class Claim:
    text: str
    rule: str
    holds: bool | None  # None if the run lacks the numbers to tell
    evidence: str
    verdict: str = field(init=False)

    def __post_init__(self) -> None:
        verdict = "not tested" if self.holds is None else "holds" if self.holds else "does not hold"
        object.__setattr__(self, "verdict", verdict)


def show_claims(page: Page, claims: Iterable[Claim]) -> None:
    def verdict(claim: Claim) -> Cell:
        return Cell(claim.verdict, "muted" if claim.holds is None else "good" if claim.holds else "bad")

    page.table(
        ["Claim", "Verdict", "Measured here"],
        [[Cell(claim.text, note=f"Rule: {claim.rule}"), verdict(claim), claim.evidence] for claim in claims],
    )
