"""Snapshots of a fit in progress, under a name that only the same data and Params lead to."""

import hashlib
import json
import re
from typing import Any

from socialrec_spark.core.loop import Snapshot
from socialrec_spark.engine.arrays import read_arrays, write_arrays
from socialrec_spark.engine.filesystem import Location

_DONE = "snapshot.json"  # written last, in one step


class FolderCheckpoints:
    def __init__(self, root: Location, identity: dict[str, Any], interval: int) -> None:
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
        self.folder, self.interval = root / f"fit-{digest[:20]}", interval
        self.resumed: dict[str, int] = {}

    def load(self, stage: str) -> Snapshot | None:
        finished = [folder for folder in self._stage(stage).children() if (folder / _DONE).exists()]
        if not finished:
            return None
        stored = json.loads((finished[-1] / _DONE).read_text())
        self.resumed[stage] = len(stored["history"])
        state = read_arrays(finished[-1], stored["shapes"])
        return Snapshot({name: state[name] for name in stored["order"]}, stored["history"])

    def offer(self, stage: str, snapshot: Snapshot, is_last: bool) -> None:
        rounds = len(snapshot.history)
        if rounds % self.interval and not is_last:
            return
        folder = self._stage(stage) / f"{rounds:08d}"
        shapes = write_arrays(folder, snapshot.state)
        stored = {"shapes": shapes, "order": list(snapshot.state), "history": snapshot.history}
        (folder / _DONE).replace_text(json.dumps(stored))
        for older in self._stage(stage).children():
            if older.name < folder.name:
                older.delete()

    def remove(self) -> None:
        self.folder.delete()

    def _stage(self, stage: str) -> Location:
        return self.folder / re.sub(r"\W+", "-", stage)
