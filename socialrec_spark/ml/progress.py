"""Progress on stderr: a bar on a terminal, and plain lines anywhere else."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from socialrec_spark.core.loop import Progress

_SECONDS_BETWEEN_LINES = 5.0


@contextmanager
def progress_on_stderr() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield _Lines()
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    with progress.Progress(
        "{task.description}", *columns, console=Console(stderr=True), redirect_stdout=False
    ) as bars:
        tasks: dict[str, progress.TaskID] = {}

        def show(stage: str, done: int, count: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage, total=count, completed=done)
            bars.update(tasks[stage], completed=done)

        yield show


class _Lines:
    def __init__(self) -> None:
        self.stage = ""
        self.marks: list[tuple[float, int]] = []  # (time, rounds done) within the stage
        self.last_line = 0.0

    def __call__(self, stage: str, done: int, count: int) -> None:
        now = time.monotonic()
        if stage != self.stage:
            self.stage, self.marks, self.last_line = stage, [], -math.inf
        self.marks.append((now, done))
        if len(self.marks) == 1:
            status = "already done" if done else None
        elif done == count:
            status = f"done in {now - self.marks[0][0]:.1f} s"
        elif len(self.marks) > 2 and now - self.last_line >= _SECONDS_BETWEEN_LINES:
            # The first round also builds blocks, so it says little of the rest.
            since, done_then = self.marks[1]
            left = (now - since) / (done - done_then) * (count - done)
            status, self.last_line = f"about {timedelta(seconds=round(left))} left", now
        else:
            status = None
        if status:
            print(f"{stage}: {done} of {count}, {status}", file=sys.stderr, flush=True)
