import json
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner

from socialrec_spark.algorithms.bias import Bias
from socialrec_spark.cli.compare import _with_overrides, command
from socialrec_spark.core.dataset import Pairs, local_dataset, symmetric
from socialrec_spark.core.ids import IdIndex, IndexedData, text_hashes
from socialrec_spark.core.training import train
from socialrec_spark.data.ingest import Sources
from socialrec_spark.errors import DivergedError, InputError
from socialrec_spark.evaluation import compare_report
from socialrec_spark.evaluation import trials as runner
from socialrec_spark.evaluation.als import ALS, ImplicitALS
from socialrec_spark.evaluation.compare import run_comparison
from socialrec_spark.evaluation.intervals import BUCKETS, estimate, judged
from socialrec_spark.evaluation.metrics import GROUPS, measure
from socialrec_spark.evaluation.rewiring import rewired
from socialrec_spark.evaluation.splits import ByTime, Fold, IdHashes, divide, make_splits
from socialrec_spark.evaluation.study import Study
from socialrec_spark.evaluation.trials import Candidate, Trials, open_trials, pooled
from socialrec_spark.evaluation.verdict import graph_verdict
from socialrec_spark.kernels import sparse
from tests.planted_social import planted, shuffled

MARKUP = "<img src=x onerror=alert(1)>"
BIAS, POPULARITY = Candidate("bias", "bias"), Candidate("popularity", "popularity")


@dataclass
class Folder:
    """A `Location` that needs no JVM."""

    path: object

    def __truediv__(self, name):
        return Folder(self.path / name)

    def __getattr__(self, name):
        return getattr(self.path, {"replace_text": "write_text"}.get(name, name))


def local_trials(data, fingerprint="planted", **options):
    users, items = (IdIndex(pa.array(range(count)), "bigint") for count in (data.users, data.items))
    return Trials(None, IndexedData(data, users, items, fingerprint), **options)


def hashes_of(data):
    return IdHashes(*(text_hashes(pa.array(range(count))) for count in (data.users, data.items)))


def rows_of(data):
    matrix = sparse.stack([block.ratings for block in data.blocks.blocks])
    return pd.DataFrame({"user": matrix.row_of_entries(), "item": matrix.indices, "rating": matrix.values})


def close_to(metrics):
    return {name: value and pytest.approx(value, rel=1e-4) for name, value in metrics.items()}


def held_out(data, split):
    return np.concatenate([split.is_test(block, hashes_of(data)) for block in data.blocks.blocks])


@pytest.fixture(scope="module")
def sparse_data():
    """So sparse that every fold lacks some users and items."""
    data = planted(users=200, items=300, per_user=3, friends=1, blocks=3).data
    rows = rows_of(data)
    items = np.unique(rows.item, return_inverse=True)[1].astype(np.int32)
    pairs = Pairs(rows.user.to_numpy(), items, rows.rating.to_numpy())
    return local_dataset(pairs, (data.users, items.max() + 1), data.follows, blocks=3)


@pytest.mark.parametrize("kind", ["kfold", "cold-users"])
def test_folds_test_every_rating_once(sparse_data, kind):
    masks = np.array([held_out(sparse_data, split) for split in make_splits(kind, folds=4)])
    assert (masks.sum(axis=0) == 1).all()
    assert masks.mean(axis=1) == pytest.approx(0.25, abs=0.1)
    whole_users = pd.Series(masks[0]).groupby(rows_of(sparse_data).user).nunique().max() == 1
    assert whole_users == (kind == "cold-users")


def test_repeats_and_seeds_give_other_splits_of_the_same_ratio(sparse_data):
    splits = make_splits("ratio", train_ratio=0.7, repeats=2) + make_splits("ratio", train_ratio=0.7, seed=1)
    masks = [held_out(sparse_data, split) for split in splits]
    assert len({mask.tobytes() for mask in masks}) == len(splits)
    assert np.mean(masks) == pytest.approx(0.3, abs=0.03)


