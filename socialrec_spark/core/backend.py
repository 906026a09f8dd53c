"""Numbered blocks and the four things that can be done with them, on Spark or in this process."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any, Generic, NamedTuple, TypeVar

from socialrec_spark.core.statistics import State, Statistics, add, whole

T = TypeVar("T")
U = TypeVar("U")


class Mail(NamedTuple):
    """What a shuffle delivers to one block: the pieces sent to it, in the order of their senders."""

    number: int
    pieces: list[Any]


Send = Callable[[T, Any], Iterable[tuple[int, Any]]]  # yields (block number, piece)
Share = Callable[[range], Any]  # what the blocks with these numbers read of a large value


class Blocks(ABC, Generic[T]):
    """Functions take (block, shared) and change neither. Large values belong in `shared`, which must stay as it is."""

    count: int
    tasks: int = 1  # the most that run a pass; only blocks with as many can be zipped

    @abstractmethod
    def reduce(self, function: Callable[[T, Any], U], merge: Callable[[U, U], U], shared: Any = None) -> U:
        """Apply to every block, and merge the results in the blocks' order."""

    @abstractmethod
    def map(self, function: Callable[[T, Any], U], shared: Any = None) -> "Blocks[U]": ...

    @abstractmethod
    def shuffle(
        self, send: Send[T], count: int, shared: Any = None, tasks: int | None = None
    ) -> "Blocks[Mail]":
        """Mail for `count` new blocks, in as many tasks as these unless `tasks` is given."""

    @abstractmethod
    def zip(self, other: "Blocks[U]") -> "Blocks[tuple[T, U]]": ...

    def sum(self, function: Callable[[T, Any], Statistics], shared: Any = None) -> State:
        return whole(self.reduce(function, add, shared))

    def sum_in_shares(self, function: Callable[[T, Any], Statistics], shared: Any, share: Share) -> State:
        """`sum`, where the function is given (shared, a share that covers its block)."""
        return self.sum(function, (shared, share(range(self.count))))

    def cache(self) -> "Blocks[T]":
        return self

    def uncache(self) -> None:
        """Free the memory. The blocks can still be used, and are then made again."""

    def release(self) -> None:
        """Free these blocks and all that were made from them. None may be used again."""

    def release_derived(self, keep: "Blocks[Any] | None" = None) -> None:
        """Free all that were made from these blocks, except `keep`."""


class LocalBlocks(Blocks[T]):
    """The in-process back end, for tests and for small fits that run side by side as Spark tasks."""

    def __init__(self, blocks: Iterable[T]) -> None:
        self.blocks = list(blocks)
        self.count = len(self.blocks)

    def reduce(self, function: Callable[[T, Any], U], merge: Callable[[U, U], U], shared: Any = None) -> U:
        return reduce(merge, (function(block, shared) for block in self.blocks))

    def map(self, function: Callable[[T, Any], U], shared: Any = None) -> "LocalBlocks[U]":
        return LocalBlocks(function(block, shared) for block in self.blocks)

    def shuffle(
        self, send: Send[T], count: int, shared: Any = None, tasks: int | None = None
    ) -> "LocalBlocks[Mail]":
        mail = [Mail(number, []) for number in range(count)]
        for block in self.blocks:
            for number, piece in send(block, shared):
                mail[number].pieces.append(piece)
        return LocalBlocks(mail)

    def zip(self, other: Blocks[U]) -> "LocalBlocks[tuple[T, U]]":
        assert isinstance(other, LocalBlocks)
        return LocalBlocks(zip(self.blocks, other.blocks, strict=True))
