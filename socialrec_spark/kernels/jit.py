"""The one way that kernels are compiled, and the array types that they take."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Reordered arithmetic lets loops vectorise. NaN and infinity keep their meaning, so divergence shows.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def _ensure_cache_folder() -> None:
    """Where the package is read-only or zipped, numba caches in the home folder, and executors often have none."""
    home_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    nearest = next(folder for folder in (home_cache, *home_cache.absolute().parents) if folder.exists())
    if os.name != "posix" or any(
        folder.is_dir() and os.access(folder, os.W_OK) for folder in (Path(__file__).parent, nearest)
    ):
        return
    private = Path(tempfile.gettempdir(), f"socialrec-cache-{os.getuid()}")
    private.mkdir(mode=0o700, exist_ok=True)
    # The cache holds code, so it must not be a folder that someone else made.
    os.environ["XDG_CACHE_HOME"] = (
        str(private) if private.lstat().st_uid == os.getuid() else tempfile.mkdtemp()
    )


_ensure_cache_folder()


def kernel(function: Function) -> Function:
    """Compile on first use and keep the machine code on disk."""
    compiled: Any = numba.njit(cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    # Sent to a worker by name. numba would send the source, and the copy would compile without the cache.
    compiled.__reduce_ex__ = lambda _: function.__name__
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A helper that becomes part of the kernel that calls it. It may neither make nor return an array."""
    # With numba's run time, each call counts references to its arrays, which can take ten times the work.
    options: dict[str, Any] = {"forceinline": True, "_nrt": False}
    return cast(Function, numba.njit(fastmath=_FAST_MATH, error_model="numpy", **options)(function))
