import pickle
from collections import Counter
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from socialrec_spark import SPMF, Bias, InputError
from socialrec_spark.core.ids import counted, distinct
from socialrec_spark.data.ingest import DataSettings, ingest
from socialrec_spark.data.survey import _look, _merge
from socialrec_spark.engine import memory, scratch
from socialrec_spark.engine.memory import Size, check_memory
from socialrec_spark.kernels import sparse
from tests.small import PAIRS, RATINGS, TRUST, frame, lists, predictions, same_state, small_rows


def rated(indexed):
    blocks = indexed.data.blocks.reduce(lambda block, _: [block.ratings], lambda left, right: left + right)
    rows = sparse.stack(blocks)
    ids = (
        indexed.users.ids.take(rows.row_of_entries()).to_pylist(),
        indexed.items.ids.take(rows.indices).to_pylist(),
    )
    return dict(zip(zip(*ids, strict=True), rows.values.tolist(), strict=True))


def test_a_repeated_pair_keeps_its_latest_rating_or_else_the_mean(spark):
    rows = [
        ("a", "x", 1.0, 5),
        ("a", "x", 2.0, 9),
        ("a", "x", 4.0, 9),
        ("a", "x", 5.0, 1),
        ("b", "x", 5.0, 1),
    ]
    timed = frame(spark, rows, f"{RATINGS}, when long")
    indexed, cleaned = ingest(timed.where("rating < 4 OR user = 'b'"), None, DataSettings(time_col="when"))
    assert (rated(indexed), cleaned) == ({("a", "x"): 2, ("b", "x"): 5}, {"repeatedPairs": 1})
    assert rated(ingest(timed, None, DataSettings())[0])["a", "x"] == 3
    assert rated(ingest(timed.drop("rating"), None, DataSettings(), implicit=True)[0]) == {
        ("a", "x"): 4,
        ("b", "x"): 1,
    }


def test_edges_are_cleaned_and_counted(spark):
    edges = [
        ("a", "b", 1),
        ("a", "b", 3),
        ("z", "z", 1),
        ("a", "c", 1),
        ("c", "a", -1),
        ("d", "a", 2),
        ("a", "e", 0),
    ]
    ratings = frame(spark, [("a", "x", 1.0), ("b", "x", 2.0)], RATINGS)
    indexed, cleaned = ingest(ratings, frame(spark, edges, f"{TRUST}, weight int"), DataSettings())
    users, follows = indexed.users.ids.to_pylist(), indexed.data.follows
    kept = {
        (users[src], users[dst], weight)
        for src, dst, weight in zip(follows.row_of_entries(), follows.indices, follows.values, strict=True)
    }
    assert (kept, sorted(users)) == ({("a", "b", 3), ("d", "a", 2)}, ["a", "b", "d"])
    assert cleaned == {
        "repeatedPairs": 0,
        "selfLoops": 1,
        "repeatedEdges": 1,
        "nonPositiveEdges": 2,
        "cancelledEdges": 1,
    }
    assert indexed.data.graph.entries == 4


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "no ratings"),
        ([("a", "x", 1.0), (None, "y", 2.0), (None, "y", 2.0)], r"2 row\(s\) have a null user id.*'y'"),
        ([("a", "x", 1.0), ("b", "y", float("inf")), ("c", "y", None)], r"2 row\(s\).*not a finite number"),
        ([(str(n), "x", 99.0 if n == 7 else n % 5 + 1.0) for n in range(30)], "1 rating.*99"),
    ],
)
def test_bad_ratings_are_refused_and_leave_nothing_cached(spark, rows, message):
    ratings = frame(spark, rows, RATINGS)
    before = set(spark.sparkContext._jsc.getPersistentRDDs())
    with pytest.raises(InputError, match=message):
        Bias().fit(ratings)
    assert set(spark.sparkContext._jsc.getPersistentRDDs()) <= before


def test_bad_columns_and_graphs_are_refused(spark, ratings):
    with pytest.raises(InputError, match="no column named 'rating' among user, item, stars"):
        Bias().fit(ratings.withColumnRenamed("rating", "stars"))
    with pytest.raises(InputError, match="ids must be strings or integers"):
        Bias(userCol="rating").fit(ratings)
    with pytest.raises(InputError, match="shares no user"):
        SPMF(trust=frame(spark, [("p", "q")], TRUST)).fit(ratings)


