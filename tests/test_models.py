"""The rest of the Python interface, on one or two models."""

import datetime
import json

import numpy as np
import pytest
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F

from socialrec_spark import (
    MERP,
    PMF,
    SPMF,
    BiasModel,
    GraphEmbedding,
    InputError,
    SoRec,
    SPMFPlus,
    evaluate,
    load_model,
)
from socialrec_spark.session import classic_session
from tests.small import PAIRS, RATINGS, frame, lists, predictions, same_state, small_rows


@pytest.fixture(scope="module")
def model(ratings, trust):
    return SPMF(trust=trust, maxIter=3, numBlocks=3).fit(ratings)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"rank": 0}, "rank must be at least 1"),
        ({"rank": 2.5}, "rank must be a whole number"),
        ({"c": float("nan")}, "c must be finite"),
        ({"directed": "no"}, "true or false"),
        ({"rankBy": "luck"}, "one of consumption, rating"),
        ({"maxiter": 3}, "did you mean maxIter"),
        ({"ratingScale": 5}, "two numbers"),
    ],
)
def test_params_are_checked(params, message):
    with pytest.raises(InputError, match=message):
        SPMF(**params)


def test_params_have_getters_setters_and_docs():
    estimator = SPMF().setRank(4)
    assert (estimator.getRank(), estimator.getSeed(), estimator.copy({estimator.c: 1}).getC()) == (4, 0, 1.0)
    assert "Number of factors" in estimator.explainParam("rank")


def test_a_social_model_needs_its_graph(ratings):
    for estimator in (SoRec(), MERP()):
        with pytest.raises(InputError, match="needs a graph"):
            estimator.fit(ratings)


def test_the_summary_shows_what_was_learnt(model):
    summary = model.summary
    assert [record["round"] for record in summary.history] == [1, 2, 3]
    assert summary.history[-1]["change"] < summary.history[0]["change"]
    assert summary.eta[0] < summary.eta[1]
    friends = dict(summary.influence.groupBy("user").sum("beta").collect())
    for row in summary.users.collect():
        assert row.beta + friends.get(row.user, 0) == pytest.approx(1, abs=1e-5) and 0 < row.d < 6
    assert {len(row.features) for row in model.itemFactors.collect()} == {10}


@pytest.mark.parametrize("with_friends", [True, False])
def test_transform_keeps_every_row_and_column(spark, model, ratings, with_friends):
    rows = [("u1", "i1", datetime.datetime(2020, 1, 2, 3), [1, 2], Vectors.dense([1.0]))] * 2
    pairs = spark.createDataFrame(rows, ["USER", "item", "a.b", "list", "vector"])
    scorer = model if with_friends else PMF(maxIter=1).fit(ratings)
    scored = scorer.transform(pairs)
    assert scored.columns == [*pairs.columns, "prediction", "coldStart"]
    assert [tuple(row)[:5] for row in scored.collect()] == rows
    assert scorer.transform(pairs.limit(0)).count() == 0
    with pytest.raises(InputError, match="already have a column prediction"):
        scorer.transform(scored)


def test_assume_consumed_can_change_after_the_fit(model, ratings):
    picked, unpicked = (
        predictions(model, ratings),
        predictions(model.copy().setAssumeConsumed(False), ratings),
    )
    assert np.mean(list(unpicked.values())) < np.mean(list(picked.values())) - 0.05


def test_lists_respect_users_items_and_exclusions(spark, model):
    everything = lists(model.recommendForAllUsers(1000))
    assert len(everything) == 40 and len(everything["u39"]) == 25
    users = frame(spark, [("u1",), ("u1",), ("new",), ("other",)], "user string")
    shown = [f"i{n}" for n in range(12)]
    items = frame(spark, [(item,) for item in [*shown, "unknown"]], "item string")
    left = [item for item in everything["u1"] if item in shown]
    exclude = frame(
        spark, [("u1", left[0]), ("u1", left[0]), ("new", "i3"), ("u2", "i3"), ("u1", "unknown")], PAIRS
    )
    found = model.recommendForUserSubset(users, 20, items=items, exclude=exclude)
    assert found.count() == 3
    found = lists(found)
    assert found["u1"] == left[1:]
    assert found["new"] == [item for item in found["other"] if item != "i3"] and len(found["other"]) == 12


