"""Folders for parcels, where the driver and all tasks share one machine.

They are inside Spark's own temporary folder, which is private and goes when the session stops.
"""

import gc
import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from pyspark import RDD, SparkContext

_WORTH_A_COLLECTION = 2**30  # bytes of new files
_least_size = 0  # of all the files, since the last collection
_owners: dict[str, tuple[SparkContext, Any]] = {}  # by folder: a weak reference, in the JVM, to an RDD


def may_use_files(context: SparkContext) -> bool:
    """Windows cannot remove a mapped file, and where Spark encrypts its own files, ours must not be plain."""
    return os.name == "posix" and not context._encryption_enabled


def is_available(context: SparkContext) -> bool:
    return str(context.master).partition("[")[0] == "local" and may_use_files(context)


def new_folder(context: SparkContext) -> str | None:
    """A name, for the first writer to create; None on a cluster."""
    if not is_available(context):
        return None
    return os.path.join(context._temp_dir, f"arrays-{uuid.uuid4().hex}")


def remove(folder: str | None) -> None:
    if folder:
        shutil.rmtree(folder, ignore_errors=True)


def keep_for(folder: str | None, rdd: RDD) -> None:
    """Let `sweep` remove the folder once no plan uses the RDD. Only the JVM knows that, for a DataFrame's."""
    if folder:
        jvm: Any = rdd.context._jvm
        _owners[folder] = rdd.context, jvm.java.lang.ref.WeakReference(rdd._jrdd.rdd())


def sweep(context: SparkContext) -> None:
    """What Spark's cleaner does for its own cached blocks and shuffle files."""
    global _least_size
    temporary = Path(context._temp_dir)
    size = _size(temporary)
    collects = size > _least_size + _WORTH_A_COLLECTION
    if collects:
        gc.collect()
        context._jvm.System.gc()  # type: ignore[union-attr]
    for folder, (owner, reference) in list(_owners.items()):
        if owner is not context or reference.refersTo(None):
            _owners.pop(folder, None)
            remove(folder)
    _least_size = _size(temporary) if collects else min(_least_size, size)


def _size(temporary: Path) -> int:
    total = 0
    for file in temporary.glob("arrays-*/*"):
        with suppress(FileNotFoundError):  # another thread's fit removed it
            total += file.stat().st_size
    return total
