"""A comparison as files, as a page and as text."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from socialrec_spark.evaluation.intervals import judged, loss
from socialrec_spark.evaluation.metrics import ACTIVITY, FEW_WITH_FRIEND, GROUPS
from socialrec_spark.evaluation.report import COLOURS, GREY, Cell, Page, ReportFolder, plot
from socialrec_spark.evaluation.report.page import Tone
from socialrec_spark.evaluation.study_report import (
    add_provenance,
    add_sizes,
    difference_cell,
    direction_of,
    listed,
    margin_of,
    new_page,
    value_cell,
)
from socialrec_spark.evaluation.verdict import title_of

Comparison = dict[str, Any]

_ACTIVITY = [name for name, _, _ in ACTIVITY]
_GRAPH_TONES: dict[str, Tone] = {"helps": "good", "hurts": "bad", "mixed": ""}
_MOST_LINES = 4
_LONGEST_IN_A_PLOT = 25  # characters; longer labels would leave the axes no room


def write(comparison: Comparison, folder: ReportFolder) -> None:
    fits = (
        {key: fit[key] for key in ("model", "split", "fitSeconds")} | {"group": group} | metrics
        for fit in comparison["fits"]
        for group, metrics in fit["metrics"].items()
    )
    folder.write_json("results.json", comparison)
    folder.write_csv("summary.csv", list(_summary_rows(comparison)))
    folder.write_csv("splits.csv", list(fits))
    folder.write_page(page_of(comparison))


def _summary_rows(comparison: Comparison) -> Iterator[dict[str, Any]]:
    for label, model in comparison["models"].items():
        for group, metrics in model["metrics"].items():
            for metric in filter(metrics.get, metrics):
                row = {"model": label, "group": group, "metric": metric, **metrics[metric]}
                for kind in ("minusBaseline", "minusBest"):
                    difference = model[kind][group][metric] or {}
                    row |= {kind + end.title(): difference.get(end) for end in ("value", "low", "high")}
                yield row


def as_text(comparison: Comparison) -> str:
    metrics, width = comparison["metrics"], max(map(len, ["model", *comparison["models"]]))
    titles = "".join(f"{title_of(metric, comparison['k']):>18}" for metric in metrics)
    lines = [f"{'model':<{width}}{titles}{'fit, s':>9}"]
    for label, model in comparison["models"].items():
        found = (model["metrics"]["all"][metric] for metric in metrics)
        cells = (f"{each['value']:.4f} ± {margin_of(each):.4f}" if each else "-" for each in found)
        lines.append(f"{label:<{width}}{''.join(f'{cell:>18}' for cell in cells)}{model['fitSeconds']:>9.2f}")
    return "\n".join(
        [*lines, "", *_failures(comparison), *_winners(comparison), comparison["graph"]["sentence"]]
    )


def _headline_metrics(comparison: Comparison) -> list[str]:
    return [metric for metric in ("rmse", "ndcg") if metric in comparison["metrics"]]


def _failures(comparison: Comparison) -> list[str]:
    return [f"{label} failed and is left out: {error}" for label, error in comparison["failed"].items()]


def _winners(comparison: Comparison) -> Iterator[str]:
    models = comparison["models"]
    for metric in _headline_metrics(comparison):
        best = comparison["best"][metric]
        behind = {
            label: model["minusBest"]["all"][metric] for label, model in models.items() if label != best
        }
        close = [label for label, gap in behind.items() if gap and judged(metric, gap) == "unclear"]
        task = "predicts ratings" if metric == "rmse" else "ranks"
        value = models[best]["metrics"]["all"][metric]["value"]
        lead = f"too close to {', '.join(close)} to call" if close else "clearly ahead of the rest"
        yield f"{best} {task} best, with {title_of(metric, comparison['k'])} {value:.4f}: {lead}."


def page_of(comparison: Comparison) -> Page:
    page, graph = new_page("Which model, and does the graph help?", comparison), comparison["graph"]
    for sentence in _winners(comparison):
        page.finding(sentence)
    page.finding(graph["sentence"], _GRAPH_TONES.get(graph["verdict"], "muted"))
    for sentence in _failures(comparison):
        page.finding(sentence, "bad")
    add_sizes(page, comparison)
    _add_models(page, comparison)
    if comparison["metrics"]:
        _add_differences(page, comparison)
        _add_activity(page, comparison)
    if graph["verdict"] != "untested":
        _add_graph(page, comparison)
    page.heading("How this was run")
    add_provenance(page, comparison)
    page.table(
        ["Model", "Params"], [(label, listed(m["params"])) for label, m in comparison["models"].items()]
    )
    return page


def _titles(comparison: Comparison) -> list[str]:
    return [title_of(metric, comparison["k"]) for metric in comparison["metrics"]]


def _add_models(page: Page, comparison: Comparison) -> None:
    def row(label: str, model: dict[str, Any]) -> list[Any]:
        embedding = f"+ {model['embeddingSeconds']:.1f} once to embed" if model["embeddingSeconds"] else ""
        return [
            Cell(label, note="uses the graph" if model["usesGraph"] else ""),
            *(
                value_cell(found, "strong" if comparison["best"][metric] == label else "")
                for metric, found in model["metrics"]["all"].items()
            ),
            model["coverage"],
            Cell(
                model["fitSeconds"],
                note=embedding or ("on Spark" if model["distributed"] else ""),
            ),
        ]

    page.heading("The models")
    header = ["Model", *_titles(comparison), "Coverage", "Seconds a fit"]
    page.table(header, [row(label, model) for label, model in comparison["models"].items()])
    page.note(
        "The best value is bold. Ranking covers the whole catalogue, less the user's training items; "
        "coverage is the share of items that reach someone's list. A fit runs in one task unless it says "
        "“on Spark”, where its time includes Spark's scheduling."
    )


def _add_differences(page: Page, comparison: Comparison) -> None:
    page.heading("Paired differences")
    page.text(
        "All models are tested on the same rows, so the difference between two is known more exactly than "
        "either value. Errors are set against bias, and rankings against popularity."
    )
    if _headline_metrics(comparison):
        page.figure(
            _differences_plot(comparison), "Differences with 95% intervals. Blue models use the graph."
        )
    for kind, others, itself in (
        ("minusBaseline", comparison["baselines"], "baseline"),
        ("minusBest", comparison["best"], "best"),
    ):
        rows = [
            [label]
            + [
                Cell(itself, "muted") if others[metric] == label else difference_cell(metric, difference)
                for metric, difference in model[kind]["all"].items()
            ]
            for label, model in comparison["models"].items()
        ]
        page.table(["Model", *_titles(comparison)], rows, f"Each model minus the {itself}")
    page.note("Green is clearly better and orange clearly worse; a grey interval includes zero.")


def _shortened(labels: list[str]) -> list[str]:
    end = _LONGEST_IN_A_PLOT // 2
    return [each if len(each) <= _LONGEST_IN_A_PLOT else f"{each[:end]}…{each[-end:]}" for each in labels]


def _differences_plot(comparison: Comparison) -> Figure:
    models, metrics = comparison["models"], _headline_metrics(comparison)
    with plot(1, len(metrics), height=1.1 + 0.3 * len(models)) as (figure, panels):
        for axes, metric in zip(panels, metrics, strict=True):
            found = {label: model["minusBaseline"]["all"][metric] for label, model in models.items()}
            labels = sorted(filter(found.get, found), key=lambda label: -loss(metric, found[label]))
            for place, label in enumerate(labels):
                colour = COLOURS[0] if models[label]["usesGraph"] else GREY
                axes.errorbar(
                    found[label]["value"], place, xerr=margin_of(found[label]), fmt="o", color=colour
                )
            axes.axvline(0, color=GREY, linewidth=1)
            axes.set_yticks(range(len(labels)), _shortened(labels))
            axes.locator_params(axis="x", nbins=6)
            axes.set_title(direction_of(metric, comparison["k"]))
            axes.set_xlabel(f"minus {comparison['baselines'][metric]}")
    return figure


def _add_activity(page: Page, comparison: Comparison) -> None:
    groups = [group for group in (*_ACTIVITY, FEW_WITH_FRIEND) if comparison["testRows"][group]]
    page.heading("By user activity")
    page.text("Users are grouped by their number of training ratings.")
    page.figure(
        _activity_plot(comparison),
        f"Differences from the baseline with 95% intervals, for at most the {_MOST_LINES} best models.",
    )
    for metric in _headline_metrics(comparison):
        rows: list[list[Any]] = [
            [label, *(value_cell(model["metrics"][group][metric]) for group in groups)]
            for label, model in comparison["models"].items()
            if model["metrics"]["all"][metric]
        ]
        rows.append([Cell(cell, "muted") for cell in ("test rows", *map(comparison["testRows"].get, groups))])
        page.table(["Model", *groups], rows, direction_of(metric, comparison["k"]))


def _activity_plot(comparison: Comparison) -> Figure:
    models, metrics = comparison["models"], _headline_metrics(comparison)
    groups = [group for group in _ACTIVITY if comparison["testRows"][group]]
    colours = {label: COLOURS[place % len(COLOURS)] for place, label in enumerate(models)}
    with plot(1, len(metrics), height=3.9) as (figure, panels):
        for axes, metric in zip(panels, metrics, strict=True):
            baseline = comparison["baselines"][metric]
            overall = {label: model["minusBaseline"]["all"][metric] for label, model in models.items()}
            labels = [label for label in overall if overall[label] and label != baseline]
            labels = sorted(labels, key=lambda label: loss(metric, overall[label]))[:_MOST_LINES]
            lines = []
            for place, label in enumerate(labels):
                found = [models[label]["minusBaseline"][group][metric] for group in groups]
                values, margins = np.array(
                    [(f["value"], margin_of(f)) if f else (np.nan, 0) for f in found]
                ).T
                places = np.arange(len(groups)) + 0.06 * (place - (len(labels) - 1) / 2)
                lines.append(
                    axes.errorbar(places, values, margins, fmt="o-", color=colours[label], linewidth=1.2)
                )
            axes.axhline(0, color=GREY, linewidth=1)
            axes.set_xticks(range(len(groups)), groups)
            axes.set(xlabel="training ratings of the user", ylabel=f"minus {baseline}")
            axes.set_title(direction_of(metric, comparison["k"]))
            axes.legend(
                lines,
                _shortened(labels),
                loc="upper center",
                bbox_to_anchor=(0.5, -0.2),
                ncols=2,
                fontsize=8.5,
            )
    return figure


def _add_graph(page: Page, comparison: Comparison) -> None:
    graph, counts = comparison["graph"], comparison["testRows"]
    page.heading("Does the graph help?")
    page.text(
        "Of the models that use the graph, the best at predicting ratings and the best at ranking were "
        "fitted again on a shuffle of it, in which each user has as many friends, but other ones. What the "
        "real graph gains over the shuffle is owed to who is linked to whom."
    )
    rows = [
        [
            f"{group} training ratings" if group in _ACTIVITY else group,
            counts[group],
            *(difference_cell(metric, each) for metric, each in graph["minusShuffled"][group].items()),
        ]
        for group in GROUPS
        if counts[group]
    ]
    titles = [f"{title_of(metric, comparison['k'])} of {label}" for metric, label in graph["models"].items()]
    page.table(["Test rows", "Count", *titles], rows, "The real graph minus the shuffled one")
    page.note(
        "A row is cold if its user or its item has no training rating. Among this many intervals, about one "
        "in twenty leaves out zero by chance."
    )