def test_evaluate_agrees_with_transform(spark, model):
    rows = [("u1", "i1", 5.0), ("u1", "i1", 4.0), ("u39", "i2", 4.0), ("p", "i2", 5.0), ("q", "new", 5.0)]
    test = frame(spark, rows, RATINGS)
    results = evaluate(model, test)
    error = model.transform(test).select(F.avg(F.abs(F.col("prediction") - F.col("rating")))).first()[0]
    assert list(results) == ["SPMF", "Bias", "Popularity"]
    assert results["SPMF"]["all"]["mae"] == pytest.approx(error, abs=1e-6)
    assert [
        (results["Bias"][group]["rows"], results["Bias"][group]["users"]) for group in ("warm", "cold")
    ] == [(2, 1), (3, 3)]


def test_spmf_plus_gives_distributions_and_reasons(spark, ratings, trust):
    plus = SPMFPlus(trust=trust, maxIter=2).fit(ratings)
    for row in plus.transform(ratings.limit(5)).collect():
        assert sorted(row.levelProbabilities) == [1, 2, 3, 4, 5] and row.predictionStd > 0
        assert sum(level * chance for level, chance in row.levelProbabilities.items()) == pytest.approx(
            row.prediction, abs=1e-3
        )
    rated, edges = {row[:2]: row[2] for row in small_rows()[0]}, set(small_rows()[1])
    explained = [
        (row.user, entry)
        for row in plus.recommendForAllUsers(5, explain=True).collect()
        for entry in row.recommendations
    ]
    assert any(entry.friends for _, entry in explained) and any(entry.ownItems for _, entry in explained)
    for user, entry in explained:
        assert sum(entry.shares.values()) == pytest.approx(1, abs=1e-4)
        assert all((user, friend) in edges and rated[friend, entry.item] > 3 for friend in entry.friends)
        assert all((user, item) in rated for item in entry.ownItems)


def test_clicks_need_implicit_prefs(ratings):
    clicks = ratings.drop("rating")
    with pytest.raises(InputError, match="no column named 'rating'"):
        SPMFPlus().fit(clicks)
    plus = SPMFPlus(implicitPrefs=True, maxIter=2).fit(clicks)
    assert {len(items) for items in lists(plus.recommendForAllUsers(2)).values()} == {2}
    assert evaluate(plus, clicks)["SPMFPlus"]["all"]["rmse"] is None


def test_merp_embeds_by_itself_or_takes_vectors(ratings, trust):
    settings = {"dimensions": 4, "walksPerUser": 2, "walkLength": 3}
    vectors = GraphEmbedding(**settings).transform(trust)
    assert vectors.dtypes == [("user", "string"), ("vector", "array<float>")]
    assert same_state(
        MERP(embeddings=vectors, maxIter=2).fit(ratings),
        MERP(trust=trust, maxIter=2, **settings).fit(ratings),
    )


def test_damaged_and_newer_models_are_refused_by_name(model, tmp_path):
    path = tmp_path / "model"
    model.save(str(path))
    with pytest.raises(InputError, match="holds a SPMFModel, not a BiasModel"):
        BiasModel.load(str(path))
    with pytest.raises(InputError, match="already exists"):
        model.save(str(path))
    with pytest.raises(InputError, match="will not be overwritten"):
        model.write().overwrite().save(str(tmp_path))
    state = path / "state" / "float32.parquet"
    state.write_bytes(state.read_bytes()[:-9])
    with pytest.raises(InputError, match=r"truncated or damaged: state/float32\.parquet"):
        load_model(str(path))
    metadata = path / "metadata" / "part-00000"
    metadata.write_text(json.dumps(json.loads(metadata.read_text()) | {"formatVersion": 99}))
    with pytest.raises(InputError, match="format version 99"):
        load_model(str(path))


def test_spark_connect_is_refused():
    remote = type("DataFrame", (), {"__module__": "pyspark.sql.connect.dataframe"})()
    with pytest.raises(InputError, match="Spark Connect"):
        classic_session(remote)
    with pytest.raises(InputError, match="Spark Connect"):
        SPMF().fit(remote)
