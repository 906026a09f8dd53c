"""Separate executor processes, real kills, and long runs."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest

import socialrec_spark
from benchmarks.executors import LOCAL_CLUSTER
from socialrec_spark import SPMF, load_model
from socialrec_spark.engine.spark_blocks import SparkBlocks
from socialrec_spark.engine.tasks import FAN_IN
from socialrec_spark.graph.jar import package_coordinate
from socialrec_spark.ml.estimator import FitOptions
from tests.small import same_state, small_rows

pytestmark = pytest.mark.cluster
BIN, PACKAGE = Path(sys.executable).parent, Path(socialrec_spark.__file__).parent


@pytest.fixture
def files(tmp_path):
    rows, edges = small_rows()
    pd.DataFrame(rows, columns=["user", "item", "rating"]).to_csv(tmp_path / "ratings.csv", index=False)
    pd.DataFrame(edges, columns=["src", "dst"]).to_csv(tmp_path / "trust.csv", index=False)
    return ["--ratings", "ratings.csv", "--trust", "trust.csv", "--model", "model"]


def test_executors_with_faults_an_archive_and_no_home(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "zip" / PACKAGE.name, ignore=shutil.ignore_patterns("__pycache__"))
    archive = shutil.make_archive(str(tmp_path / "socialrec_spark"), "zip", tmp_path / "zip")
    environment = {
        name: value for name, value in os.environ.items() if name not in ("XDG_CACHE_HOME", "NUMBA_CACHE_DIR")
    }
    environment |= LOCAL_CLUSTER | {
        "HOME": "/dev/null/home",
        "TMPDIR": str(tmp_path),
        "OPENBLAS_NUM_THREADS": "2",
    }
    command = [BIN / "spark-submit", "--master", "local-cluster[2,1,1024]", "--py-files", archive]
    command += ["--packages", package_coordinate(), "--conf", "spark.default.parallelism=2"]
    command += ["--conf", "spark.driver.host=127.0.0.1", "--conf", "spark.ui.enabled=false"]
    command += [Path(__file__).with_name("cluster_job.py"), tmp_path]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)

    seen = json.loads((tmp_path / "seen.json").read_text())
    assert (tmp_path / "fault-2").exists() and (tmp_path / "fault-3").exists() and seen["same"]
    assert all(".zip" in source and threads == 1 for _, source, threads in seen["workers"])
    assert seen["lists"] == seen["users"] and seen["vectors"] > 200


def test_an_encrypted_session_leaves_no_plain_arrays_and_no_rounds_state(spark, tmp_path):
    script = """
