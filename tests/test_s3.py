import pytest

from socialrec_spark import SPMF, load_model
from socialrec_spark.cli.publishing import publish
from socialrec_spark.data.files import read_table
from socialrec_spark.engine.filesystem import Location
from socialrec_spark.engine.outputs import write_output
from socialrec_spark.engine.versions import Versions
from socialrec_spark.errors import InputError
from socialrec_spark.ml.estimator import FitOptions
from tests import s3
from tests.small import RATINGS, TRUST, frame, predictions, small_rows
from tests.test_filesystem import check_a_folder_that_goes_while_it_is_listed, check_round_trips
from tests.test_outputs import scores
from tests.test_versions import check_racing_writers

pytestmark = pytest.mark.s3
s3_server, s3_spark, s3_root = s3.s3_server, s3.s3_spark, s3.s3_root


def test_files_round_trip(s3_spark, s3_root):
    check_round_trips(Location(s3_spark, s3_root))


def test_a_folder_that_goes_while_it_is_listed_is_empty(s3_spark, s3_root):
    check_a_folder_that_goes_while_it_is_listed(Location(s3_spark, s3_root))


def test_racing_writers_and_pruning(s3_spark, s3_root):
    store = Versions(Location(s3_spark, s3_root))
    check_racing_writers(store)
    assert len(store.prune(keep=1)) == 4
    assert {name.partition("/")[0] for name in store.root.file_sizes()} == {"_versions.json", store.live()}


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_versioned_output_is_read_back(s3_spark, s3_root, format):
    write_output(scores(s3_spark), s3_root, format, versioned=True)
    write_output(scores(s3_spark).limit(3), s3_root, format, versioned=True)
    assert read_table(s3_spark, s3_root, "pairs").frame.count() == 3


def test_a_folder_that_holds_something_is_refused(s3_spark, s3_root):
    assert write_output(scores(s3_spark), s3_root)["rows"] == 4
    for versioned in (False, True):
        with pytest.raises(InputError, match="holds"):
            write_output(scores(s3_spark), s3_root, versioned=versioned)


def test_models_and_checkpoints_live_on_s3(s3_spark, s3_root):
    rows, edges = small_rows()
    ratings, trust = frame(s3_spark, rows, RATINGS), frame(s3_spark, edges, TRUST)
    estimator = SPMF(trust=trust, maxIter=2, checkpointDir=f"{s3_root}/snapshots")
    model = estimator.fit_with(ratings, FitOptions(keep_checkpoints=True))
    assert estimator.fit(ratings).summary.resumed == {"training": 2}
    publish(model, Versions(Location(s3_spark, f"{s3_root}/model")))
    assert predictions(load_model(f"{s3_root}/model"), ratings) == predictions(model, ratings)
