"""Exact top-k, without ever holding a users × items matrix."""

from typing import NamedTuple

import numpy as np

from socialrec_spark.kernels.jit import Array, inlined, kernel
from socialrec_spark.kernels.lanes import LANES, any_at_least, larger, load, store, zero_table
from socialrec_spark.kernels.sparse import Csr
from socialrec_spark.kernels.sparse import offsets as row_offsets

_TILE = 4 * LANES  # items scored at once, in four registers
_GROUP = 16  # users who share a tile while it is in the first-level cache


class Lists(NamedTuple):
    """The best items of each user, best first. Places that nothing fills hold -1 and -inf."""

    items: Array  # (users, k) int32
    scores: Array  # (users, k) float32


def empty_lists(users: int, k: int) -> Lists:
    return Lists(np.full((users, k), -1, np.int32), np.full((users, k), -np.inf, np.float32))


def as_pairs(lists: Lists) -> Csr:
    """The listed items, best first, with values of zero."""
    filled = lists.items >= 0
    return Csr(row_offsets(filled.sum(axis=1)), lists.items[filled], np.zeros(filled.sum(), np.float32))


class Catalogue(NamedTuple):
    """Items in tiles, the most promising first, with bounds that let a search skip whole tiles.

    User i scores item j as (p_i·q_j + offset_i + offset_j) / sqrt(spread_i + spread_j).
    """

    items: Array  # (tiles, _TILE)
    factors: Array  # (tiles, D + 1, _TILE), the offsets last
    spread: Array  # (tiles, _TILE)
    bounds: Array  # (tiles, 4): largest norm, largest offset, least and largest spread
    lowest_item: Array  # (tiles,)


def catalogue(items: Array, factors: Array, offsets: Array, spread: Array, typical_norm: float) -> Catalogue:
    """A catalogue of the given `items`, which index the other arrays. `typical_norm` is that of a user."""
    norms = np.linalg.norm(factors, axis=1)
    items = items[np.argsort(-(offsets + typical_norm * norms)[items], kind="stable")]
    count, rank = len(items), factors.shape[1]
    tiles = np.pad(items, (0, -count % _TILE), mode="edge" if count else "constant").reshape(-1, _TILE)
    table = zero_table(len(tiles) * (rank + 1), _TILE).reshape(len(tiles), rank + 1, _TILE)
    table[:, :rank] = factors[tiles].transpose(0, 2, 1)
    table[:, rank] = np.where(np.arange(tiles.size).reshape(tiles.shape) < count, offsets[tiles], -np.inf)
    spread = spread[tiles].astype(np.float32)
    bounds = np.stack([norms[tiles].max(1), table[:, rank].max(1), spread.min(1), spread.max(1)], axis=1)
    return Catalogue(tiles.astype(np.int32), table, spread, bounds.astype(np.float32), tiles.min(1))


@inlined
def offer(lists: Lists, user: int, item: int, score: float) -> None:
    """Insert an item that beats the user's last."""
    place = lists.items.shape[1] - 1
    if _beats(lists, user, place, item, score):
        while place > 0 and _beats(lists, user, place - 1, item, score):
            lists.items[user, place] = lists.items[user, place - 1]
            lists.scores[user, place] = lists.scores[user, place - 1]
            place -= 1
        lists.items[user, place] = item
        lists.scores[user, place] = score


@inlined
def _beats(lists: Lists, user: int, place: int, item: int, score: float) -> bool:
    """Ties go by the items' numbers, which follow a hash and so favour no kind of item."""
    listed = lists.scores[user, place]
    return score >= listed and (score > listed or item < lists.items[user, place])


