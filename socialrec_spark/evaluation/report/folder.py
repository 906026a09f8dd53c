"""The folder that a report and its numbers go to."""

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from socialrec_spark.engine.filesystem import Location
from socialrec_spark.errors import InputError
from socialrec_spark.evaluation.report.page import Page

OWNER = "_report.json"  # tells a folder that a command may go on in from someone else's files
PAGE = "report.html"


class ReportFolder:
    """Each file is replaced in one step, and nothing is ever deleted."""

    def __init__(self, location: Location) -> None:
        self.location = location

    def claim(self, run: Mapping[str, Any]) -> "ReportFolder":
        """Refuse a folder unless it is new, empty or was claimed for the same `run`."""
        owner, run = self.location / OWNER, plain(run)
        if not (self.location.is_folder() and owner.exists()):
            self.check_unused()
            self.write_json(OWNER, run)
        before = json.loads(owner.read_text())
        if other := [name for name in {**run, **before} if before.get(name) != run.get(name)]:
            raise InputError(
                f"{self.location} holds a run with another {other[0]} ({before.get(other[0])}); "
                "name a new or empty folder"
            )
        return self

    def check_unused(self) -> None:
        location = self.location
        if location.exists() and not location.is_folder():
            raise InputError(f"{location} is a file; name a new or empty folder")
        # A run that was killed while it claimed the folder leaves a draft.
        if held := [child.name for child in location.children() if not child.name.startswith(f".{OWNER}")]:
            raise InputError(f"{location} already holds files, such as {held[0]}; name a new or empty folder")

    def write_page(self, page: Page) -> Location:
        return self.write_text(PAGE, page.html())

    def write_json(self, name: str, value: Any) -> Location:
        return self.write_text(name, json.dumps(plain(value), indent=2, ensure_ascii=False) + "\n")

    def write_csv(self, name: str, rows: pd.DataFrame | Iterable[Mapping[str, Any]]) -> Location:
        return self.write_text(name, pd.DataFrame(rows).to_csv(index=False, lineterminator="\n"))

    def write_text(self, name: str, text: str) -> Location:
        file = self.location / name
        file.replace_text(text)
        return file


def plain(value: Any) -> Any:
    """What strict JSON can hold: NaN and the infinities become None."""
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("records")
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(name): plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)
