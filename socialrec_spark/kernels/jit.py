"""The one way that kernels are compiled, and the array types that they take."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Reordered arithmetic lets loops vectorise. NaN and infinity keep their meaning, so divergence shows.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def kernel(function: Function) -> Function:
    """Compile on first use and keep the machine code on disk."""
    return cast(
        Function, numba.njit(cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    )


def inlined(function: Function) -> Function:
    """A helper that becomes part of the kernel that calls it."""
    return cast(Function, numba.njit(forceinline=True, fastmath=_FAST_MATH, error_model="numpy")(function))