def test_a_training_part_knows_nothing_of_the_test_part(sparse_data):
    split = Fold(0, 2)
    rows, is_test = rows_of(sparse_data), held_out(sparse_data, split)
    parts = divide(sparse_data, split, hashes_of(sparse_data))
    test = Pairs(*map(np.concatenate, zip(*(pairs for pairs, _ in parts.test.blocks), strict=True)))
    kept, linked = rows[~is_test], np.flatnonzero(sparse_data.graph.lengths())
    users, items = pd.Index(np.union1d(kept.user, linked)), pd.Index(np.unique(kept.item))

    assert (parts.training.users, parts.training.items) == (len(users), len(items))
    assert parts.training.scale.mean == pytest.approx(kept.rating.mean())
    assert parts.unseen_items == sparse_data.items - len(items) > 0
    assert (rows_of(parts.training).user == users.get_indexer(kept.user)).all()
    assert (rows_of(parts.training).item == items.get_indexer(kept.item)).all()
    assert (users[parts.training.follows.indices] == sparse_data.follows.indices).all()
    assert (np.maximum(test.items, -1) == items.get_indexer(rows[is_test].item)).all()
    assert (np.maximum(test.users, -1) == users.get_indexer(rows[is_test].user)).all()
    assert len(set(test.users)) == rows[is_test].user.nunique() and test.users.min() < 0


def test_a_trial_measures_what_a_plain_fit_does(sparse_data):
    (result,) = local_trials(sparse_data, full_list=True).run([BIAS], [Fold(0, 2)])
    data, test, unseen = divide(sparse_data, Fold(0, 2), hashes_of(sparse_data))
    scorer = Bias().scorer(train(Bias(), data).state, data)
    expected = measure(data, scorer, test.map(lambda both, _: both[0]), 10, True, unseen)
    for group in GROUPS:
        assert result.metrics[group] == close_to(expected[group])
    for metric in ("mae", "rmse", "ndcg", "recall", "fullNdcg"):
        assert pooled([result], "bias", metric)["value"] == pytest.approx(expected["all"][metric], rel=1e-4)


def test_rewiring_keeps_every_degree_and_few_edges():
    follows = planted(users=600, friends=10).data.follows
    other = rewired(follows)
    before, after = (matrix.to_scipy(600).toarray() > 0 for matrix in (follows, other))
    assert after.sum() == other.entries and not after.diagonal().any()
    assert (after.sum(axis=0) == before.sum(axis=0)).all() and (after.sum(axis=1) == before.sum(axis=1)).all()
    assert (symmetric(other).lengths() == symmetric(follows).lengths()).all()
    assert (after & before).sum() < 0.05 * before.sum()
    assert sorted(other.values) == sorted(follows.values)
    assert (rewired(follows).indices == other.indices).all()
    assert (rewired(follows, seed=1).indices != other.indices).any()


@pytest.mark.parametrize("seed", range(8))
def test_rewiring_a_crowded_graph_makes_no_loop_or_second_link(seed):
    before = (np.random.default_rng(seed).random((20, 20)) < seed / 12) & ~np.eye(20, dtype=bool)
    other = rewired(sparse.from_scipy(before), seed)
    after = other.to_scipy(20).toarray() > 0
    assert after.sum() == other.entries and not after.diagonal().any()
    for degrees in (lambda a: a.sum(axis=0), lambda a: a.sum(axis=1), lambda a: (a | a.T).sum(axis=0)):
        assert (degrees(after) == degrees(before)).all()


def test_intervals_cover_the_truth_95_times_in_100():
    random, covered = np.random.default_rng(0), 0
    for _ in range(1000):
        rows = np.tile(random.integers(20, 60, (BUCKETS, 1)), len(GROUPS))
        found = estimate([{"rows": rows, "absolute": rows * random.normal(0.8, 0.1, rows.shape)}], "mae")
        covered += found["low"] < 0.8 < found["high"]
    assert 925 < covered < 970


def test_one_bucket_gives_no_interval_and_none_no_value():
    rows = np.zeros((BUCKETS, len(GROUPS)))
    rows[3, 0] = 4
    sums = [{"rows": rows, "absolute": rows / 2}]
    assert estimate(sums, "mae") == {"value": 0.5, "low": None, "high": None}
    assert estimate(sums, "mae", "cold") is None and estimate(sums, "ndcg") is None
    assert judged("mae", estimate(sums, "mae")) == "unclear"


@pytest.mark.parametrize(
    ("rmse", "ndcg", "verdict", "opening"),
    [
        (-0.02, 0.02, "helps", "The graph helps:"),
        (0.0, 0.02, "helps", "The graph helps ranking:"),
        (0.02, 0.0, "hurts", "The graph hurts rating prediction:"),
        (0.02, 0.02, "mixed", "The graph helps one measure"),
        (-0.005, 0.005, "unclear", "The graph makes no measurable difference"),
    ],
)
def test_the_verdict_follows_the_intervals(rmse, ndcg, verdict, opening):
    changes = {"rmse": rmse, "ndcg": ndcg}
    overall = {name: {"value": at, "low": at - 0.01, "high": at + 0.01} for name, at in changes.items()}
    found, sentence = graph_verdict(
        {"models": dict.fromkeys(changes, "spmf"), "minusShuffled": {"all": overall}}, True, 10
    )
    assert found == verdict and sentence.startswith(opening)