@kernel
def search(
    shelf: Catalogue,
    factors: Array,
    offsets: Array,
    spread: Array,
    hidden: Csr,
    item_count: int,
    lists: Lists,
) -> None:
    """Offer to `lists` each item of the catalogue that is not `hidden` from the user. factors is (users, D)."""
    users, rank = factors.shape
    hidden_from = np.zeros(item_count, np.uint16)  # one bit for each user of the group
    norms = np.sqrt((factors * factors).sum(axis=1)) * np.float32(1.0001)
    raw = np.empty(_TILE, np.float32)
    for first in range(0, users, _GROUP):
        stop = min(first + _GROUP, users)
        for user in range(first, stop):
            for entry in range(hidden.indptr[user], hidden.indptr[user + 1]):
                hidden_from[hidden.indices[entry]] |= 1 << (user - first)
        for tile in range(len(shelf.items)):
            norm, best_offset, least_spread, largest_spread = shelf.bounds[tile]
            for user in range(first, stop):
                last = lists.scores[user, -1]
                needed = last * np.sqrt(spread[user] + (least_spread if last > 0 else largest_spread))
                needed -= offsets[user]
                bound = norms[user] * norm + best_offset
                if bound < needed or (bound == needed and shelf.lowest_item[tile] > lists.items[user, -1]):
                    continue
                if _score_tile(shelf.factors, tile * (rank + 1) * _TILE, factors, user, needed, raw):
                    for slot in range(_TILE):
                        if (
                            raw[slot] >= needed
                            and not hidden_from[shelf.items[tile, slot]] >> (user - first) & 1
                        ):
                            score = (raw[slot] + offsets[user]) / np.sqrt(
                                spread[user] + shelf.spread[tile, slot]
                            )
                            offer(lists, user, shelf.items[tile, slot], score)
        for entry in range(hidden.indptr[first], hidden.indptr[stop]):
            hidden_from[hidden.indices[entry]] = 0


@inlined
def _score_tile(tiles: Array, start: int, factors: Array, user: int, needed: float, raw: Array) -> bool:
    """Whether any item scores `needed` or more; only then are the scores written to `raw`."""
    at = start + factors.shape[1] * _TILE
    a, b, c, d = load(tiles, at), load(tiles, at + 16), load(tiles, at + 32), load(tiles, at + 48)
    for dimension in range(factors.shape[1]):
        weight, at = factors[user, dimension], start + dimension * _TILE
        a += weight * load(tiles, at)
        b += weight * load(tiles, at + 16)
        c += weight * load(tiles, at + 32)
        d += weight * load(tiles, at + 48)
    if not any_at_least(larger(larger(a, b), larger(c, d)), needed):
        return False
    store(raw, 0, a)
    store(raw, 16, b)
    store(raw, 32, c)
    store(raw, 48, d)
    return True


@kernel
def offer_pairs(scored: Csr, lists: Lists) -> None:
    """Offer each user's scored items, none of which may be in the list already."""
    for user in range(len(scored.indptr) - 1):
        for entry in range(scored.indptr[user], scored.indptr[user + 1]):
            offer(lists, user, scored.indices[entry], scored.values[entry])


@kernel
def offer_rows(scores: Array, lists: Lists) -> None:
    """Offer every item of dense scores (users, items)."""
    for user in range(scores.shape[0]):
        for item in range(scores.shape[1]):
            offer(lists, user, item, scores[user, item])


@kernel
def ranks(scores: Array, wanted: Csr) -> Array:
    """The 1-based place of each wanted item in its user's dense scores; ties go by index, which is hashed."""
    places = np.empty(len(wanted.indices), np.int64)
    for user in range(len(scores)):
        for entry in range(wanted.indptr[user], wanted.indptr[user + 1]):
            item = wanted.indices[entry]
            score, before, after = scores[user, item], scores[user, :item], scores[user, item + 1 :]
            ahead = np.int32(0)
            for other in range(len(before)):
                ahead = np.int32(ahead + (before[other] >= score))
            for other in range(len(after)):
                ahead = np.int32(ahead + (after[other] > score))
            places[entry] = ahead + 1
    return places
