"""Findings as sentences."""

from typing import Any

from socialrec_spark.evaluation.intervals import Estimate, judged

_OPENINGS = {
    "helps": "The graph helps",
    "hurts": "The graph hurts",
    "mixed": "The graph helps one measure and hurts the other",
    "unclear": "The graph makes no measurable difference",
}


def title_of(metric: str, k: int | None) -> str:
    titles = {"ndcg": f"NDCG@{k}", "recall": f"recall@{k}", "fullNdcg": "full-list NDCG"}
    return titles.get(metric, metric.upper())


def with_interval(difference: Estimate) -> str:
    if difference["low"] is None:
        return f"{difference['value']:+.4f} (too few users for an interval)"
    return f"{difference['value']:+.4f} (95% interval {difference['low']:+.4f} to {difference['high']:+.4f})"


def graph_verdict(graph: dict[str, Any], has_graph: bool, k: int | None) -> tuple[str, str]:
    """One of helps, hurts, mixed, unclear and untested, and the sentence that says so."""
    overall = graph["minusShuffled"]["all"]
    changes = {metric: overall[metric] for metric in ("rmse", "ndcg") if overall.get(metric)}
    if not changes:
        if graph["models"]:
            reason = "the fit on the shuffled graph could not be measured"
        else:
            reason = "no model that uses it was fitted" if has_graph else "none was given"
        return "untested", f"The graph was not tested: {reason}."
    seen = {judged(metric, change) for metric, change in changes.items()} - {"unclear"}
    verdict = {(): "unclear", ("better",): "helps", ("worse",): "hurts"}.get(tuple(seen), "mixed")
    opening = _OPENINGS[verdict]
    clear = [metric for metric, change in changes.items() if judged(metric, change) != "unclear"]
    if len(clear) == 1 < len(changes):
        opening += " rating prediction" if clear == ["rmse"] else " ranking"
    amounts = " and ".join(
        f"the {title_of(metric, k)} of {graph['models'][metric]} by {with_interval(change)}"
        for metric, change in changes.items()
    )
    return verdict, f"{opening}: set against a shuffle with the same degrees, it changes {amounts}."
