"""Accuracy on the public data sets with default Params: first through Spark, then the rest in this process."""

import functools
from dataclasses import replace

import pytest

from benchmarks.accuracy import measured
from benchmarks.public import load
from socialrec_spark import MERP, SPMF, evaluate
from socialrec_spark.algorithms.plus.model import SPMFPlus
from socialrec_spark.core.backend import LocalBlocks
from socialrec_spark.core.training import train
from socialrec_spark.data.files import ReadOptions, read_table
from socialrec_spark.data.splits import uniform_by
from socialrec_spark.evaluation.metrics import measure
from socialrec_spark.ml.registry import estimator_for
from tests.small import same_state

pytestmark = pytest.mark.real_data
loaded = functools.cache(load)


def tables(spark, folder):
    kinds = {"train": "ratings", "trust": "trust", "test": "ratings"}
    return [read_table(spark, str(folder / f"{name}.txt"), kind).frame for name, kind in kinds.items()]


def overall(model, test, **options):
    return next(iter(evaluate(model, test, baselines=False, **options).values()))["all"]


@pytest.mark.parametrize(("name", "mae", "rmse"), [("ciao", 0.707, 0.9495), ("epinions", 0.785, 1.0476)])
def test_spmf_reaches_the_paper(spark, data_dir, name, mae, rmse):
    ratings, trust, test = tables(spark, data_dir / name)
    model = SPMF(trust=trust).fit(ratings)
    social, alone = overall(model, test), overall(SPMF().fit(ratings), test)
    assert social["mae"] <= mae and social["rmse"] <= rmse
    assert model.summary.eta[0] < 0.01 and model.summary.eta[1] > 0.99
    assert social["fullNdcg"] >= 1.18 * alone["fullNdcg"]


def test_merp_with_deepwalk_beats_the_paper(spark, data_dir):
    ratings, trust, test = tables(spark, data_dir / "epinions")
    found = overall(MERP(trust=trust).fit(ratings), test, k=None)
    assert found["mae"] <= 0.805 and found["rmse"] <= 1.036


@pytest.mark.parametrize(
    ("name", "params"), [("spmf", {}), ("merp", {"embedding": "spectral"}), ("spmf-plus", {})]
)
def test_an_update_serves_new_users_as_well_as_a_retrain(spark, data_dir, name, params):
    ratings, trust, test = tables(spark, data_dir / "ciao")

    def is_new(column):
        return uniform_by([column], 0, "new users") < 0.05

    new_edge = is_new("src") | is_new("dst")
    before = estimator_for(name, trust.where(~new_edge), **params).fit(ratings.where(~is_new("user")))
    updated = before.update(ratings.where(is_new("user")), trust.where(new_edge))
    retrained = estimator_for(name, trust, **params).fit(ratings)
    ours, theirs = (
        overall(model, test.where(is_new("user")), k=None)["rmse"] for model in (updated, retrained)
    )
    assert ours <= theirs + 0.01


def test_every_sample_file_gives_the_clean_pairs_model(spark, data_dir):
    folder = data_dir.parent / "files"

    def fitted(ratings, trust, edges="true"):
        options = ReadOptions(columns="item,user,rating,time" if "item-first" in ratings else None)
        graph = read_table(spark, str(folder / trust), "trust").frame.where(edges)
        return SPMF(trust=graph, maxIter=1).fit(
            read_table(spark, str(folder / ratings), "ratings", options).frame
        )

    clean = fitted("ratings.csv", "trust.csv")
    graphs = sorted(file.name for file in folder.glob("trust*") if "signed" not in file.name)
    for number, ratings in enumerate(sorted(folder.glob("ratings*"))):
        assert same_state(fitted(ratings.name, graphs[number % len(graphs)]), clean), ratings.name
    # One of the signed file's negative edges is the reverse of a positive one, and so cancels it.
    cancelled = fitted("ratings.csv", "trust.csv", "NOT (src = '7' AND dst = 'ana')")
    assert same_state(fitted("ratings.csv", "trust-signed.csv"), cancelled)


@pytest.mark.parametrize(("name", "rmse"), [("spmf", 1.06), ("spmf-plus", 1.04)])
def test_selection_bias_is_removed_on_coat(data_dir, name, rmse):
    assert measured(name, *loaded(data_dir, "coat"), assumeConsumed=False)["all"]["rmse"] <= rmse


# The papers' RMSE on Ciao and Epinions; for TrustSVD, its own authors'.
PUBLISHED = {
    "pmf": (1.0081, 1.0869),
    "sorec": (0.9965, 1.0792),
    "rste": (1.0323, 1.1093),
    "socialmf": (0.9924, 1.0764),
    "trustmf": (0.9781, 1.0676),
    "gpmf": (0.9830, 1.0712),
    "nmf": (None, 1.1061),
    "bpmf": (None, 1.2427),
    "somf": (None, 1.1083),
    "trustsvd": (0.954, 1.047),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_baselines_reach_their_published_figures(data_dir, name):
    for data_set, rmse in zip(("ciao", "epinions"), PUBLISHED[name], strict=True):
        if rmse:
            assert measured(name, *loaded(data_dir, data_set))["all"]["rmse"] <= rmse + (
                0.003 if name == "trustsvd" else 0.01
            )


# RMSE of the mean, MAE of the median and NDCG@10. Where a figure falls short of its aim, this holds it in place.
@pytest.mark.parametrize(
    ("name", "rmse", "mae", "ndcg"),
    [
        ("ciao", 0.939, 0.635, 0.050),
        ("epinions", 1.022, 0.705, 0.050),
        ("yelp", 1.011, 0.731, 0.061),
        ("douban", 0.717, 0.520, 0.270),
        ("filmtrust", 0.788, 0.582, 0.523),
    ],
)
def test_spmf_plus_keeps_its_accuracy(data_dir, name, rmse, mae, ndcg):
    (data, test), model = loaded(data_dir, name), SPMFPlus()
    state, blocks = train(model, data).state, LocalBlocks([test])
    found = measure(data, model.scorer(state, data), blocks)["all"]
    median = measure(data, replace(model, point_estimate="median").scorer(state, data), blocks, None)["all"]
    assert found["rmse"] <= rmse and median["mae"] <= mae and found["ndcg"] >= ndcg
