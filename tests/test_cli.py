import json
import subprocess
import sys
from typing import NamedTuple

import pandas as pd
import pytest

from socialrec_spark import load_model
from socialrec_spark.cli.main import COMMANDS, main
from socialrec_spark.engine.versions import Versions
from socialrec_spark.ml.model import RecommenderModel
from tests.small import small_rows


class Result(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def run(spark, tmp_path, monkeypatch, capsys):
    """`socialrec`, in this process and in a folder that holds ratings.csv, test.csv and trust.csv."""
    rows, edges = small_rows()
    for name, part in {"ratings": rows[::2] + rows[1::4], "test": rows[3::4]}.items():
        pd.DataFrame(part, columns=["user", "item", "rating"]).to_csv(tmp_path / f"{name}.csv", index=False)
    pd.DataFrame(edges, columns=["src", "dst"]).to_csv(tmp_path / "trust.csv", index=False)

    def run(line):
        monkeypatch.setattr(
            sys, "argv", ["socialrec", *(word.replace("@", f"{tmp_path}/") for word in line.split())]
        )
        with pytest.raises(SystemExit) as ended:
            main()
        return Result(ended.value.code, *capsys.readouterr())

    return run


BIAS = "train --algorithm bias --set maxIter=2 --ratings @ratings.csv --model @model"


def versions(run):
    return [line.split() for line in run("versions --model @model").out.splitlines()]


def test_train_score_recommend_evaluate(run, tmp_path):
    trained = run(
        "train --ratings @ratings.csv --trust @trust.csv --test @test.csv --model @model --set maxIter=2"
    )
    assert trained.code == 0 and "SPMFPlus" in trained.out and "Popularity" in trained.out
    assert "2 of 2" in trained.err and "\x1b" not in trained.err

    assert run("score --model @model --pairs @test.csv --out @scores --set pointEstimate=median").code == 0
    scores = pd.read_parquet(tmp_path / "scores")
    assert list(scores)[:5] == ["user", "item", "rating", "prediction", "coldStart"]
    assert set(scores.prediction) <= {1, 2, 3, 4, 5}

    (tmp_path / "users.txt").write_text("user\nu1\nu1\nstranger\n")
    (tmp_path / "none.csv").write_text("user,item\n")
    assert (
        run(
            "recommend --model @model --top 3 --users @users.txt --exclude @none.csv --out @top --versioned"
        ).code
        == 0
    )
    folder = tmp_path / "top" / json.loads((tmp_path / "top" / "_versions.json").read_text())["live"]
    top, manifest = pd.read_parquet(folder), json.loads((folder / "_manifest.json").read_text())
    assert list(top) == ["user", "item", "rank", "score"] and sorted(top["rank"]) == [1, 1, 2, 2, 3, 3]
    assert (manifest["rows"], manifest["coldShare"], manifest["modelVersion"]) == (
        6,
        0.5,
        versions(run)[0][0],
    )

    assert run("recommend --model @model --top 2 --explain --format csv --out @why").code == 0
    assert {"shares", "friends", "ownItems"} < set(pd.read_csv(next((tmp_path / "why").glob("part-*"))))

    report = json.loads(run("evaluate --model @model --test @test.csv --json --set pointEstimate=median").out)
    assert report["models"]["SPMFPlus"]["all"]["mae"] == pytest.approx(
        (scores.prediction - scores.rating.astype(float)).abs().mean()
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{BIAS} --set userReg=-1", "userReg must be above 0"),
        (f"{BIAS} --set maxIter=many", "maxIter must be a whole number"),
        (f"{BIAS} --set colour", "PARAM=VALUE"),
        (f"{BIAS} --implicit", "no Param 'implicitPrefs'"),
        (f"{BIAS} --dataset ciao", "either --ratings or --dataset"),
        (f"{BIAS} --max-regression 0", "needs --test"),
        ("train --ratings @missing.csv --model @model", "missing.csv"),
        ("train --ratings @trust.csv --model @model", "trust.csv"),
        ("train --ratings @ratings.csv --model @", "holds other files"),
        ("score --model @model --pairs @test.csv --out @scores", "does not exist"),
        ("update --model @model", "at least one"),
    ],
)
def test_bad_input_exits_with_2_and_one_message(run, tmp_path, line, message):
    result = run(line)
    assert result.code == 2 and message in result.err and "Traceback" not in result.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["ratings.csv", "test.csv", "trust.csv"]


