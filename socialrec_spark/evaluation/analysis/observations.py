"""The four observations of the paper's section III, as rules."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from socialrec_spark.evaluation.claims import Claim, Verdict


def observations(summary: Mapping[str, Any], tables: Mapping[str, pd.DataFrame]) -> list[Claim]:
    pairs, has_graph = tables["similarity"].set_index("kind"), "by_friends" in tables
    no_graph: Verdict = (None, "There is no graph.")
    return [
        Claim(
            "Users mostly rate what they like.",
            "more than half of the ratings are liked",
            bool(summary["likedShare"] > 0.5),
            f"{summary['likedShare']:.1%} are above {summary['likedAbove']:g}, "
            f"and {summary['lowShare']:.1%} below {summary['lowBelow']:g}.",
        ),
        Claim(
            "Users rate the items that their friends rate.",
            "linked pairs' Jaccard is above random pairs', and the intervals do not meet",
            *(_shared_items(pairs) if has_graph else no_graph),
        ),
        Claim(
            "Friends say more about what is rated than about how.",
            "a link raises Jaccard, and raises Pearson by a smaller factor or not clearly at all",
            *(_what_over_how(pairs) if has_graph else no_graph),
        ),
        Claim(
            "Ratings fall as more friends have rated the item.",
            "over the groups, weighted by their ratings, the mean's slope is clearly below 0",
            *(_falling_ratings(tables["by_friends"]) if has_graph else no_graph),
        ),
    ]


def _link_raises(pairs: pd.DataFrame, measure: str) -> bool | None:
    margin = pairs[f"{measure}Margin"]
    gap = pairs[measure]["linked"] - pairs[measure]["random"] - margin["linked"] - margin["random"]
    return None if np.isnan(gap) else bool(gap > 0)


def _shared_items(pairs: pd.DataFrame) -> Verdict:
    holds, jaccard = _link_raises(pairs, "jaccard"), pairs.jaccard
    if holds is None:
        return None, "Too few linked pairs have ratings."
    return holds, (
        f"Jaccard is {jaccard['linked']:.4f} for linked pairs and {jaccard['random']:.4f} for random ones; "
        f"{jaccard['shuffled']:.4f} with partners shuffled."
    )


def _what_over_how(pairs: pd.DataFrame) -> Verdict:
    what, how = _link_raises(pairs, "jaccard"), _link_raises(pairs, "pearson")
    if what is None or how is None:
        return None, "Too few pairs share two items."
    linked, random = pairs.loc["linked"], pairs.loc["random"]
    # The two factors, multiplied out because either may divide by 0.
    is_smaller = linked.pearson * random.jaccard < linked.jaccard * random.pearson
    return bool(what and (not how or is_smaller)), (
        f"A link takes Jaccard from {random.jaccard:.4f} to {linked.jaccard:.4f}, "
        f"and Pearson from {random.pearson:.3f} to {linked.pearson:.3f}."
    )


def _falling_ratings(by_friends: pd.DataFrame) -> Verdict:
    groups = by_friends.dropna()
    if len(groups) < 2:
        return None, "Too few ratings are of an item that a friend rated."
    steps = np.arange(len(groups))
    leverage = groups.ratings * (steps - np.average(steps, weights=groups.ratings))
    leverage /= leverage @ steps
    slope, margin = leverage @ groups.meanRating, np.linalg.norm(leverage * groups.meanRatingMargin)
    first, last = groups.iloc[0], groups.iloc[-1]
    return bool(slope + margin < 0), (
        f"The mean is {first.meanRating:.2f} with {first.friends} friends and {last.meanRating:.2f} with "
        f"{last.friends}: {slope:+.3f} ± {margin:.3f} a group."
    )
