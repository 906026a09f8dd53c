"""A short lock between jobs that needs only a consistent listing, so it works on object stores.

A job writes a uniquely named claim and then lists the claims. Of two jobs, the one that lists later
sees the other's claim, so at most one finds itself alone. The others withdraw and try again.
"""

import random
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from socialrec_spark.engine.filesystem import Location
from socialrec_spark.errors import ConflictError

LEASE_SECONDS = 60.0  # an older claim is a killed job's
PATIENCE_SECONDS = 300.0


@contextmanager
def locked(folder: Location) -> Iterator[Callable[[], None]]:
    """Hold the lock. Yields a check to call just before a write, in case this job has stalled."""
    claim, claimed_at = _acquire(folder)

    def check_still_held() -> None:
        if time.time() - claimed_at > LEASE_SECONDS / 2 or not claim.exists():
            raise ConflictError(f"this job stalled and lost its lock in {folder}; run it again")

    try:
        yield check_still_held
    finally:
        claim.delete()


def _acquire(folder: Location) -> tuple[Location, float]:
    deadline = time.monotonic() + PATIENCE_SECONDS
    longest_pause = 0.05
    while time.monotonic() < deadline:
        claim, claimed_at = folder / uuid.uuid4().hex, time.time()
        claim.write_text("")
        if _is_alone(claim, folder):
            return claim, claimed_at
        claim.delete()
        longest_pause = min(2 * longest_pause, 3.0)
        time.sleep(random.SystemRandom().uniform(0, longest_pause))
    raise ConflictError(f"other jobs have held the lock in {folder} for {PATIENCE_SECONDS:g} seconds")


def _is_alone(claim: Location, folder: Location) -> bool:
    now = claim.modified()  # the store's clock: those of the jobs may disagree
    if now is None:
        return False
    for rival in folder.children():
        written = None if rival.name == claim.name else rival.modified()
        if written is not None:
            if now - written <= LEASE_SECONDS:
                return False
            rival.delete()
    return True
