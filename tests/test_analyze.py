import json
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner

from socialrec_spark.cli.main import socialrec
from socialrec_spark.core.dataset import Pairs, local_dataset
from socialrec_spark.core.ids import IdIndex, IndexedData
from socialrec_spark.errors import InputError
from socialrec_spark.evaluation.analysis import pairs as sampling
from socialrec_spark.evaluation.analysis import ratings as by_rating
from socialrec_spark.evaluation.analysis.groups import group_names, group_of
from socialrec_spark.evaluation.analysis.page import analysis_page
from socialrec_spark.evaluation.analysis.result import Analysis
from socialrec_spark.evaluation.analyze import analyze
from socialrec_spark.kernels import sparse

USERS, ITEMS, ALL_PAIRS = 40, 30, 10**6


def made_up(seed=0):
    """{(user, item): rating} and a set of edges. The last three users have edges only."""
    random = np.random.default_rng(seed)
    rated = {
        (user, item): float(random.integers(1, 6))
        for user in range(USERS - 3)
        for item in random.choice(ITEMS, random.integers(1, 20), replace=False).tolist()
    }
    return rated, {(a, b) for a, b in random.integers(USERS, size=(160, 2)).tolist() if a != b}


def indexed(rated, edges=(), blocks=3, directed=False, user_id=str):
    (users, items), ends = np.array([*rated], np.int32).T, np.array([*edges], np.int32).reshape(-1, 2).T
    shape = (max(users.max(), ends.max(initial=0)) + 1, items.max() + 1)
    follows = sparse.from_entries(*ends, np.ones(len(edges), np.float32), (shape[0], shape[0]))
    data = local_dataset(Pairs(users, items, np.array([*rated.values()])), shape, follows, blocks)
    data = replace(data, directed=directed)
    user_ids, item_ids = (
        IdIndex(pa.array(map(name, range(size))), "string")
        for name, size in zip((user_id, str), shape, strict=True)
    )
    return IndexedData(data, user_ids, item_ids, "made up")


def analysis_of(rated, edges=(), pairs=ALL_PAIRS, **how):
    return Analysis.of(indexed(rated, edges, **how), {}, pairs, 0)


def slow_friends(edges, directed):
    both = set(edges) | (set() if directed else {(b, a) for a, b in edges})
    return {user: {b for a, b in both if a == user} for user in range(USERS)}


def slow_pairs(rated, edges, directed=False):
    friends, rows = slow_friends(edges, directed), []
    items = {user: {item for rater, item in rated if rater == user} for user, _ in rated}
    for a, b in combinations(items, 2):
        x, y = ([rated[user, item] for item in sorted(items[a] & items[b])] for user in (a, b))
        rows.append(
            {
                "links": (b in friends[a]) + (a in friends[b]),
                "group": group_names()[group_of(len(friends[a] & friends[b]))],
                "jaccard": len(x) / len(items[a] | items[b]),
                "pearson": np.corrcoef(x, y)[0, 1] if len(set(x)) > 1 and len(set(y)) > 1 else np.nan,
            }
        )
    return pd.DataFrame(rows)


@pytest.mark.parametrize(("blocks", "directed"), [(1, False), (3, True), (60, False)])
def test_every_panel_matches_loops_over_all_pairs(blocks, directed, monkeypatch):
    monkeypatch.setattr(by_rating, "_HITS_AT_ONCE", 300)
    rated, edges = made_up()
    tables = analysis_of(rated, edges, blocks=blocks, directed=directed).tables
    friends, values = slow_friends(edges, directed), pd.Series([*rated.values()])

    assert tables["distribution"].ratings.tolist() == values.value_counts().sort_index().tolist()
    groups = values.groupby(
        group_of([sum((f, item) in rated for f in friends[user]) for user, item in rated])
    )
    assert tables["by_friends"].ratings.tolist() == groups.size().tolist()
    np.testing.assert_allclose(tables["by_friends"].meanRating, groups.mean())
    np.testing.assert_allclose(tables["by_friends"].meanRatingMargin, 1.96 * groups.sem())
    np.testing.assert_allclose(tables["by_friends"].lowShare, groups.agg(lambda group: (group < 3).mean()))

    slow, kinds = slow_pairs(rated, edges, directed), tables["similarity"].set_index("kind")
    by_common = tables["by_common_friends"].set_index("commonFriends").sort_index()
    for measure in ("jaccard", "pearson"):
        assert kinds[measure]["random"] == pytest.approx(slow[measure].mean())
        assert kinds[measure]["linked"] == pytest.approx(slow[measure].repeat(slow.links).mean())
        np.testing.assert_allclose(by_common[measure], slow.groupby("group")[measure].mean())
        assert by_common[f"{measure}Pairs"].tolist() == slow.groupby("group")[measure].count().tolist()


def test_summary_counts_the_overlap():
    rated = {(0, 0): 5.0, (0, 1): 1.0, (1, 0): 4.0, (2, 1): 3.0}
    analysis = analysis_of(rated, {(0, 1), (1, 0), (0, 3)})
    wanted = {
        "users": 4, "raters": 3, "ratingDensity": 0.5, "edges": 3, "usersWithoutRatings": 1,
        "mutualEdgeShare": 2 / 3, "ratersWithAFriendShare": 2 / 3, "edgesBetweenRatersShare": 2 / 3,
        "ratedByAFriendShare": 0.5, "likedShare": 0.5, "lowShare": 0.25,
    }  # fmt: skip
    assert {name: analysis.summary[name] for name in wanted} == pytest.approx(wanted)
    assert analysis.tables["degrees"].most.tolist() == [2, 2, 2]


