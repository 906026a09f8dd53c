import numpy as np
import pytest

from socialrec_spark import MERP, PMF, SPMF, InputError
from socialrec_spark.ml.vectors import vectors_among
from tests.small import RATINGS, TRUST, frame, lists, predictions, small_rows
from tests.test_estimators import quick

NEW_RATINGS = [("new", "i1", 5.0), ("new", "i2", 5.0), ("new", "fresh", 5.0), (*small_rows()[0][0][:2], 2.5)]
NEW_EDGES = [("new", "u1"), ("friendly", "new")]


@pytest.mark.parametrize("name", ["spmf", "merp", "spmf-plus"])
def test_changes_are_folded_in_once(name, spark, ratings, trust):
    new_ratings, new_edges = frame(spark, NEW_RATINGS, RATINGS), frame(spark, NEW_EDGES, TRUST)
    model = quick(name, trust, numBlocks=3).fit(ratings)
    updated = model.update(new_ratings, new_edges)
    assert {row.coldStart for row in updated.transform(new_ratings).collect()} == {"none"}
    assert predictions(updated, new_ratings)["new", "i1"] > predictions(model, new_ratings)["new", "i1"]
    found = lists(updated.recommendForAllUsers(30))
    assert "fresh" in found["friendly"] and "fresh" not in found["new"]
    assert updated.update(new_ratings, new_edges) is updated


def test_updated_data_is_what_a_retrain_would_index(spark, ratings, trust):
    rows, edges = small_rows()
    ended = next(edge for edge in edges if "u3" not in edge)
    updated = (
        quick("spmf", trust, numBlocks=3)
        .fit(ratings)
        .update(
            frame(spark, [*NEW_RATINGS, ("u3", "secret", 1.0)], RATINGS),
            frame(spark, [*NEW_EDGES, ("u3", "stranger")], TRUST),
            unfollows=frame(spark, [ended], TRUST),
            forget=frame(spark, [("u3",), ("nobody",)], "user string"),
        )
    )
    kept_rows = [row for row in rows[1:] + NEW_RATINGS if row[0] != "u3"]
    kept_edges = [edge for edge in edges + NEW_EDGES if "u3" not in edge and set(edge) != set(ended)]
    retrained = SPMF(trust=frame(spark, kept_edges, TRUST), maxIter=1).fit(frame(spark, kept_rows, RATINGS))
    assert updated.fitted.indexed.fingerprint == retrained.fitted.indexed.fingerprint
    assert "u3" not in updated.fitted.indexed.users.ids.to_pylist()


def test_merp_places_newcomers_in_its_old_space(spark, ratings, trust):
    model = MERP(trust=trust, embedding="spectral", dimensions=4, maxIter=2).fit(ratings)
    old, new = model.fitted.indexed, model.update(trust=frame(spark, NEW_EDGES, TRUST)).fitted.indexed
    assert np.array_equal(vectors_among(old.users, new.users, new.data.embeddings), old.data.embeddings)
    vectors = dict(zip(new.users.ids.to_pylist(), new.data.embeddings, strict=True))
    assert vectors["new"] == pytest.approx(vectors["u1"], abs=1e-5) == vectors["friendly"]


def test_a_rating_off_the_models_scale_is_refused(spark, ratings):
    with pytest.raises(InputError, match="outside the scale of 1 to 5"):
        PMF(maxIter=1).fit(ratings).update(frame(spark, [("new", "i1", 80.0)], RATINGS))


def test_a_warm_start_goes_on_from_the_earlier_model(ratings):
    warm = PMF(maxIter=1, initialModel=PMF(maxIter=2).fit(ratings)).fit(ratings)
    assert predictions(warm, ratings) == pytest.approx(
        predictions(PMF(maxIter=3).fit(ratings), ratings), abs=1e-5
    )
