import json
import tomllib

import pytest
from click.testing import CliRunner

from socialrec_spark.cli.params import read_config
from socialrec_spark.cli.tune import command
from socialrec_spark.errors import InputError
from socialrec_spark.evaluation import tune_report
from socialrec_spark.evaluation.search import grid, optuna_search
from socialrec_spark.evaluation.study import Study
from socialrec_spark.evaluation.trials import Candidate
from socialrec_spark.evaluation.tune import run_search, space_of, tune
from socialrec_spark.ml.registry import estimator_for
from tests.planted_social import planted
from tests.test_compare import BIAS, Folder, local_trials, rows_of


@pytest.fixture(scope="module")
def data():
    return planted(users=200, items=60).data


def test_the_space_is_the_declared_one_less_what_is_fixed():
    assert set(space_of(BIAS, {})) == {"userReg", "itemReg"}
    fixed = Candidate("bias", "bias", {"userReg": 3})
    assert space_of(fixed, {"itemReg": [1, 1.0, 2], "maxIter": [2]}) == {"itemReg": [1, 2], "maxIter": [2]}
    assert space_of(BIAS, {"maxIter": [1, 2]}, only_given=True) == {"maxIter": [1, 2]}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"space": {"userReg": [1, -1]}}, "userReg must be above 0"),
        ({"space": {"usrReg": [1]}}, "did you mean userReg"),
        ({"space": {"userReg": 3}}, "must be a list"),
        ({"space": {"userReg": [3]}, "params": {"userReg": 1}}, "both fixed and searched"),
        ({"algorithm": "popularity"}, "no Params left"),
        ({"algorithm": "als-implicit", "metric": "rmse"}, "predicts no ratings"),
        ({"metric": "auc"}, "metric must be one of"),
        ({"search": "random"}, "search must be one of"),
        ({"trials": 0}, "at least 1"),
    ],
)
def test_bad_input_is_refused_before_the_data_is_read(arguments, message):
    with pytest.raises(InputError, match=message):
        tune(None, **{"algorithm": "bias"} | arguments)


def searched(space, trials, seed=0):
    seen = []

    def losses(points):
        seen.extend(points)
        return [abs(point["x"] - 13) + abs(point["y"] - 4) + 3 * (point["kind"] == "a") for point in points]

    optuna_search(space, losses, trials, seed)
    return seen[:], losses(seen[:])


def test_optuna_learns_repeats_itself_and_tries_nothing_twice():
    space = {"x": range(20), "y": range(20), "kind": ["a", "b"]}
    points, losses = searched(space, 42)
    assert len({tuple(point.values()) for point in points}) == len(points) == 42
    assert sum(losses[-8:]) < sum(losses[:8])
    assert searched(space, 42)[0] == points != searched(space, 42, seed=1)[0]


def test_optuna_stops_when_the_space_is_used_up():
    space = {"x": [1, 2, 3], "y": [4], "kind": ["a", "b"]}
    assert sorted(searched(space, 50)[0], key=str) == sorted(grid(space), key=str)


@pytest.mark.parametrize(("metric", "pick"), [("rmse", min), ("ndcg", max)])
def test_the_best_setting_wins(data, metric, pick):
    start, space = Candidate("bias", "bias", {"itemReg": 1e4}), {"userReg": [1.0, 1e4], "maxIter": [1, 2]}
    tuning = run_search(local_trials(data), Study(folds=2), start, space, metric, "auto", 30)
    assert tuning["search"] == "grid" and len(tuning["trials"]) == 5
    assert tuning["best"]["score"]["value"] == pick(trial["score"]["value"] for trial in tuning["trials"])
    assert tuning["params"] == {"itemReg": 1e4, **tuning["best"]["params"]}


def test_the_starting_params_win_over_a_bad_space(data):
    tuning = run_search(local_trials(data), Study(folds=2), BIAS, {"userReg": [1e4, 1e5]}, "mae", "grid", 1)
    assert tuning["best"]["label"] == "start" and all(
        t["minusStart"]["low"] > 0 for t in tuning["trials"][1:]
    )
    assert "The starting Params are the best of 3" in tune_report.page_of(tuning).html()


def test_a_longer_search_goes_on_from_a_shorter_one(data, tmp_path):
    def reused(count):
        trials, space = local_trials(data, folder=Folder(tmp_path), k=None), {"userReg": list(range(10, 40))}
        tuning = run_search(trials, Study(folds=2), BIAS, space, "rmse", "auto", count)
        return [trial["reused"] for trial in tuning["trials"]]

    assert reused(10) == [False] * 11
    assert reused(12) == [True] * 11 + [False] * 2


def test_every_kind_of_value_survives_toml():
    params = {"a": 1e-05, "b": 3, "c": True, "d": 'é "\\ 🙂\n', "e": [0.5, 4.0]}
    best = {"score": {"value": 1.0}}
    tuning = {"algorithm": "pmf", "metric": "mae", "k": None, "best": best, "data": {"checksum": "0"}}
    assert tomllib.loads(tune_report.as_toml(tuning | {"params": params})) == {
        "algorithm": "pmf",
        "params": params,
    }


def test_the_command_writes_a_file_that_train_takes(spark, data, tmp_path):
    rows_of(data).to_csv(tmp_path / "<b>ratings.csv", index=False)
    files = ["--ratings", str(tmp_path / "<b>ratings.csv"), "--out", str(tmp_path / "out")]
    flags = (
        "--algorithm bias --folds 2 --space userReg=2,1000 --only-space --set maxIter=2 --set ratingScale=1,5"
    )
    result = CliRunner().invoke(command, [*files, *flags.split()], catch_exceptions=False)
    tuning = json.loads((tmp_path / "out/results.json").read_text())
    name, params = read_config(str(tmp_path / "out/tuned.toml"))
    estimator = estimator_for(name, **params)
    assert estimator.getUserReg() == tuning["best"]["params"]["userReg"] < 1000
    assert (estimator.getMaxIter(), estimator.getRatingScale()) == (2, (1, 5))
    assert f"userReg={estimator.getUserReg()}" in result.stdout
    assert "<b>" not in (tmp_path / "out/report.html").read_text()
