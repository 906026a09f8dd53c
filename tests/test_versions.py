import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import pytest

from socialrec_spark.engine import lock, versions
from socialrec_spark.engine.filesystem import Location
from socialrec_spark.engine.versions import Versions
from socialrec_spark.errors import ConflictError, InputError


@pytest.fixture
def store(spark, tmp_path):
    return Versions(Location(spark, tmp_path))


def draft(store, text="data"):
    version = store.create()
    (version / "content").write_text(text)
    return version


def add(store, text="data", **expected):
    version = draft(store, text)
    store.publish(version, **expected)
    return version.name


def read(store, version=None):
    return (store.resolve(version) / "content").read_text()


def age(folder, seconds):
    then = time.time() - seconds
    for path in [folder, *folder.rglob("*")]:
        os.utime(path, (then, then))


def check_racing_writers(store):
    """Of updates built on one version exactly one wins, and no plain publication is lost."""
    base = add(store)

    def update(text):
        version = draft(store, text)
        try:
            store.publish(version, expected=base)
        except ConflictError:
            return store.discard(version)
        return version.name

    with ThreadPoolExecutor(3) as pool:
        winners = [name for name in pool.map(update, "abc") if name]
        assert winners == [store.live()]
        added = list(pool.map(lambda text: add(store, text), "xyz"))
    assert {version.name for version in store.list()} == {base, *winners, *added}


def test_a_version_is_invisible_until_published(store):
    assert not Versions.holds_versions(store.root)
    first = draft(store, "one")
    with pytest.raises(InputError, match="no published version"):
        store.resolve()
    store.publish(first, expected=None)
    second = add(store, "two", expected=first.name)
    assert Versions.holds_versions(store.root) and first.name < second
    assert (read(store), read(store, first.name)) == ("two", "one")
    with pytest.raises(InputError, match="no version"):
        store.resolve("..")


def test_racing_writers(store):
    check_racing_writers(store)


def test_a_pin_holds_while_versions_are_added(store):
    good, _ = add(store, "good"), add(store, "bad")
    store.pin(good)
    add(store, "mended", expected=good)
    assert read(store) == "good"
    assert [(version.live, version.pinned) for version in store.list()] == [
        (True, True),
        *[(False, False)] * 2,
    ]
    with pytest.raises(ConflictError, match="unpin"):
        add(store, "would lose the mending", expected=good)
    store.unpin()
    assert read(store) == "mended"


def test_pruning_spares_the_live_version_and_running_jobs(store, tmp_path):
    names = [add(store) for _ in range(3)]
    store.pin(names[0])
    abandoned, running = draft(store), draft(store)
    age(tmp_path, versions.ABANDONED_AFTER_SECONDS + 60)
    (running / "more").write_text("")
    (tmp_path / "notes.txt").write_text("mine")
    assert store.prune(keep=1) == [names[1], abandoned.name]
    assert {path.name for path in tmp_path.glob("[vn]*")} == {names[0], names[2], running.name, "notes.txt"}
    store.publish(running)
    (abandoned / "the rest").write_text("")
    with pytest.raises(ConflictError, match="abandoned"):
        store.publish(abandoned)


def test_discarding_removes_only_a_draft(store):
    add(store)
    unwanted = draft(store)
    store.discard(unwanted)
    store.discard(store.resolve())
    assert not unwanted.exists() and read(store) == "data"


def test_someone_elses_folder_is_left_as_it_is(store, tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    for action in (store.create, store.unpin, lambda: store.prune(0), lambda: store.pin("thesis.tex")):
        with pytest.raises(InputError):
            action()
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


@pytest.mark.parametrize(("text", "message"), [('{"form', "damaged"), ('{"format": 2}', "newer")])
def test_an_unreadable_pointer_is_refused_by_name(store, tmp_path, text, message):
    (tmp_path / versions.POINTER).write_text(text)
    with pytest.raises(InputError, match=rf"_versions\.json.*{message}"):
        store.live()


def test_a_fresh_claim_blocks_and_a_stalled_holder_finds_out(store, tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "PATIENCE_SECONDS", 0.2)
    with lock.locked(store.root / versions.LOCKS) as check_still_held:
        with pytest.raises(ConflictError, match="held the lock"):
            add(store)
        age(tmp_path, lock.LEASE_SECONDS + 5)
        add(store)
        with pytest.raises(ConflictError, match="stalled"):
            check_still_held()


class Killed(BaseException):
    pass


def test_a_kill_at_any_write_leaves_a_whole_version(store, tmp_path, monkeypatch):
    """From the fatal write on nothing reaches the disk, not even what `finally` blocks do."""
    write_text, delete = Location.write_text, Location.delete
    for fatal in count():
        add(store, "previous")
        steps = count()

        def dying_write(file, text, steps=steps, fatal=fatal):
            step = next(steps)
            if step <= fatal:
                write_text(file, text if step < fatal else text[: len(text) // 2])
            if step >= fatal:
                raise Killed

        def dying_delete(file, steps=steps, fatal=fatal):
            if next(steps) >= fatal:
                raise Killed
            delete(file)

        with monkeypatch.context() as patch, suppress(Killed):
            patch.setattr(Location, "write_text", dying_write)
            patch.setattr(Location, "delete", dying_delete)
            add(store, "next")
            store.prune(keep=1)
            break
        assert read(store) in ("previous", "next")
        age(tmp_path, versions.ABANDONED_AFTER_SECONDS + 60)
    assert fatal >= 8 and read(store) == "next"
    assert [path.name for path in tmp_path.glob("v*")] == [store.live()]
