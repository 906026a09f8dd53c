"""Ways to move ratings between blocks. Each is one shuffle of whole arrays."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from socialrec_spark.core.backend import Blocks, Mail
from socialrec_spark.core.block import Block, block_of, range_of
from socialrec_spark.kernels import sparse
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.sparse import Csr


def route(bounds: Array, users: Array, *columns: Array) -> Iterator[tuple[int, tuple[Array, ...]]]:
    """Split (users, *columns) into one piece for each block that owns some of the users."""
    indptr, order = sparse.group(block_of(bounds, users), len(bounds) - 1)
    for number in np.flatnonzero(np.diff(indptr)):
        rows = order[indptr[number] : indptr[number + 1]]
        yield int(number), tuple(column[rows] for column in (users, *columns))


def joined(mail: Mail, *dtypes: type) -> list[Array]:
    """The columns of all the pieces that `route` sent to one block."""
    return [
        np.concatenate([np.empty(0, dtype), *(piece[column] for piece in mail.pieces)], dtype=dtype)
        for column, dtype in enumerate(dtypes)
    ]


def route_rows(bounds: Array, users: Array, rows: Csr) -> Iterator[tuple[int, tuple[Array, Csr]]]:
    """Split whole rows, one for each of `users`, among the blocks. Rows of user -1 are dropped."""
    known = np.flatnonzero(users >= 0).astype(np.int32)
    for number, (some, positions) in route(bounds, users[known], known):
        yield number, (some, sparse.take_rows(rows, positions))


def block_of_rows(bounds: Array, items: int, mail: Mail) -> Block:
    """The block made of what `route_rows` sent. Users who were sent nothing have no ratings."""
    own = range_of(bounds, mail.number)
    (users,) = joined(mail, np.int32)
    position = np.full(len(own), -1, np.int32)
    position[users - own.start] = np.arange(len(users))
    rows = sparse.stack([sparse.empty(0), *(rows for _, rows in mail.pieces)])
    return Block(own, range(items), sparse.take_rows(rows, position))


def cut_by_item(blocks: Blocks[Block], bounds: Array) -> Blocks[Block]:
    def send(block: Block, _: None) -> Iterator[tuple[int, Csr]]:
        by_item = sparse.transpose(block.ratings, len(block.items))
        for number in range(len(bounds) - 1):
            yield (
                number,
                sparse.transpose(sparse.slice_rows(by_item, range_of(bounds, number)), len(block.users)),
            )

    def receive(mail: Mail, _: None) -> Block:
        ratings = sparse.stack(mail.pieces)
        return Block(range(ratings.rows), range_of(bounds, mail.number), ratings, cut="item")

    return blocks.shuffle(send, len(bounds) - 1).map(receive)


def add_friends_ratings(blocks: Blocks[Block], bounds: Array, graph: Csr) -> Blocks[Block]:
    """Give each block of users a copy of the ratings of its users' friends."""
    wanted = np.zeros((blocks.count, -(-graph.rows // 8)), np.uint8)
    for number in range(blocks.count):
        is_friend = np.zeros(graph.rows, bool)
        is_friend[sparse.slice_rows(graph, range_of(bounds, number)).indices] = True
        wanted[number] = np.packbits(is_friend)

    def send(block: Block, wanted: Array) -> Iterator[tuple[int, Csr | None]]:
        for number, bits in enumerate(wanted):
            if range_of(bounds, number) == block.users:
                yield number, None  # it has its own already
            else:
                is_wanted = np.unpackbits(bits)[block.span("user")]
                rows = np.where(is_wanted, np.arange(len(is_wanted), dtype=np.int32), np.int32(-1))
                yield number, sparse.take_rows(block.ratings, rows)

    def receive(both: tuple[Block, Mail], _: None) -> Block:
        block, mail = both
        pieces = [block.ratings if piece is None else piece for piece in mail.pieces]
        return replace(block, friends_ratings=sparse.stack(pieces))

    return blocks.zip(blocks.shuffle(send, blocks.count, wanted)).map(receive)
