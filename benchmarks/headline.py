"""Draw the README's plot from the tables in docs/, which is where the figures stand.

python -m benchmarks.headline
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
OURS, THEIRS = "#2166ac", "#9aa0a6"
SETS = ("Ciao", "Epinions", "Yelp", "Douban", "FilmTrust")
WORK = ("SPMF fit", "PMF fit", "SPMF top-10", "PMF top-10", "SPMFPlus fit and top-10")


def cells(page: str, label: str) -> list[str]:
    """The first table row that starts with `label`, less that."""
    line = next(line for line in (DOCS / page).read_text().splitlines() if line.startswith(f"| {label} |"))
    return [cell.strip() for cell in line.split("|")[2:-1]]


def main() -> None:
    figure = Figure(figsize=(10, 3.7), layout="constrained")
    ranking, speed = figure.subplots(1, 2)
    ours, theirs = (
        np.array([float(cell.split()[0]) for cell in cells("spmf-plus.md", label)])
        for label in ("SPMFPlus", "ALS")
    )
    ranking.bar_label(ranking.barh(SETS, 100 * (ours / theirs - 1), color=OURS), fmt="+%.0f%%", padding=3)
    ranking.set(title="NDCG@10 of SPMFPlus over tuned implicit ALS", xticks=[])

    places = np.arange(len(WORK))
    for shift, column, colour, name in [(-0.2, 3, OURS, "socialrec_spark"), (0.2, 4, THEIRS, "Spark's ALS")]:
        seconds = [float(cells("performance.md", work)[column]) for work in WORK]
        speed.bar_label(
            speed.barh(places + shift, seconds, 0.4, color=colour, label=name), fmt="%.1f s", padding=3
        )
    speed.set(title="10 million ratings on 2 cores", yticks=places, yticklabels=WORK, xticks=[])
    figure.legend(frameon=False, loc="outside lower right", ncols=2)
    for axes in (ranking, speed):
        axes.invert_yaxis()
        axes.margins(x=0.12)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(DOCS / "headline.png", dpi=110)


if __name__ == "__main__":
    main()
