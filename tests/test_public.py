import hashlib
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from socialrec_spark.data import public
from socialrec_spark.data.files import check_roles, read_table
from socialrec_spark.data.public import Download, Publication, fetch
from socialrec_spark.errors import InputError, SocialRecError

RATINGS = "".join(f" {user}\t{item} 3\r\n" for user in range(50) for item in range(20)) + "0 0 5\r\n\r\n"


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder that a loopback server publishes in place of the real host."""
    folder = tmp_path / "site"
    folder.mkdir()
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    monkeypatch.setattr(public, "HOST", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("SOCIALREC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield folder
    server.shutdown()
    server.server_close()


def offer(file, text=None, member=None):
    if text is not None:
        file.write_text(text)
    return Download(file.name, hashlib.sha256(file.read_bytes()).hexdigest(), member)


def announce(monkeypatch, *downloads):
    monkeypatch.setitem(public.PUBLICATIONS, "ciao", Publication("Made up", "site", *downloads))


def lines(path):
    with open(path) as file:
        return file.read().splitlines()


def test_a_zipped_set_is_downloaded_once_and_split(site, monkeypatch):
    archive = site / "set.zip"
    with zipfile.ZipFile(archive, "w") as zipped:
        zipped.writestr("set/r.txt", RATINGS)
        zipped.writestr("set/t.txt", "1 2 1\n")
    announce(monkeypatch, offer(archive, member="set/r.txt"), offer(archive, member="set/t.txt"))
    found = fetch("ciao")
    train, test = lines(found.train), lines(found.test)
    assert len({*train, *test}) == len(train + test) == 1000
    assert 160 < len(test) < 240
    assert "0 0 5" in train + test and "0 0 3" not in train + test
    assert lines(found.trust) == ["1 2 1"]
    archive.unlink()
    assert fetch("ciao") == found


def test_a_published_split_is_kept(site, monkeypatch, spark):
    files = {"a": "1 1 5\n1 2 4\n", "b": "1 2 1\n", "c": "2 1 3\n"}
    announce(monkeypatch, *(offer(site / name, text) for name, text in files.items()))
    found = fetch("ciao")
    assert (lines(found.train), lines(found.test)) == (["1 1 5", "1 2 4"], ["2 1 3"])
    assert read_table(spark, found.all_ratings, "ratings").rows == 3


@pytest.mark.parametrize("fault", ["SHA256", "404"])
def test_a_failed_download_leaves_no_set(site, monkeypatch, tmp_path, fault):
    announce(monkeypatch, offer(site / "r", RATINGS), offer(site / "t", "1 2 1\n"))
    (site / "t").unlink()
    if fault == "SHA256":
        (site / "t").write_text("1 3 1\n")
    with pytest.raises(SocialRecError, match=fault):
        fetch("ciao")
    assert not list((tmp_path / "cache").glob("*/*.txt"))


def test_a_local_folder_is_never_filled_by_a_download(site, tmp_path):
    with pytest.raises(InputError, match=r"train\.txt does not exist"):
        fetch("yelp", tmp_path)
    with pytest.raises(InputError, match="one of ciao"):
        fetch("netflix")


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "ratings", "edges"),
    [
        ("ciao", 282_619, 111_781),
        ("epinions", 664_824, 487_183),
        ("yelp", 198_397, 158_590),
        ("douban", 894_887, 35_770),
        ("filmtrust", 35_494, 1_853),
    ],
)
def test_every_public_set_is_read_whole(spark, data_dir, name, ratings, edges):
    found = fetch(name, data_dir)
    rated, trust = read_table(spark, found.all_ratings, "ratings"), read_table(spark, found.trust, "trust")
    check_roles(rated, trust)
    assert (rated.rows, trust.rows) == (ratings, edges)
