"""Results as text for stdout."""

import click

from socialrec_spark.evaluation.metrics import MAIN_GROUPS, Metrics
from socialrec_spark.ml.summary import Summary

_CLEANED = {
    "repeatedPairs": "repeated pair(s) merged",
    "repeatedEdges": "repeated edge(s) dropped",
    "selfLoops": "self-loop(s) dropped",
    "nonPositiveEdges": "edge(s) of weight zero or less dropped",
    "cancelledEdges": "edge(s) cancelled by those",
    "skippedRows": "bad row(s) skipped",
}


def show_summary(summary: Summary) -> None:
    click.echo("Data: " + ", ".join(f"{count:,} {name}" for name, count in summary.counts.items()))
    if cleaned := [f"{count:,} {_CLEANED[name]}" for name, count in summary.cleaned.items() if count]:
        click.echo("Cleaned: " + ", ".join(cleaned))
    timings = ", ".join(f"{name} {seconds:.1f} s" for name, seconds in summary.timings.items())
    click.echo(f"Fit: {summary.stopReason}; {timings}")
    if summary.history and summary.counts["edges"] and "eta0" in (last := summary.history[-1]):
        click.echo(f"Influence: E[eta0] = {last['eta0']:.4f}, E[eta1] = {last['eta1']:.4f}")


def show_metrics(results: dict[str, dict[str, Metrics]], k: int) -> None:
    titles = {
        "mae": "MAE",
        "rmse": "RMSE",
        "ndcg": f"NDCG@{k}",
        "recall": f"recall@{k}",
        "coverage": f"cover@{k}",
        "fullNdcg": "full NDCG",
    }
    click.echo(f"{'rows':<16}{'model':<12}" + "".join(f"{title:>11}" for title in titles.values()))
    for group in MAIN_GROUPS:
        for number, (name, groups) in enumerate(results.items()):
            metrics = groups[group]
            label = "" if number else f"{group} {metrics['rows']:,}"
            cells = ("-" if metrics[key] is None else f"{metrics[key]:.4f}" for key in titles)
            click.echo(f"{label:<16}{name:<12}" + "".join(f"{cell:>11}" for cell in cells))
