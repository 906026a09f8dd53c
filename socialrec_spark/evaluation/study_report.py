"""The parts that the reports of `compare` and `tune` have in common."""

from collections.abc import Mapping
from typing import Any

from socialrec_spark.evaluation.intervals import BUCKETS, ERRORS, Estimate, judged
from socialrec_spark.evaluation.report import Cell, Page
from socialrec_spark.evaluation.report.page import Tone
from socialrec_spark.evaluation.verdict import title_of

TONES: dict[str, Tone] = {"better": "good", "worse": "bad", "unclear": "muted"}


def new_page(title: str, record: Mapping[str, Any]) -> Page:
    inputs, split = record["inputs"], record["split"]
    files = " and ".join("/".join(name.rstrip("/").split("/")[-2:]) for name in inputs.values() if name)
    count, first = len(split["parts"]), split["parts"][0]
    how = {
        "kfold": f"{count}-fold cross-validation",
        "cold-users": f"{count} folds of users who lose all their ratings",
        "ratio": f"{count} random split(s) with {first.partition(',')[0]}",
        "time": f"split by time, {first}",
    }
    return Page(title, f"{files} · {how[split['kind']]} · seed {record['seed']}")


def add_sizes(page: Page, record: Mapping[str, Any]) -> None:
    page.facts({name.capitalize(): record["data"][name] for name in ("ratings", "users", "items", "edges")})


def add_provenance(page: Page, record: Mapping[str, Any]) -> None:
    data = record["data"]
    rows = {
        "Ratings": record["inputs"]["ratings"],
        "Graph": record["inputs"]["trust"],
        "Checksum of all the data": data["checksum"],
        "Checksum of the graph": data["graphChecksum"],
        "Scale": "{:g} to {:g}; relevant above {:g}".format(*data["scale"], data["likedAbove"]),
        "Cleaned": listed({name: count for name, count in data["cleaned"].items() if count}) or "nothing",
        "Data Params": listed(data["params"]) or "the defaults",
        "Splits": "; ".join(record["split"]["parts"]),
        "Seed": str(record["seed"]),
        "Release": f"socialrec-spark {record['release']}",
    }
    page.table(["What", "Value"], rows.items())
    page.note(
        f"Metrics pool the test rows of all splits. Intervals are 95%, from a jackknife over {BUCKETS} "
        "groups of users: they show how much a figure owes to which users were tested, and not to the seed."
    )


def listed(params: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in params.items())


def value_cell(found: Estimate | None, tone: Tone = "") -> Cell:
    if found is None:
        return Cell(None)
    margin = "" if found["high"] is None else f"± {margin_of(found):.4f}"
    return Cell(found["value"], tone, margin)


def difference_cell(metric: str, difference: Estimate | None) -> Cell:
    return value_cell(difference, TONES[judged(metric, difference)])


def margin_of(found: Estimate) -> float:
    return 0.0 if found["high"] is None else found["high"] - found["value"]


def direction_of(metric: str, k: int | None) -> str:
    return f"{title_of(metric, k)}, {'lower' if metric in ERRORS else 'higher'} is better"