import json, sys
from pathlib import Path
from socialrec_spark import SPMF, generate, local_session
from socialrec_spark.ml.estimator import FitOptions
spark = local_session(False, conf={"spark.master": "local[2]", "spark.io.encryption.enabled": "true"})
folder, held = Path(spark.sparkContext._temp_dir), []
ratings, trust = generate(spark, 8000, 1000, 200_000, 40_000)
watch = FitOptions(progress=lambda *_: held.append([file.name for file in folder.iterdir()]))
SPMF(trust=trust, maxIter=8).fit_with(ratings, watch).save(sys.argv[1])
print(json.dumps(held))
"""
    held = json.loads(subprocess.check_output([sys.executable, "-c", script, tmp_path / "model"]))
    assert not any(name.startswith("arrays-") for names in held for name in names)
    assert len(held) >= 8 and len(held[-1]) <= len(held[2])
    ratings, trust = socialrec_spark.generate(spark, 8000, 1000, 200_000, 40_000)
    assert same_state(load_model(str(tmp_path / "model")), SPMF(trust=trust, maxIter=8).fit(ratings))


def kill_when(command, folder, pattern):
    job = subprocess.Popen(command, cwd=folder, start_new_session=True)
    while not any(folder.glob(pattern)):
        assert job.poll() is None, "the job ended before it could be killed"
        time.sleep(0.01)
    os.killpg(job.pid, signal.SIGKILL)
    job.wait()


def test_a_killed_run_resumes_and_a_killed_save_harms_nothing(spark, ratings, trust, files, tmp_path):
    command = [BIN / "socialrec", "train", "--algorithm", "spmf", *files, "--checkpoint-dir", "snapshots"]
    command += ["--set", "maxIter=40", "--set", "checkpointInterval=2"]
    kill_when(command, tmp_path, "snapshots/*/training/*/snapshot.json")
    subprocess.run(command, cwd=tmp_path, check=True)
    resumed = load_model(str(tmp_path / "model"))
    assert 2 <= resumed.summary.resumed["training"] < 40
    assert same_state(resumed, SPMF(trust=trust, maxIter=40).fit(ratings))
    assert not any((tmp_path / "snapshots").iterdir())

    kill_when([*command, "--set", "maxIter=1"], tmp_path, "model/*/ratings/_temporary")
    after = load_model(str(tmp_path / "model"))
    assert after.version == resumed.version and same_state(after, resumed)


def test_a_checkpoint_of_other_data_or_params_is_not_used(ratings, trust, tmp_path):
    def resumed(rows, **params):
        estimator = SPMF(trust=trust, maxIter=2, checkpointDir=str(tmp_path)).setParams(**params)
        return estimator.fit_with(rows, FitOptions(keep_checkpoints=True)).summary.resumed

    assert resumed(ratings) == {}
    assert resumed(ratings, c=0.4) == {}
    assert resumed(ratings.selectExpr("user", "item", "6 - rating AS rating")) == {}
    assert resumed(ratings.repartition(3)) == {"training": 2}


def test_500_rounds_leave_memory_disk_and_plans_flat(spark, ratings, trust):
    context, samples = spark.sparkContext, {}

    def held():
        cached = context._jsc.getPersistentRDDs()
        files = [file for file in Path(context._temp_dir).rglob("*") if file.is_file()]
        return (
            set(cached),
            len(files),
            max((len(rdd.toDebugString().splitlines()) for rdd in cached.values()), default=0),
        )

    def sample(stage, done, count):
        if done in (52, 500):
            cached, files, depth = held()
            python = [
                process for process in psutil.Process().children(recursive=True) if process.name() != "java"
            ]
            samples[done] = (
                len(cached),
                files,
                depth,
                sum(process.memory_info().rss for process in [psutil.Process(), *python]),
            )

    before = held()
    model = SPMF(trust=trust, maxIter=500, numBlocks=2).fit_with(ratings, FitOptions(progress=sample))
    assert all(late <= early for early, late in zip(samples[52][:3], samples[500][:3], strict=True))
    assert samples[500][3] < 1.1 * samples[52][3]
    assert len(held()[0] - before[0]) == 2  # the ratings, and the friends' ratings, which scoring needs
    model.unpersist()
    assert held()[0] <= before[0]


def test_results_of_many_tasks_are_merged_on_the_executors_in_order(spark):
    blocks = SparkBlocks(spark.sparkContext.parallelize([(n, n) for n in range(20)], 20), count=20, tasks=20)
    driver, merged_on_driver = os.getpid(), []

    def merge(left, right):
        if os.getpid() == driver:
            merged_on_driver.append(right)
        return left + right

    assert blocks.reduce(lambda block, _: [block], merge) == list(range(20))
    assert len(merged_on_driver) < FAN_IN


@pytest.mark.parametrize("job", ["train_spmf.py", "train_merp.py"])
def test_jobs_run_under_spark_submit(spark, files, tmp_path, job):
    command = [
        BIN / "spark-submit",
        "--packages",
        package_coordinate(),
        PACKAGE.parent / "jobs" / job,
        *files,
    ]
    command += ["--test", "ratings.csv", "--set", "maxIter=2"]
    shown = subprocess.run(
        command, cwd=tmp_path, env=os.environ | LOCAL_CLUSTER, check=True, capture_output=True, text=True
    )
    assert "RMSE" in shown.stdout
    assert (
        type(load_model(str(tmp_path / "model"))).__name__.lower()
        == job[len("train_") : -len(".py")] + "model"
    )