def test_a_sample_estimates_all_pairs_and_is_declared():
    rated, edges = made_up()
    sampled, exact = analysis_of(rated, edges, pairs=400), analysis_of(rated, edges)
    both = sampled.tables["by_common_friends"].merge(exact.tables["by_common_friends"], on="commonFriends")
    both = both[both.jaccardPairs_x > 20]
    assert len(both) >= 3 and (abs(both.jaccard_x - both.jaccard_y) < 2 * both.jaccardMargin_x).all()
    assert "a random sample of 400 of the 666 pairs" in analysis_page(sampled, "").html()
    assert "all 666 pairs" in analysis_page(exact, "").html()
    assert sampled.tables["similarity"].equals(analysis_of(rated, edges, 400, blocks=1).tables["similarity"])


def test_the_pairs_around_a_hub_are_never_listed():
    fans = range(1, 100_001)
    data = indexed({(fan, 0): 3.0 for fan in fans}, [(fan, 0) for fan in fans]).data
    sample = sampling.pairs_through_a_friend(data, 1000, np.random.default_rng(0))
    assert sample.population == 100_000 * 99_999 // 2
    assert (
        len({frozenset(pair) for pair in zip(sample.left, sample.right, strict=True) if pair[0] != pair[1]})
        == 1000
    )


def test_another_scale_gives_the_same_picture():
    rated, edges = made_up()
    stars, percent = (
        analysis_of({pair: f(r) for pair, r in rated.items()}, edges) for f in (float, lambda r: 25 * r - 25)
    )
    np.testing.assert_allclose(
        percent.tables["by_friends"].meanRating, 25 * stars.tables["by_friends"].meanRating - 25
    )
    np.testing.assert_allclose(percent.tables["by_friends"].lowShare, stars.tables["by_friends"].lowShare)
    np.testing.assert_allclose(percent.tables["similarity"].pearson, stars.tables["similarity"].pearson)


def test_a_continuous_scale_is_binned():
    values = np.random.default_rng(0).normal(size=500).astype(np.float32)
    table = analysis_of({divmod(at, 20): value for at, value in enumerate(values)}).tables["distribution"]
    assert table.ratings.tolist() == np.histogram(values, by_rating.BINS)[0].tolist()


def test_observations_tell_a_real_graph_from_noise():
    random, rated = np.random.default_rng(0), {}
    for user in range(200):
        for item in random.choice(12, 8, replace=False):  # what the user's circle of ten rates
            rated[user, 12 * (user // 10) + item] = float(random.integers(2, 6))
        for item in random.choice(60, 10, replace=False):
            rated[user, 240 + item] = float(random.integers(4, 6))
    circles = [(a, b) for a, b in combinations(range(200), 2) if a // 10 == b // 10]
    assert [claim.verdict for claim in analysis_of(rated, circles).observations] == ["holds"] * 4
    assert [claim.verdict for claim in analysis_of(*made_up()).observations] == ["does not hold"] * 4


@pytest.mark.parametrize("edges", [(), [(0, 1)], [(1, 2)]])
def test_one_rating_still_makes_a_report(edges):
    analysis = analysis_of({(0, 0): 4.0}, edges)
    assert [claim.verdict for claim in analysis.observations[1:]] == ["not tested"] * 3
    assert ("panels (b) to (g) are absent" in analysis_page(analysis, "").html()) == (not edges)


def test_the_command_agrees_with_the_in_process_back_end(spark, tmp_path):
    rated, edges = made_up()
    (tmp_path / "r.csv").write_text(
        "user,item,rating\n" + "".join(f"{u},{i},{r}\n" for (u, i), r in rated.items())
    )
    (tmp_path / "t.csv").write_text("src,dst\n5,5\n" + "".join(f"{a},{b}\n" for a, b in edges))
    files = ["--ratings", tmp_path / "r.csv", "--trust", tmp_path / "t.csv", "--out", tmp_path / "out"]
    result = CliRunner().invoke(socialrec, ["analyze", *map(str, files)], catch_exceptions=False)

    assert result.stdout.endswith("out/report.html\n")
    assert json.loads((tmp_path / "out/analysis.json").read_text())["cleaned"]["selfLoops"] == 1
    for name in ("by_friends", "by_common_friends"):
        written, local = pd.read_csv(tmp_path / f"out/{name}.csv"), analysis_of(rated, edges).tables[name]
        np.testing.assert_allclose(written.iloc[:, 1:], local.iloc[:, 1:], atol=1e-9)


def test_bad_arguments_are_refused_before_any_work(spark, tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    for arguments, message in [
        ({"out": str(tmp_path)}, "already holds files"),
        ({"out": str(tmp_path / "mine.txt")}, "is a file"),
        ({"pairs": 0}, "pairs must be"),
        ({"usercol": "u"}, "did you mean userCol"),
    ]:
        with pytest.raises(InputError, match=message):
            analyze(spark.range(1), **arguments)
    assert [file.name for file in tmp_path.iterdir()] == ["mine.txt"]
