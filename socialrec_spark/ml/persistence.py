"""One writer and one reader for every estimator and model, in the layout that Pipeline expects."""

import time
from importlib import import_module
from typing import Any, Self

from pyspark.ml.util import MLReadable, MLReader, MLWritable, MLWriter

from socialrec_spark.engine.filesystem import Location
from socialrec_spark.engine.storage import read_metadata, write_metadata
from socialrec_spark.engine.versions import Versions
from socialrec_spark.errors import InputError
from socialrec_spark.ml.params import SettingsParams
from socialrec_spark.session import classic_session

PACKAGE = "socialrec_spark"


class Stored(SettingsParams, MLReadable, MLWritable):
    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader:
        return _Reader(cls)

    def write_to(self, folder: Location) -> None:
        is_ours = type(self).__module__.startswith(f"{PACKAGE}.")
        write_metadata(
            folder,
            {
                "class": f"{PACKAGE if is_ours else type(self).__module__}.{type(self).__name__}",
                "timestamp": int(time.time() * 1000),
                "sparkVersion": folder.spark.version,
                "uid": self.uid,
                "paramMap": {param.name: value for param, value in self._paramMap.items()},
                "defaultParamMap": {param.name: value for param, value in self._defaultParamMap.items()},
            }
            | self._write_contents(folder),
        )

    @classmethod
    def read_from(cls, folder: Location) -> Self:
        metadata = read_metadata(folder)
        module, _, name = metadata["class"].rpartition(".")
        # A file must not choose what is imported: only our own classes, or the one that the caller named.
        ours = getattr(import_module(PACKAGE), name, None) if module == PACKAGE else None
        kind = cls if name == cls.__name__ else ours
        if not (isinstance(kind, type) and issubclass(kind, cls)):
            raise InputError(f"{folder} holds a {name}, not a {cls.__name__}")
        stored = kind()
        stored._resetUid(metadata["uid"])
        stored._setDefault(**metadata["defaultParamMap"])
        stored.setParams(**metadata["paramMap"])
        stored._read_contents(folder, metadata)
        return stored

    def _write_contents(self, folder: Location) -> dict[str, Any]:
        """Write whatever is not a Param, and return what the metadata must say of it."""
        raise NotImplementedError

    def _read_contents(self, folder: Location, metadata: dict[str, Any]) -> None:
        raise NotImplementedError

    def _hold_in_memory(self) -> None:
        """Stop depending on the files, which the caller may go on to overwrite."""


def resolve(root: Location, version: str | None = None) -> Location:
    """A folder that `save` wrote, or one version in a folder that jobs write."""
    if Versions.holds_versions(root):
        return Versions(root).resolve(version)
    if version is not None:
        raise InputError(f"{root} holds no versions, so it has none named {version!r}")
    return root


class _Writer(MLWriter):
    def __init__(self, stored: Stored) -> None:
        super().__init__()
        self.stored = stored

    def save(self, path: str) -> None:
        folder = Location(classic_session(self.sparkSession), path)
        if folder.children() or (folder.exists() and not folder.is_folder()):
            if not self.shouldOverwrite:
                raise InputError(f"{path} already exists; name a new folder, or use write().overwrite()")
            if not (folder / "metadata").is_folder():
                raise InputError(
                    f"{path} holds something other than one saved model, and will not be overwritten"
                )
            folder.delete()
        self.stored.write_to(folder)


class _Reader(MLReader):
    def __init__(self, kind: type[Stored]) -> None:
        super().__init__()
        self.kind = kind

    def load(self, path: str, version: str | None = None) -> Stored:
        stored = self.kind.read_from(resolve(Location(classic_session(self.sparkSession), path), version))
        stored._hold_in_memory()
        return stored


class StoredWithFrames(Stored):
    """An estimator that holds DataFrames. They are attributes, since a Param must fit in JSON."""

    frame_names: tuple[str, ...] = ()

    def _write_contents(self, folder: Location) -> dict[str, Any]:
        held = [name for name in self.frame_names if getattr(self, name) is not None]
        for name in held:
            getattr(self, name).write.parquet(str(folder / name))
        return {"frames": held}

    def _read_contents(self, folder: Location, metadata: dict[str, Any]) -> None:
        for name in set(self.frame_names) & set(metadata["frames"]):
            setattr(self, name, folder.spark.read.parquet((folder / name).pattern))

    def _hold_in_memory(self) -> None:
        for name in self.frame_names:
            if getattr(self, name) is not None:
                setattr(self, name, getattr(self, name).localCheckpoint())