def test_the_graph_helps_only_where_friends_share_taste():
    data, study = planted(per_user=8).data, Study(folds=2, sources=Sources(MARKUP))
    candidates = [Candidate(MARKUP, "socialmf", {"maxIter": 6}), BIAS, POPULARITY]
    real, unrelated = (
        run_comparison(local_trials(each), study, candidates) for each in (data, shuffled(data))
    )
    assert judged("rmse", real["graph"]["minusShuffled"]["all"]["rmse"]) == "better"
    assert judged("rmse", unrelated["graph"]["minusShuffled"]["all"]["rmse"]) == "unclear"
    assert real["best"]["rmse"] == MARKUP and real["testRows"]["all"] == data.ratings
    html = compare_report.page_of(real).html()
    assert MARKUP not in html and "&lt;img src=x" in html


def test_a_model_that_diverges_is_reported_and_the_rest_go_on(sparse_data, monkeypatch):
    def diverge(*_):
        raise DivergedError("training diverged")

    monkeypatch.setattr(Bias, "fit", diverge)
    comparison = run_comparison(local_trials(sparse_data), Study(folds=2), [BIAS, POPULARITY])
    assert comparison["failed"] == {"bias": "training diverged"}
    assert list(comparison["models"]) == ["popularity"] and comparison["graph"]["verdict"] == "untested"
    assert "bias failed" in compare_report.page_of(comparison).html()


def test_an_interrupted_run_goes_on_and_reuses_only_its_own_results(sparse_data, tmp_path):
    def interrupt(stage, done, count):
        if done == 2:
            raise KeyboardInterrupt

    def reused(candidate=BIAS, splits=None, **options):
        trials = local_trials(sparse_data, folder=Folder(tmp_path), **options)
        return [result.reused for result in trials.run([candidate], splits or make_splits(folds=3))]

    with pytest.raises(KeyboardInterrupt):
        reused(progress=interrupt)
    assert sorted(reused()) == [False, True, True]
    assert all(reused(replace(BIAS, label="renamed", params={"userReg": Bias().user_reg})))
    next(tmp_path.iterdir()).write_text("{")
    assert sorted(reused()) == [False, True, True]
    assert not any(reused(replace(BIAS, params={"userReg": 1})))
    assert not any(reused(fingerprint="other data"))
    assert not any(reused(k=5))
    assert not any(reused(splits=make_splits(folds=3, seed=1)))


def test_embeddings_are_made_once_for_each_graph(monkeypatch):
    graphs, embed = [], runner.embed
    monkeypatch.setattr(runner, "embed", lambda *given: graphs.append(given[1]) or embed(*given))
    erp = Candidate("erp", "erp", {"embedding": "spectral", "dimensions": 4})
    trials = local_trials(planted(users=120).data, k=None)
    trials.run([erp], make_splits(folds=3))
    trials.run([erp, replace(erp, label="shuffled", shuffled_graph=True)], make_splits(folds=2))
    assert len(graphs) == 2 and (graphs[0].indices != graphs[1].indices).any()


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda trials: make_splits("random"), "must be one of kfold"),
        (lambda trials: make_splits(folds=1), "at least 2"),
        (lambda trials: make_splits("ratio", train_ratio=1), "below 1"),
        (lambda trials: Candidate("x", "svd"), "no algorithm 'svd'"),
        (lambda trials: Candidate("x", "als", {"regParm": 1}), "did you mean regParam"),
        (lambda trials: Candidate("x", "pmf", {"ratingScale": (1, 5)}), "for the whole run"),
        (lambda trials: Study(implicit=True).prepared(BIAS), "needs ratings"),
        (lambda trials: trials.run([BIAS, BIAS], make_splits()), "two candidates"),
        (lambda trials: trials.run([Candidate("x", "sorec")], make_splits()), "needs a graph"),
        (lambda trials: trials.run([BIAS], make_splits("ratio", train_ratio=1e-9)), "one side empty"),
    ],
)
def test_bad_input_is_refused(sparse_data, attempt, message):
    with pytest.raises(InputError, match=message):
        attempt(local_trials(replace(sparse_data, follows=sparse.empty(sparse_data.users))))


