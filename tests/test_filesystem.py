import bz2
import gzip

import pyarrow as pa
import pytest

from socialrec_spark.engine.filesystem import Location
from socialrec_spark.errors import InputError


def check_round_trips(root):
    """What every file system must do."""
    table = pa.table({"id": ["007", "é"], "value": [1.5, 2.5]})
    assert not root.exists() and root.children() == [] and root.modified() is None
    (root / "a/table.parquet").write_table(table)
    (root / "note.txt").replace_text("old")
    (root / "note.txt").replace_text("né")
    assert (root / "a/table.parquet").read_table().equals(table)
    assert (root / "note.txt").read_text() == "né"
    assert root.spark.read.parquet((root / "a").pattern).count() == 2
    assert [(child.name, child.is_folder()) for child in root.children()] == [
        ("a", True),
        ("note.txt", False),
    ]
    assert root.file_sizes() == {"a/table.parquet": (root / "a/table.parquet").size(), "note.txt": 3}
    root.delete()
    assert root.file_sizes() == {}  # SeaweedFS keeps empty folders for a while


def test_files_round_trip_under_an_awkward_name(spark, tmp_path):
    check_round_trips(Location(spark, tmp_path / "my files [2] 100% é"))


@pytest.mark.parametrize(
    ("name", "pack"), [("a.txt", bytes), ("a.gz", gzip.compress), ("a.bz2", bz2.compress)]
)
def test_the_start_of_a_file_is_decompressed(spark, tmp_path, name, pack):
    (tmp_path / name).write_bytes(pack(b"0123456789"))
    file = Location(spark, tmp_path) / name
    assert (file.read_start(4), file.read_start(99)) == (b"0123", b"0123456789")


def test_an_unknown_scheme_is_named(spark):
    with pytest.raises(InputError, match=r"No FileSystem for scheme .nowhere"):
        Location(spark, "nowhere:///data")
