"""The report of an analysis."""

from socialrec_spark.evaluation.analysis import panels
from socialrec_spark.evaluation.analysis.result import Analysis
from socialrec_spark.evaluation.claims import show_claims
from socialrec_spark.evaluation.report import Page

_CLEANED = {
    "skippedRows": "Bad rows left out",
    "repeatedPairs": "Repeated ratings of one item by one user",
    "selfLoops": "Edges from a user to the same user",
    "repeatedEdges": "Repeated edges",
    "nonPositiveEdges": "Edges of weight zero or less",
    "cancelledEdges": "Edges that those cancelled",
}
_DRAWN = {
    "random": "pairs of users with ratings",
    "linked": "linked pairs",
    "through a friend": "paths through a common friend",
}


def analysis_page(analysis: Analysis, sources: str) -> Page:
    summary, page = analysis.summary, Page("What the data shows", sources)
    page.facts(
        {
            "Users": summary["users"],
            "Items": summary["items"],
            "Ratings": summary["ratings"],
            "Pairs rated": percent(summary["ratingDensity"]),
            "Mean rating": f"{summary['meanRating']:.2f}",
            "Edges": summary["edges"],
        }
    )
    page.heading("Findings")
    page.text("The SPMF-MNAR model rests on four observations. This is how each fares on this data.")
    show_claims(page, analysis.observations)
    page.note(
        "These are associations, not causes. socialrec compare tests whether the graph improves a model."
    )
    page.heading("Ratings and friends" if summary["edges"] else "Ratings")
    show_panels(page, analysis)
    _show_degrees(page, analysis)
    if summary["edges"]:
        _show_overlap(page, analysis)
    page.heading("What was cleaned")
    if cleaned := [[_CLEANED.get(name, name), count] for name, count in analysis.cleaned.items() if count]:
        page.table(["Found", "Rows"], cleaned)
    else:
        page.text("Nothing needed cleaning.")
    page.note(
        f"Ratings run from {summary['lowest']:g} to {summary['highest']:g}. "
        f"Data checksum {summary['fingerprint']}, seed {summary['seed']}."
    )
    return page


def show_panels(page: Page, analysis: Analysis, name: str = "") -> None:
    """Figure 2 of the paper."""
    lead = f"{name}: h" if name else "H"
    if not analysis.summary["edges"]:
        page.figure(panels.ratings_figure(analysis), f"{lead}ow ratings are spread.")
        page.finding(
            "There is no graph, so panels (b) to (g) are absent: ratings by friends who rated the item, "
            "and the similarity of linked pairs and of pairs with common friends.",
            "muted",
        )
        return
    page.figure(
        panels.ratings_figure(analysis),
        f"{lead}ow ratings are spread, and how they change with the number of the user's friends who rated "
        f"the same item. Lines are 95% intervals; groups under {panels.FEWEST_SHOWN} are not drawn.",
    )
    page.figure(
        panels.pairs_figure(analysis),
        f"{lead}ow alike two users are. Shuffled pairs are the linked users with partners swapped at random, "
        "which shows what their activity alone gives. Pearson counts only pairs whose ratings vary over two "
        "or more shared items. The intervals take pairs for independent, so they are on the narrow side.",
    )
    drawn = [
        f"{'all' if row.drawn == row.population else f'a random sample of {row.drawn:,} of the'} "
        f"{row.population:,} {_DRAWN[row.kind]}"
        for row in analysis.tables["samples"].itertuples()
    ]
    page.note(f"Panels (a) to (c) count every rating. Panels (d) to (g) use {'; '.join(drawn)}.")


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def _show_degrees(page: Page, analysis: Analysis) -> None:
    page.heading("Degrees")
    page.figure(panels.degrees_figure(analysis), "The share of users or items with at least each count.")
    degrees = analysis.tables["degrees"]
    page.table(
        ["", "Under 5", "Mean", "Median", "90th percentile", "99th", "Most", "Id with the most"],
        degrees.assign(under5Share=degrees.under5Share.map(percent)).itertuples(index=False),
        digits=1,
    )


def _show_overlap(page: Page, analysis: Analysis) -> None:
    summary = analysis.summary
    page.heading("Graph and ratings")
    page.facts(
        {
            "Raters with a friend": percent(summary["ratersWithAFriendShare"]),
            "Ratings of an item that a friend rated": percent(summary["ratedByAFriendShare"]),
            "Edges between two raters": percent(summary["edgesBetweenRatersShare"]),
            "Edges given both ways": percent(summary["mutualEdgeShare"]),
            "Users with edges and no ratings": summary["usersWithoutRatings"],
        }
    )
    page.note(f"An edge counts {'one way' if summary['directed'] else 'both ways'}.")
