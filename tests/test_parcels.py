"""Arrays that travel in files: the same results, and no file left behind or removed too soon."""

import gc
import pickle
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyspark import cloudpickle

from socialrec_spark import SPMF, Popularity, generate
from socialrec_spark.engine import parcels, scratch
from socialrec_spark.engine.frames import frame_from_table
from tests.small import same_state


@pytest.fixture(scope="module")
def large(spark):
    """Large enough that blocks, letters, state and sums all go to files."""
    return [frame.localCheckpoint() for frame in generate(spark, 8000, 1000, 200_000, 40_000)]


def files(spark):
    return set(Path(spark.sparkContext._temp_dir).glob("arrays-*/*"))


def swept(spark):
    gc.collect()
    time.sleep(1.2)  # py4j lets go of the JVM's objects once a second
    spark._jvm.System.gc()
    scratch.sweep(spark.sparkContext)
    return files(spark)


def test_a_parcel_opens_as_a_private_writable_copy_and_its_file_holds_only_the_arrays(tmp_path):
    value = {"odd": np.arange(3, dtype=np.int8), "empty": np.empty(0), "large": np.arange(2.0**16)}
    sent = cloudpickle.dumps(parcels.in_folder(value | {"ids": pa.array(["a", "bc"])}, str(tmp_path)))
    first, second = pickle.loads(sent), pickle.loads(sent)
    first["large"][:] = 0
    assert len(sent) < 2000 and second.pop("ids").to_pylist() == ["a", "bc"]
    assert all(np.array_equal(second[name], value[name]) for name in value)
    assert second["large"].ctypes.data % 64 == 0
    (file,) = tmp_path.iterdir()
    assert b"numpy" not in file.read_bytes()


@pytest.mark.parametrize("lacking", ["is_available", "may_use_files"], ids=["a cluster", "encryption"])
def test_the_way_that_arrays_travel_does_not_change_the_model(spark, large, monkeypatch, lacking):
    estimator, before = SPMF(trust=large[1], maxIter=2), files(spark)
    with monkeypatch.context() as patch:
        patch.setattr(scratch, lacking, lambda _: False)
        patch.setattr(parcels, "may_use_files", scratch.may_use_files)
        through_spark = estimator.fit(large[0])
    assert files(spark) <= before
    through_files = estimator.fit(large[0])
    assert files(spark) - before and same_state(through_spark, through_files)


def test_a_model_works_after_unpersist_has_removed_its_cached_files(spark, large):
    model = SPMF(trust=large[1], maxIter=1).fit(large[0])
    lists, cached = model.recommendForAllUsers(2), files(spark)
    expected = sorted(lists.collect())
    model.unpersist()
    assert files(spark) < cached
    assert sorted(lists.collect()) == sorted(model.recommendForAllUsers(2).collect()) == expected


def test_files_last_as_long_as_a_dataframe_needs_them_and_no_longer(spark, large):
    before = files(spark)
    lists = Popularity().fit(large[0]).recommendForAllUsers(1).where("user IS NOT NULL")
    own = swept(spark) - before
    assert own and lists.count() == large[0].select("user").distinct().count()
    del lists
    assert any(not own & swept(spark) for _ in range(10))


def test_a_collection_is_forced_only_after_the_files_have_grown(spark, monkeypatch):
    collections = []
    monkeypatch.setattr(scratch.gc, "collect", lambda: collections.append(gibibytes))
    monkeypatch.setattr(scratch, "_least_size", 0)
    monkeypatch.setattr(scratch, "_size", lambda _: gibibytes * 2**30)
    for gibibytes in (0.5, 3, 3, 3.5, 4.5, 0, 2):  # noqa: B007
        scratch.sweep(spark.sparkContext)
    assert collections == [3, 4.5, 2]


def test_the_rows_of_a_large_table_on_the_driver_reach_every_core(spark):
    frame = frame_from_table(spark, pa.table({"n": np.arange(300_000)}))
    assert frame.rdd.getNumPartitions() == 2 and frame.distinct().count() == 300_000
