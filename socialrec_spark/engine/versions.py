"""A folder of immutable versions and one small pointer file that says which of them readers get.

_versions.json                  the pointer
v20270102T064756123456Z-1f0c9a  a version; it counts only once the pointer lists it
_drafts/NAME                    marks a version that a job is still writing
_locks/                         see lock.py
"""

import builtins
import json
import re
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from types import EllipsisType

from socialrec_spark.engine.filesystem import Location
from socialrec_spark.engine.lock import locked
from socialrec_spark.errors import ConflictError, InputError

POINTER, DRAFTS, LOCKS = "_versions.json", "_drafts", "_locks"
POINTER_FORMAT = 1
VERSION_NAME = re.compile(r"v\d{8}T\d{12}Z-[0-9a-f]{6}")
ABANDONED_AFTER_SECONDS = 24 * 3600.0


@dataclass(frozen=True)
class Version:
    name: str
    time: str  # of publication, in ISO 8601
    live: bool
    pinned: bool


@dataclass
class _Pointer:
    format: int = POINTER_FORMAT
    live: str | None = None
    pinned: bool = False
    base: str | None = None  # last published or pinned: the only one that an update may build on
    published: dict[str, str] = field(default_factory=dict)  # name: time, oldest first


class Versions:
    def __init__(self, root: Location) -> None:
        self.root = root

    @staticmethod
    def holds_versions(root: Location) -> bool:
        """Whether this is a folder of versions, even one whose first version is not yet published."""
        return (root / POINTER).exists() or (root / DRAFTS).exists()

    def check_writable(self) -> None:
        """Refuse a root that belongs to someone else."""
        if self.root.exists() and not self.root.is_folder():
            raise InputError(f"{self.root} is a file; name a new or empty folder")
        names = [child.name for child in self.root.children()]
        foreign = [
            name
            for name in names
            if not (name in (DRAFTS, LOCKS) or name.startswith(".") or VERSION_NAME.fullmatch(name))
        ]
        if foreign and POINTER not in names:
            raise InputError(
                f"{self.root} holds other files, such as {foreign[0]}; name a new or empty folder"
            )

    def create(self) -> Location:
        """Reserve a subfolder. It does not exist yet, so Spark's writers can make it."""
        self.check_writable()
        name = f"v{datetime.now(UTC):%Y%m%dT%H%M%S%f}Z-{uuid.uuid4().hex[:6]}"
        self._draft(name).write_text("")
        return self.root / name

    def publish(self, version: Location, expected: str | EllipsisType | None = ...) -> None:
        """Add a finished version; it becomes live unless another is pinned.

        `expected` is the live version that it was built from, None if there was none. Publishing
        fails if that would undo what another job has published since.
        """
        with self._editing() as (pointer, save):
            if version.name in pointer.published:
                return
            if expected is not ... and expected != pointer.base:
                advice = "unpin it or pin the newer one" if pointer.pinned else "run this job again"
                raise ConflictError(
                    f"this job built on version {expected or '(none)'} of {self.root}, "
                    f"but {pointer.base or '(none)'} has superseded it; {advice}"
                )
            if not (self._draft(version.name).exists() and version.exists()):
                raise ConflictError(f"{version} is empty, or was removed as abandoned; run this job again")
            pointer.published[version.name] = datetime.now(UTC).isoformat(timespec="seconds")
            pointer.base = version.name
            if not pointer.pinned:
                pointer.live = version.name
            save()
            self._draft(version.name).delete()

    def live(self) -> str | None:
        """The version that readers get: the pinned one, or else the last one published."""
        return self._read().live

    def resolve(self, version: str | None = None) -> Location:
        pointer = self._read()
        if pointer.live is None:
            problem = "holds no published version" if self.root.exists() else "does not exist"
            raise InputError(f"{self.root} {problem}")
        if version is not None and version not in pointer.published:
            raise InputError(f"{self.root} has no version {version!r}; the live one is {pointer.live}")
        return self.root / (version or pointer.live)

    def list(self) -> builtins.list[Version]:
        """Published versions, oldest first."""
        pointer = self._read()
        return [
            Version(name, when, live=name == pointer.live, pinned=pointer.pinned and name == pointer.live)
            for name, when in pointer.published.items()
        ]

    def pin(self, name: str) -> None:
        """Make a version live, and keep it so while newer ones are added."""
        self.resolve(name)  # before the lock leaves a trace in a folder that is not ours
        with self._editing() as (pointer, save):
            self.resolve(name)
            pointer.live, pointer.base, pointer.pinned = name, name, True
            save()

    def unpin(self) -> None:
        """Make the last published version live again."""
        self.resolve()
        with self._editing() as (pointer, save):
            pointer.live = pointer.base = [*pointer.published][-1]
            pointer.pinned = False
            save()

    def prune(self, keep: int) -> builtins.list[str]:
        """Remove all but the newest `keep` versions and the live one, and abandoned drafts. Names them."""
        if keep < 0:
            raise InputError(f"the number of versions to keep must be at least 0, not {keep}")
        self.resolve()
        # Listed first: a folder that appears later is a running job's.
        folders = [child for child in self.root.children() if VERSION_NAME.fullmatch(child.name)]
        abandoned = [draft.name for draft in (self.root / DRAFTS).children() if self._is_idle(draft)]
        with self._editing() as (pointer, save):
            old = [name for name in [*pointer.published][::-1][keep:] if name != pointer.live]
            for name in old:
                del pointer.published[name]
            save()
            drafts = {draft.name for draft in (self.root / DRAFTS).children()}
            for name in drafts.intersection(old + abandoned):
                self._draft(name).delete()
            wanted = pointer.published.keys() | drafts.difference(old + abandoned)
        unwanted = [folder for folder in folders if folder.name not in wanted]
        removed = [folder.name for folder in unwanted if folder.children()]  # some stores keep empty ones
        for folder in unwanted:
            folder.delete()
        return removed

    def discard(self, version: Location) -> None:
        """Remove a version from `create` that will not be published. A published one is left alone."""
        if not VERSION_NAME.fullmatch(version.name):
            raise InputError(f"{version} is not a version")
        if version.name not in self._read().published:
            self._draft(version.name).delete()
            (self.root / version.name).delete()

    def _draft(self, name: str) -> Location:
        return self.root / DRAFTS / name

    def _is_idle(self, draft: Location) -> bool:
        last_write = max(draft.modified() or 0, (self.root / draft.name).modified() or 0)
        return time.time() - last_write > ABANDONED_AFTER_SECONDS

    def _read(self) -> _Pointer:
        file = self.root / POINTER
        if not file.exists():
            return _Pointer()
        try:
            stored = json.loads(file.read_text())
            if stored["format"] <= POINTER_FORMAT:
                return _Pointer(**stored)
        except (ValueError, TypeError, KeyError) as error:
            raise InputError(f"{file} is damaged: {error}") from error
        raise InputError(f"{file} has format {stored['format']}, which needs a newer socialrec_spark")

    @contextmanager
    def _editing(self) -> Iterator[tuple[_Pointer, Callable[[], None]]]:
        """The pointer under the lock, and a function that stores it."""
        with locked(self.root / LOCKS) as check_still_held:
            pointer = self._read()

            def save() -> None:
                check_still_held()
                (self.root / POINTER).replace_text(json.dumps(asdict(pointer), indent=2) + "\n")

            yield pointer, save