def test_config_is_overridden_by_set(run, tmp_path):
    (tmp_path / "pmf.toml").write_text(
        'algorithm = "pmf"\n[params]\nrank = 3\nmaxIter = 9\nratingScale = [0, 5]\n'
    )
    assert run("train --config @pmf.toml --set maxIter=1 --ratings @ratings.csv --model @model").code == 0
    model = load_model(str(tmp_path / "model"))
    assert (type(model).__name__, model.getRank(), model.getMaxIter(), model.getRatingScale()) == (
        "PMFModel",
        3,
        1,
        (0, 5),
    )
    assert "only predictionCol" in run("score --model @model --pairs @test.csv --out @out --set rank=4").err


def test_a_worse_model_is_not_published(run):
    run(f"{BIAS} --set userReg=1000 --set itemReg=1000")  # the ratings are noise, so shrinking is right
    refused = run(f"{BIAS} --set userReg=0.01 --set itemReg=0.01 --test @test.csv --max-regression 0.01")
    assert refused.code == 3 and "not published" in refused.err and len(versions(run)) == 1
    assert "every test row" in run(f"{BIAS} --test @ratings.csv --max-regression 1").err
    assert (
        run(f"{BIAS} --warm-start --test @test.csv --max-regression 1").code == 0 and len(versions(run)) == 2
    )


def test_forgetting_and_pruning_leave_no_trace(run, tmp_path):
    def users_on_disk():
        return {
            user for file in (tmp_path / "model").rglob("users.parquet") for user in pd.read_parquet(file).id
        }

    run(BIAS)
    (tmp_path / "forget.txt").write_text("user\nu3\n")
    assert "Published" in run("update --model @model --forget @forget.txt").out
    assert "Nothing changed" in run("update --model @model --forget @forget.txt").out
    first, second = (line[0] for line in versions(run))
    assert "pinned" in run(f"versions --model @model --pin {first}").out
    assert load_model(str(tmp_path / "model")).version == first
    assert load_model(str(tmp_path / "model"), second).version == second
    assert "u3" in users_on_disk()
    run("versions --model @model --unpin --prune 1")
    assert "u3" not in users_on_disk() and "u4" in users_on_disk()


def test_an_update_whose_base_was_replaced_fails(run, monkeypatch):
    run(BIAS)
    write = RecommenderModel.write_to

    def write_while_another_job_publishes(model, folder):
        write(model, folder)
        others = Versions(folder._at(folder._path.getParent()))
        write(model, theirs := others.create())
        others.publish(theirs)

    monkeypatch.setattr(RecommenderModel, "write_to", write_while_another_job_publishes)
    result = run("update --model @model --ratings @test.csv")
    assert result.code == 1 and "superseded" in result.err and len(versions(run)) == 2


def test_generate_embed_and_train_on_the_result(run, tmp_path):
    assert run("generate --users 200 --items 80 --ratings 2000 --edges 600 --out @data").code == 0
    ratings, test = (pd.read_parquet(tmp_path / "data" / name) for name in ("ratings", "test"))
    assert len(ratings) + len(test) == 2000 and ratings.merge(test, on=["user", "item"]).empty
    assert run("embed --trust @data/trust --method spectral --set dimensions=4 --out @vectors").code == 0
    assert (
        run(
            "train --algorithm merp --set maxIter=1 --ratings @data/ratings --embeddings @vectors "
            "--model @model"
        ).code
        == 0
    )


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from socialrec_spark.cli.main import socialrec; socialrec.main(['--help'], "
        "standalone_mode=False);"
        "assert not {'pyspark', 'numpy', 'numba'} & set(sys.modules)"
    )
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert all(command in shown for command in COMMANDS)


@pytest.mark.parametrize(
    ("variable", "code", "message"), [({}, 1, "needs Java"), ({"SPARK_REMOTE": "local"}, 2, "Spark Connect")]
)
def test_an_unfit_machine_gets_one_line(variable, code, message):
    script = "from socialrec_spark.cli.main import main; main('versions', '--model', 'm')"
    ended = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, env={"PATH": ""} | variable
    )
    assert ended.returncode == code and message in ended.stderr and ended.stderr.count("\n") == 1
