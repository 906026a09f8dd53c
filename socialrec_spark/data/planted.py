"""The model behind the synthetic data, in numpy.

Users form circles of about 30, and circles form communities. A circle shares taste, leniency, a
shelf of items and most friendships; a community shares taste and a wider shelf. Circles are small
and most users rate little, so friends say much that a user's own ratings do not. People mostly
consume what they expect to like, which biases the ratings upwards.

Users are drawn in fixed chunks, each from its own random stream, so any task can draw any chunk.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, ndtri

from socialrec_spark.core.settings import Settings, setting
from socialrec_spark.errors import InputError
from socialrec_spark.kernels.draws import stream

CIRCLE_SIZE, CIRCLES_PER_COMMUNITY = 30, 20
ROWS_PER_CHUNK = 200_000
FIRST_TIME, LAST_TIME = 1_577_836_800, 1_704_067_200  # 2020 to 2023
MAX_DENSITY = 0.5
_WEIGHTED_ROUNDS = 10  # later draws are uniform, so that heavy users do not wait for rare items


@dataclass(frozen=True, kw_only=True)
class WorldSettings(Settings):
    users: int = setting(1000, "Number of users.", at_least=1)
    items: int = setting(500, "Number of items.", at_least=1)
    ratings: int = setting(20_000, "Number of ratings.", at_least=1)
    edges: int = setting(10_000, "Number of directed edges.", at_least=0)
    rank: int = setting(4, "Number of planted factors.", at_least=1)
    interaction: float = setting(0.6, "Standard deviation of the factors' product, in stars.", at_least=0)
    noise: float = setting(0.5, "Standard deviation of the noise, in stars.", at_least=0)
    homophily: float = setting(0.8, "Share of taste's variance that a circle shares.", at_least=0, at_most=1)
    selection: float = setting(1.0, "How much liking an item makes rating it likelier.", at_least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, asked, possible in (
            ("ratings", self.ratings, self.users * self.items),
            ("edges", self.edges, self.users * (self.users - 1)),
        ):
            if asked > MAX_DENSITY * possible:
                raise InputError(f"{asked:,} {name} are more than half of the {possible:,} possible pairs")

    @property
    def chunks(self) -> int:
        rows = max(self.ratings, self.edges, self.users)
        return min(self.users, math.ceil(rows / ROWS_PER_CHUNK))


class World:
    """User u is in circle u % circles, so every chunk of users is a fair sample of them."""

    def __init__(self, settings: WorldSettings) -> None:
        self.settings = settings
        self.circles = max(1, settings.users // CIRCLE_SIZE)
        self.communities = max(1, self.circles // CIRCLES_PER_COMMUNITY)

    def ratings(self, chunk: int) -> dict[str, np.ndarray]:
        settings, random = self.settings, self._random("ratings", chunk)
        users = self._users(chunk)
        counts = self._counts(chunk, settings.ratings, self._activity(chunk), settings.items)
        own = random.standard_normal((len(users), settings.rank + 1), np.float32)
        shared = self._circle_traits[users % self.circles]
        traits = math.sqrt(settings.homophily) * shared + math.sqrt(1 - settings.homophily) * own

        def liking(rows: np.ndarray, items: np.ndarray) -> np.ndarray:
            user, item = traits[rows], self._item_traits[items]
            product = np.einsum("nk,nk->n", user[:, 1:], item[:, 1:]) / math.sqrt(settings.rank)
            return 0.45 * user[:, 0] + 0.45 * item[:, 0] + settings.interaction * product

        def propose(rows: np.ndarray, weighted: bool) -> tuple[np.ndarray, np.ndarray]:
            if weighted:
                items = self._meet_items(users[rows], random)
                return items, random.random(len(rows)) < expit(settings.selection * liking(rows, items) + 0.5)
            return random.integers(settings.items, size=len(rows)), np.ones(len(rows), bool)

        rows, items = _distinct_pairs(counts, settings.items, propose)
        stars = 3.6 + liking(rows, items) + settings.noise * random.standard_normal(len(rows))
        joined = random.integers(FIRST_TIME, LAST_TIME - 86_400, len(users))
        return {
            "user": users[rows],
            "item": items,
            "rating": np.clip(np.rint(stars), 1, 5).astype(np.float32),
            "time": random.integers(joined[rows], LAST_TIME),
        }

    def edges(self, chunk: int) -> dict[str, np.ndarray]:
        settings, random = self.settings, self._random("edges", chunk)
        users = self._users(chunk)
        sociability = 0.4 * self._activity(chunk) + math.sqrt(1 - 0.4**2) * random.standard_normal(len(users))
        counts = self._counts(chunk, settings.edges, sociability, settings.users - 1)

        def propose(rows: np.ndarray, weighted: bool) -> tuple[np.ndarray, np.ndarray]:
            sources = users[rows]
            if weighted:
                targets = self._meet_users(sources, random)
            else:
                targets = random.integers(settings.users, size=len(rows))
            return targets, targets != sources

        rows, targets = _distinct_pairs(counts, settings.users, propose)
        return {"src": users[rows], "dst": targets}

    def _random(self, purpose: str, chunk: int = 0) -> np.random.Generator:
        return np.random.default_rng(int(stream(self.settings.seed, f"synthetic {purpose}", chunk)))

    def _users(self, chunk: int) -> np.ndarray:
        users, chunks = self.settings.users, self.settings.chunks
        return np.arange(users * chunk // chunks, users * (chunk + 1) // chunks, dtype=np.int64)

    def _activity(self, chunk: int) -> np.ndarray:
        return self._random("activity", chunk).standard_normal(len(self._users(chunk)))

    def _counts(self, chunk: int, total: int, scores: np.ndarray, choices: int) -> np.ndarray:
        """Log-normal rows per user, which add up to exactly the chunk's share of `total`."""
        users, everyone = self._users(chunk), self.settings.users
        share = total * (int(users[-1]) + 1) // everyone - total * int(users[0]) // everyone
        cap = min(choices, math.ceil(max(0.3 * choices, 1.5 * total / everyone)))
        weights = np.exp(1.25 * np.minimum(scores, 3.8))
        counts = np.full(len(users), int(share >= 2 * len(users)))
        while left := share - int(counts.sum()):
            bounds = np.cumsum(weights * (counts < cap))
            extra = np.diff(np.rint(bounds / bounds[-1] * left).astype(np.int64), prepend=0)
            counts = np.minimum(counts + extra, cap)
        return counts

    @cached_property
    def _circle_traits(self) -> np.ndarray:
        """(circles, 1 + rank): leniency, then taste."""
        random, width = self._random("circles"), self.settings.rank + 1
        community = random.standard_normal((self.communities, width), np.float32)
        own = random.standard_normal((self.circles, width), np.float32)
        return 0.6 * community[np.arange(self.circles) % self.communities] + 0.8 * own

    @cached_property
    def _item_traits(self) -> np.ndarray:
        """(items, 1 + rank): quality, then factors."""
        shape = (self.settings.items, self.settings.rank + 1)
        return self._random("items").standard_normal(shape, np.float32)

    @cached_property
    def _popular_items(self) -> np.ndarray:
        """Every item, repeated in proportion to its log-normal popularity, in random order."""
        random, items = self._random("popularity"), self.settings.items
        scores = random.permutation(ndtri((np.arange(items) + 0.5) / items))
        copies = np.ceil(2 * np.exp(1.6 * np.minimum(scores, 3.8))).astype(np.int64)
        return random.permutation(np.repeat(np.arange(items, dtype=np.int32), copies))

    def _meet_items(self, users: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """An item from the circle's shelf, the community's, or anywhere. A shelf is a run of the pool."""
        pool, circle = self._popular_items, users % self.circles
        shelf = max(10, 3 * self.settings.ratings // self.settings.users)
        scope = np.searchsorted([0.4, 0.65], random.random(len(users)))
        owner = np.where(scope == 0, circle, self.circles + circle % self.communities)
        start = (owner * 0.6180339887498949 % 1 * len(pool)).astype(np.int64)  # spreads shelves evenly
        length = np.array([shelf, 15 * shelf, len(pool)])[scope]
        offset = (random.random(len(users)) * length).astype(np.int64)
        return pool[(start + offset) % len(pool)].astype(np.int64)

    def _meet_users(self, users: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Someone from the same circle, the same community, or anywhere; low ids are better known."""
        scope = np.searchsorted([0.7, 0.9], random.random(len(users)))
        circle = users % self.circles
        sister = (random.random(len(users)) ** 2 * (self.circles // self.communities)).astype(np.int64)
        group = np.choose(scope, [circle, circle % self.communities + sister * self.communities, 0])
        stride = np.where(scope == 2, 1, self.circles)
        members = (self.settings.users - 1 - group) // stride + 1
        position = random.random(len(users)) ** np.array([1.6, 2.0, 2.2])[scope]
        return group + stride * (position * members).astype(np.int64)


def _distinct_pairs(
    counts: np.ndarray, width: int, propose: Callable[[np.ndarray, bool], tuple[np.ndarray, np.ndarray]]
) -> tuple[np.ndarray, np.ndarray]:
    """`counts[row]` distinct columns for each row. `propose` gives a column per row, and which to accept."""
    keys = np.empty(0, np.int64)
    missing, attempt = counts, 0
    while missing.any():
        rows = np.repeat(np.arange(len(counts)), missing)
        columns, accepted = propose(rows, attempt < _WEIGHTED_ROUNDS)
        fresh = np.sort((rows * width + columns)[accepted])
        keys = np.sort(np.concatenate([keys, fresh]), kind="stable")  # merges two sorted runs
        keys = keys[np.diff(keys, prepend=-1) != 0]
        missing = counts - np.diff(np.searchsorted(keys, np.arange(len(counts) + 1) * width))
        attempt += 1
    return np.divmod(keys, width)
