"""Progress on stderr: a bar on a terminal, and plain lines anywhere else."""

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
        self.since, self.done_then, self.last_line = 0.0, 0, 0.0

    def __call__(self, stage: str, done: int, count: int) -> None:
        now = time.monotonic()
        if stage != self.stage:
            self.stage, self.since, self.done_then, self.last_line = stage, now, done, -_SECONDS_BETWEEN_LINES
            if done:
                print(f"{stage}: resuming after round {done} of {count}", file=sys.stderr, flush=True)
        elif done == self.done_then + 1 and count > 2 and done < count:
            self.first_done = now  # the first round also builds blocks, so it says little about the rest
        elif done == count or now - self.last_line >= _SECONDS_BETWEEN_LINES:
            if done == count:
                left = f"done in {now - self.since:.1f} s"
            else:
                pace = (
                    (now - self.since) / (done - self.done_then)
                    if count <= 2
                    else (now - self.first_done) / (done - self.done_then - 1)
                )
                left = f"about {timedelta(seconds=round(pace * (count - done)))} left"
            print(f"{stage}: {done} of {count}, {left}", file=sys.stderr, flush=True)
            self.last_line = now