def test_als_has_an_answer_for_new_users():
    data = local_dataset(Pairs(np.array([0, 1]), np.array([0, 1]), np.array([1, 4])), (3, 2))
    users, items = np.float32([[1, 0], [3, 0], [0, 0], [0, 0]]), np.float32([[1, 0], [2, 0], [0, 0]])
    state, new = {"user_vectors": users, "item_vectors": items}, np.int32([2, -1])
    predicted = ALS().scorer(state, data).describe(None, new, np.int32([0, 1]))["prediction"]
    assert predicted.tolist() == [2.5, 2.5]
    assert ImplicitALS().scorer(state, data).scores(None, new).tolist() == [[2, 4], [2, 4]]


def test_overrides_reach_the_references_only_by_name():
    chosen = [Candidate(name, name) for name in ("pmf", "spmf", "user-mean")]
    candidates = _with_overrides(chosen, ["als"], ["rank=3", "spmf.c=0.25", "als.regParam=0.5"])
    assert [each.params for each in candidates] == [
        {"rank": 3},
        {"rank": 3, "c": 0.25},
        {},
        {"regParam": 0.5},
    ]
    with pytest.raises(InputError, match="none of the models has the Param 'rnak'"):
        _with_overrides(chosen, [], ["rnak=3"])


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, data = tmp_path_factory.mktemp("data"), planted(users=150, items=40, per_user=15).data
    rows = rows_of(data).assign(time=lambda rows: np.random.default_rng(0).permutation(len(rows)))
    rows.to_csv(folder / "<b>ratings.csv", index=False)
    edges = pd.DataFrame({"src": data.follows.row_of_entries(), "dst": data.follows.indices})
    edges.to_csv(folder / "trust.csv", index=False)
    return rows, ["--ratings", str(folder / "<b>ratings.csv"), "--trust", str(folder / "trust.csv")]


def test_the_command_writes_its_files_resumes_and_spares_other_folders(spark, files, tmp_path):
    def run(out):
        flags = ["--algorithms", "socialmf", "--split", "time", "--set", "maxIter=2", "--out", str(out)]
        quick = ["--set", "als.maxIter=3", "--set", "als-implicit.maxIter=1"]
        return CliRunner().invoke(command, [*files[1], *flags, *quick], catch_exceptions=False)

    out = tmp_path / "out"
    assert "The graph " in run(out).stdout
    first = json.loads((out / "results.json").read_text())
    assert set(first["models"]) == {"socialmf", "bias", "popularity", "als", "als-implicit"}
    assert first["testRows"]["all"] == pytest.approx(0.2 * len(files[0]), abs=1)
    summary = pd.read_csv(out / "summary.csv").query("group == 'all' and metric == 'rmse'").set_index("model")
    assert summary.value["als"] < summary.value["popularity"] and "als-implicit" not in summary.index
    html = (out / "report.html").read_text()
    assert "&lt;b&gt;ratings.csv" in html and "<b>" not in html

    run(out)
    second = json.loads((out / "results.json").read_text())
    assert all(fit["reused"] for fit in second["fits"]) and second["models"] == first["models"]
    with pytest.raises(InputError, match="already holds files"):
        run(tmp_path)


def mean_rating(state, data):
    return data.scale.mean


def test_distributed_and_one_task_fits_agree_and_a_pair_goes_by_its_latest_row(spark, files, monkeypatch):
    rows = files[0]
    repeats = rows.nsmallest(50, "time").assign(time=10**6)
    both = pd.concat([rows, repeats]).astype({"user": str})
    candidate, splits = Candidate("spmf", "spmf", {"maxIter": 1}, extract=mean_rating), [ByTime(0.5)]
    frame, settings = spark.createDataFrame(both).repartition(3), runner.DataSettings(num_blocks=3)
    trust = spark.createDataFrame([(user, user + 1) for user in range(150)], "src long, dst long")
    with open_trials(frame, trust, settings=settings, by_time=True) as trials:
        (small,) = trials.run([candidate], splits)
        monkeypatch.setattr(runner, "MOST_RATINGS_IN_A_TASK", 0)
        (large,) = trials.run([candidate], splits)
    assert 0 < large.last_round["eta0"] < 1
    assert large.distributed and not small.distributed
    for group in GROUPS:
        assert large.metrics[group] == close_to(small.metrics[group])
    early = rows.drop(repeats.index).loc[lambda rows: rows.time < len(both) / 2]
    assert small.metrics["all"]["rows"] == len(rows) - len(early)
    assert small.extract == pytest.approx(early.rating.mean())
