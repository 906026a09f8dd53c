import bz2
import gzip
from functools import partial

import pyarrow as pa
import pytest
from py4j.protocol import Py4JJavaError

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


class Interrupted:
    """A Hadoop file system on which `interrupt(call)` takes the place of the listing of one folder."""

    def __init__(self, folder, interrupt):
        self.fs, self.folder, self.interrupt = folder._fs, str(folder), interrupt

    def __getattr__(self, name):
        return getattr(self.fs, name)

    def listStatus(self, path):
        call = partial(self.fs.listStatus, path)
        return self.interrupt(call) if path.toString() == self.folder else call()


def check_a_folder_that_goes_while_it_is_listed(root):
    """Another job can remove one, and SeaweedFS clears away empty ones in its own time."""
    (root / "kept.txt").write_text("abc")
    passing = root / "_temporary"

    def remove_first(call):
        passing.delete()
        return call()

    def remove_and_remake(call):
        try:
            return remove_first(call)
        finally:
            (passing / "next").write_text("")

    for interrupt in (remove_first, remove_and_remake):
        raced = root / "."
        raced._fs = Interrupted(passing, interrupt)
        for ask, answer in [
            (raced.file_sizes, {"kept.txt": 3}),
            (raced.modified, (root / "kept.txt").modified()),
            ((raced / passing.name).children, []),
        ]:
            (passing / "part").write_text("")
            assert ask() == answer


def test_a_folder_that_goes_while_it_is_listed_is_empty(spark, tmp_path):
    check_a_folder_that_goes_while_it_is_listed(Location(spark, tmp_path))


def test_a_listing_that_fails_is_not_taken_for_an_empty_one(spark, tmp_path):
    folder = Location(spark, tmp_path)
    (folder / "file").write_text("")
    fs = folder._fs
    folder._fs = Interrupted(folder, lambda _: fs.create((folder / "file")._path, False))
    with pytest.raises(Py4JJavaError, match="already exists"):
        folder.children()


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