@pytest.mark.parametrize(
    ("sql_type", "ids"),
    [
        ("smallint", [-3, 7]),
        ("bigint", [2**63 - 1, 9007199254740993]),
        ("decimal(25,0)", [Decimal(10**24), Decimal(7)]),
    ],
)
def test_ids_come_back_in_their_own_type(spark, sql_type, ids):
    rows = [(ids[0], ids[0], 1.0), (ids[1], ids[1], 5.0)]
    model = Bias().fit(frame(spark, rows, f"user {sql_type}, item {sql_type}, rating double"))
    found = model.recommendForAllUsers(1)
    assert found.dtypes == [
        ("user", sql_type),
        ("recommendations", f"array<struct<item:{sql_type},rating:float>>"),
    ]
    assert lists(found) == {ids[0]: [ids[1]], ids[1]: [ids[0]]}
    as_text = frame(spark, [(str(ids[0]), str(ids[1])), (f"0{ids[0]}", None)], PAIRS)
    assert [row.coldStart for row in model.transform(as_text).collect()] == ["none", "both"]


def test_integers_and_their_text_give_one_model(spark, ratings, trust):
    def numbered(table, sql_type, *columns):
        return table.withColumns({name: table[name].substr(2, 9).cast(sql_type) for name in columns})

    def fit(of_ratings, of_graph):
        estimator = SPMF(trust=numbered(trust, of_graph, "src", "dst"), maxIter=2)
        return estimator.fit(numbered(ratings, of_ratings, "user", "item"))

    mixed = fit("int", "string")
    assert same_state(mixed, fit("string", "bigint"))
    assert dict(mixed.recommendForAllUsers(1).dtypes)["user"] == "int"


def test_a_text_id_in_the_graph_makes_all_users_text(spark):
    ratings = frame(spark, [(7, 1, 1.0), (8, 2, 5.0)], "user int, item int, rating double")
    model = SPMF(trust=frame(spark, [("007", "7")], TRUST), maxIter=1).fit(ratings)
    assert set(lists(model.recommendForAllUsers(1))) == {"007", "7", "8"}


def test_200_blocks_change_only_rounding(spark, ratings, trust):
    one, many = (SPMF(trust=trust, maxIter=2, numBlocks=blocks).fit(ratings) for blocks in (1, 200))
    assert predictions(many, ratings) == pytest.approx(predictions(one, ratings), abs=1e-4)
    assert np.array_equal(one.fitted.indexed.data.user_counts, many.fitted.indexed.data.user_counts)
    assert many.summary.counts["ratings"] == len(small_rows()[0])


def test_merged_ids_travel_once():
    seen = _look(pa.table({"user": np.arange(300_000), "item": np.zeros(300_000, int)}), None)
    assert len(pickle.dumps(_merge(seen, seen))) < 1.1 * 300_000 * 16


def test_a_fit_that_cannot_fit_is_refused_by_setting(spark, monkeypatch):
    check_memory(spark, Size(users=200_000, items=50_000, ratings=10**7, edges=4 * 10**6, rank=10, blocks=2))
    huge = Size(users=10**9, items=10**8, ratings=10**9, edges=0, rank=64, blocks=40)
    with pytest.raises(InputError, match="lower rank"):
        check_memory(spark, huge)
    monkeypatch.setattr(scratch, "is_available", lambda _: False)  # as on a cluster
    with pytest.raises(InputError, match=r"raise spark\.driver\.memory"):
        check_memory(spark, huge)
    with pytest.raises(InputError, match="raise numBlocks"):
        check_memory(spark, Size(users=10, items=10, ratings=10**10, edges=0, rank=1, blocks=1))


def test_tasks_share_a_copy_of_the_state_only_where_they_map_it(spark, monkeypatch):
    size = Size(users=10**6, items=10**4, ratings=10**7, edges=10**7, rank=10, blocks=2)
    one_copy = size.driver_bytes(2) + 2 * (size.task_bytes - size.state_bytes)
    monkeypatch.setattr(memory, "_machine_bytes", lambda: one_copy)
    check_memory(spark, size)
    monkeypatch.setattr(scratch, "may_use_files", lambda _: False)
    with pytest.raises(InputError, match="lower rank"):
        check_memory(spark, size)


@given(st.lists(st.integers(0, 20) | st.sampled_from([-3, 2**62]), max_size=30), st.sampled_from([int, str]))
def test_ids_are_counted_alike_by_table_and_by_hashing(values, kind):
    values = [kind(value) for value in values]
    arrow_type = pa.int64() if kind is int else pa.string()
    ids = pa.chunked_array([values[:7], values[7:]], arrow_type)
    once = counted(ids)
    twice = counted(*pa.concat_tables([once, once]).columns)
    assert dict(zip(*once.to_pydict().values(), strict=True)) == Counter(values)
    assert dict(zip(*twice.to_pydict().values(), strict=True)) == Counter(values * 2)
    assert sorted(distinct([ids]).to_pylist()) == sorted(set(values))
