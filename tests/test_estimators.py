"""The contract of every estimator on Spark. A new model is covered once it has a name in `ml.names`."""

import math

import pytest
from pyspark.ml import Pipeline
from pyspark.ml.evaluation import RegressionEvaluator
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel
from pyspark.sql import functions as F

from socialrec_spark import load_model
from socialrec_spark.ml.names import ESTIMATORS
from socialrec_spark.ml.registry import estimator_for
from tests.small import PAIRS, frame, lists, predictions, same_state, small_rows

COLD = {
    ("u0", "i0"): "none",
    ("u39", "i0"): "user",
    ("who", "i0"): "user",
    ("u0", "what"): "item",
    ("who", "what"): "both",
}


def quick(name, trust, **params):
    estimator = estimator_for(name, trust, **params)
    wanted = {"maxIter": 2, "rank": 2, "embedding": "spectral", "dimensions": 4}
    return estimator.setParams(**{name: value for name, value in wanted.items() if estimator.hasParam(name)})


@pytest.fixture(scope="module")
def pairs(spark):
    return frame(spark, list(COLD), PAIRS)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_contract(name, spark, ratings, trust, pairs, tmp_path):
    estimator = quick(name, trust, numBlocks=2)
    model = estimator.fit(ratings)
    scored = model.transform(pairs).collect()
    assert {(row.user, row.item): row.coldStart for row in scored} == COLD
    assert all(math.isfinite(row.prediction) and 1 <= row.prediction <= 5 for row in scored)

    # The validator's final fit sees the same rows, in another order and other partitions.
    shuffled = ratings.repartition(3, "item").sortWithinPartitions(F.desc("rating"))
    folded = shuffled.withColumn("fold", F.pmod(F.hash("user", "item"), F.lit(2))).localCheckpoint()
    validator = CrossValidator(
        estimator=Pipeline(stages=[estimator]),
        estimatorParamMaps=[{estimator.seed: 0}],
        evaluator=RegressionEvaluator(labelCol="rating"),
        numFolds=2,
        foldCol="fold",
    ).fit(folded)
    assert 0 < validator.avgMetrics[0] < 4
    validator.save(str(tmp_path / "saved"))
    (loaded,) = CrossValidatorModel.load(str(tmp_path / "saved")).bestModel.stages
    assert type(loaded) is type(model) and same_state(loaded, model)
    assert predictions(loaded, pairs) == {(row.user, row.item): row.prediction for row in scored}

    found, seen = lists(loaded.recommendForUserSubset(pairs, 3)), {row[:2] for row in small_rows()[0]}
    assert found.keys() == {"u0", "u39", "who"}
    assert all(
        len(set(items)) == 3 and not seen & {(user, item) for item in items} for user, items in found.items()
    )
    for used in (model, loaded):
        used.unpersist()


def test_a_saved_estimator_keeps_its_graph(spark, ratings, trust, tmp_path):
    estimator = quick("spmf", trust, c=0.7)
    Pipeline(stages=[estimator]).save(str(tmp_path / "pipeline"))
    pipeline = Pipeline.load(str(tmp_path / "pipeline"))
    pipeline.write().overwrite().save(str(tmp_path / "pipeline"))
    assert same_state(
        Pipeline.load(str(tmp_path / "pipeline")).fit(ratings).stages[0], estimator.fit(ratings)
    )


def test_a_loaded_model_can_overwrite_its_own_folder(spark, ratings, trust, pairs, tmp_path):
    model, path = quick("spmf", trust).fit(ratings), str(tmp_path / "odd [name]")
    model.save(path)
    load_model(path).write().overwrite().save(path)
    assert predictions(load_model(path), pairs) == predictions(model, pairs)
