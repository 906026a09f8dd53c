"""A search as files, as a page and as text."""

import json
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from socialrec_spark.evaluation.intervals import ERRORS, judged, loss
from socialrec_spark.evaluation.report import COLOURS, GREY, Cell, Page, ReportFolder, plot
from socialrec_spark.evaluation.report.folder import plain
from socialrec_spark.evaluation.search import size_of
from socialrec_spark.evaluation.study_report import (
    TONES,
    add_provenance,
    add_sizes,
    difference_cell,
    direction_of,
    listed,
    new_page,
    value_cell,
)
from socialrec_spark.evaluation.verdict import title_of, with_interval

Tuning = dict[str, Any]

_MOST_ROWS = 15
_PANELS_IN_A_ROW = 4


def write(tuning: Tuning, folder: ReportFolder) -> None:
    folder.write_text("tuned.toml", as_toml(tuning))
    folder.write_json("results.json", tuning)
    folder.write_page(page_of(tuning))


def as_toml(tuning: Tuning) -> str:
    """Params are numbers, text, booleans or pairs of numbers, all of which TOML writes as JSON does."""
    params = (
        f"{name} = {json.dumps(plain(value), ensure_ascii=False)}" for name, value in tuning["params"].items()
    )
    score = f"{title_of(tuning['metric'], tuning['k'])} {tuning['best']['score']['value']:.4f}"
    comment = f"# Validation {score} on the data with checksum {tuning['data']['checksum']}."
    return "\n".join([comment, f'algorithm = "{tuning["algorithm"]}"', "", "[params]", *params, ""])


def as_text(tuning: Tuning) -> str:
    return "\n".join([_finding(tuning), f"Best: {listed(tuning['best']['params'])}", *_cautions(tuning)])


def _finding(tuning: Tuning) -> str:
    best, count = tuning["best"], len(tuning["trials"])
    score = f"a validation {title_of(tuning['metric'], tuning['k'])} of {best['score']['value']:.4f}"
    if best == tuning["trials"][0]:
        return f"The starting Params are the best of {count} settings, with {score}."
    if best["minusStart"] is None:
        return f"The best of {count} settings has {score}; the starting Params failed."
    doubt = ", which may be chance" if judged(tuning["metric"], best["minusStart"]) == "unclear" else ""
    change = with_interval(best["minusStart"])
    return f"The best of {count} settings has {score}: {change} from the starting Params{doubt}."


def _cautions(tuning: Tuning) -> list[str]:
    best, failed = tuning["best"]["params"], [trial for trial in tuning["trials"] if trial["error"]]
    at_an_end = [
        name
        for name, values in tuning["space"].items()
        if len(values) > 2
        and not isinstance(values[0], str)
        and best[name] in (min(values), max(values))
        and best[name]
    ]
    cautions = [f"At an end of the values tried, so a wider space may do better: {', '.join(at_an_end)}."]
    return (cautions if at_an_end else []) + [
        f"{len(failed)} setting(s) failed, such as {listed(trial['params'])}: {trial['error']}"
        for trial in failed[:1]
    ]


def page_of(tuning: Tuning) -> Page:
    metric, best, space = tuning["metric"], tuning["best"], tuning["space"]
    page = new_page(f"Tuning {tuning['algorithm']}", tuning)
    page.finding(_finding(tuning), TONES[judged(metric, best["minusStart"])])
    for caution in _cautions(tuning):
        page.finding(caution, "muted")
    add_sizes(page, tuning)

    page.heading("The best Params")
    rows = [
        [
            name,
            Cell(str(best["params"][name]), "strong"),
            str(tuning["trials"][0]["params"][name]),
            ", ".join(map(str, values)),
        ]
        for name, values in space.items()
    ]
    page.table(["Param", "Best", "At the start", "Space"], rows)
    page.note(
        "They are in tuned.toml, for --config. The winner was picked on these same splits, so its score and "
        "its gain flatter it: measure it on ratings that the search did not see."
    )

    page.heading("The search")
    how = "A grid tried all" if tuning["search"] == "grid" else "Optuna's TPE sampler chose among"
    page.text(f"{how} {size_of(space):,} combinations. Each setting was fitted on every split.")
    page.figure(_progress_plot(tuning), "Each setting in the order tried, and the best so far.")
    page.figure(
        _params_plot(tuning), "Each setting by the value of one Param. The line joins each value's best."
    )
    ranked = sorted(tuning["trials"], key=lambda trial: loss(metric, trial["score"]))[:_MOST_ROWS]
    rows = [
        [
            trial["label"],
            *map(str, trial["params"].values()),
            value_cell(trial["score"], "strong" if trial == best else ""),
            None if trial == tuning["trials"][0] else difference_cell(metric, trial["minusStart"]),
            Cell(trial["fitSeconds"]),
        ]
        for trial in ranked
    ]
    header = ["Setting", *space, title_of(metric, tuning["k"]), "Minus the start", "Seconds a fit"]
    page.table(header, rows, f"The best {len(ranked)} of {len(tuning['trials'])} settings")

    page.heading("How this was run")
    add_provenance(page, tuning)
    page.table(["Starting Params"], [[listed(tuning["startParams"])]])
    return page


def _scores(tuning: Tuning) -> np.ndarray:
    return np.array([trial["score"]["value"] if trial["score"] else np.nan for trial in tuning["trials"]])


def _better_of(tuning: Tuning) -> np.ufunc:
    return np.fmin if tuning["metric"] in ERRORS else np.fmax


def _progress_plot(tuning: Tuning) -> Figure:
    scores = _scores(tuning)
    with plot(height=2.8) as (figure, (axes,)):
        axes.plot(scores, "o", color=GREY, label="a setting")
        axes.plot(_better_of(tuning).accumulate(scores), drawstyle="steps-post", label="best so far")
        axes.axhline(scores[0], color=COLOURS[1], linestyle="--", linewidth=1, label="starting Params")
        axes.locator_params(axis="x", integer=True)
        axes.set_title(direction_of(tuning["metric"], tuning["k"]))
        axes.set_xlabel("trial")
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def _params_plot(tuning: Tuning) -> Figure:
    scores, names = _scores(tuning), list(tuning["space"])
    rows = -(-len(names) // _PANELS_IN_A_ROW)
    with plot(rows, -(-len(names) // rows), height=2.5) as (figure, panels):
        for axes, name in zip(panels, names, strict=False):
            given = [trial["params"][name] for trial in tuning["trials"]]
            values = sorted(set(given), key=lambda value: (value is not None, value))
            places = np.array([values.index(value) for value in given])
            axes.plot(places, scores, "o", color=GREY, alpha=0.6)
            axes.plot([_better_of(tuning).reduce(scores[places == at]) for at in range(len(values))], "o-")
            axes.set_xticks(range(len(values)), [str(value) for value in values])
            axes.set_title(name)
        panels[0].set_ylabel(title_of(tuning["metric"], tuning["k"]))
        for axes in panels[len(names) :]:
            axes.set_visible(False)
    return figure
