"""Models saved in each released format still open, and give the answers that they gave then.

`python -m tests.test_formats` writes the archive of the current format. A released archive never changes.
"""

import json
import shutil
import tempfile
from pathlib import Path

import pytest

from socialrec_spark import load_model, local_session
from socialrec_spark.engine.storage import FORMAT_VERSION
from socialrec_spark.ml.names import ESTIMATORS
from tests.small import PAIRS, RATINGS, TRUST, frame, small_rows
from tests.test_estimators import quick

ARCHIVES = Path(__file__).with_name("formats")
ASKED = [("u0", "i1"), ("u3", "i4"), ("u9", "i0"), ("who", "what")]


def answers(spark, model):
    pairs = spark.createDataFrame(ASKED, PAIRS).coalesce(1)
    found = {f"{row.user} {row.item}": row.prediction for row in model.transform(pairs).collect()}
    for row in model.recommendForAllUsers(2).collect():
        found |= {
            f"{row.user} place {place}": entry.rating for place, entry in enumerate(row.recommendations)
        }
    return found


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    for version in range(1, FORMAT_VERSION + 1):
        shutil.unpack_archive(ARCHIVES / f"{version}.tar.xz", folder / str(version), filter="data")
    return folder


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_stored_model_gives_its_old_answers(spark, unpacked, name):
    stored = sorted(unpacked.glob(f"*/{name}"))
    assert stored, "a new kind of model needs an example in an archive"
    for folder in stored:
        expected = json.loads(folder.with_suffix(".json").read_text())
        assert answers(spark, load_model(str(folder))) == pytest.approx(expected, rel=1e-3, abs=1e-3)


if __name__ == "__main__":
    session = local_session(graphframes=False)
    rows, edges = small_rows(users=10, items=8)
    with tempfile.TemporaryDirectory() as scratch:
        for algorithm in ESTIMATORS:
            fitted = quick(algorithm, frame(session, edges, TRUST)).fit(frame(session, rows, RATINGS))
            fitted.save(f"{scratch}/{algorithm}")
            Path(scratch, f"{algorithm}.json").write_text(json.dumps(answers(session, fitted)))
        shutil.make_archive(str(ARCHIVES / str(FORMAT_VERSION)), "xztar", scratch)
