"""Taste: implicit-feedback factors of one matrix whose columns are items and well-connected people.

With targets t on the matrix's entries, the loss is

    Σ_all cells (p_u·q_c)² + Σ_entries [α (p_u·q_c)² - 2 t_uc p_u·q_c] + λ (|P|² + |Q|²).

Only the columns' factors Q are kept. A user's p is solved from their row wherever it is needed, so nothing
with a row for each user travels, and someone with friends alone has a taste like anyone else.
At α = 0 the optimum is the truncated SVD with λ taken off each singular value. That gives the start, and λ.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from socialrec_spark.algorithms.plus.ranking.picks import Feedback, damped
from socialrec_spark.core.backend import Blocks
from socialrec_spark.core.block import Block
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.statistics import State, Statistics
from socialrec_spark.kernels import draws, sparse
from socialrec_spark.kernels.friends import batches
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.lanes import as_table, zero_table
from socialrec_spark.kernels.quadratics import second_moment
from socialrec_spark.kernels.row_sums import multiply, pair_dots
from socialrec_spark.kernels.sparse import Csr

FEWEST_ENTRIES = 3  # of a column
MOST_ITEMS, MOST_PEOPLE = 100_000, 30_000  # columns, which bounds a round's traffic
ROW_DAMPING, COLUMN_DAMPING = 0.25, 0.15
FRIENDSHIP = 0.5  # the strength of an edge, beside a pick's
SHRINKAGE = 0.75  # λ, as a share of the least singular value kept
ENTRY_MASS, MOST_CONFIDENCE = 0.014, 50.0  # α makes the entries weigh this share of all cells, up to a limit
USER_STEPS = 3  # of conjugate gradients
STRETCH = 1.4  # each step overshoots, since the users will move the same way
_ENTRIES_AT_ONCE = 2**16
_CONSTANTS = ("pick_confidence", "pick_shrinkage")
_TINY = np.float32(1e-30)


class Columns(NamedTuple):
    """The matrix's columns: these items, then these people."""

    items: Array
    people: Array
    damping: Array  # (columns,)

    @staticmethod
    def of(data: Dataset) -> "Columns":
        followers = np.bincount(data.graph.indices, minlength=data.users)
        items, people = _commonest(data.item_counts, MOST_ITEMS), _commonest(followers, MOST_PEOPLE)
        counts = np.concatenate([data.item_counts[items], followers[people]])
        return Columns(items, people, damped(counts, COLUMN_DAMPING))

    def gather(self, state: State) -> State:
        """The state of a round: the factors by column, α and λ."""
        factors = np.vstack([state["item_pick_factors"][self.items], state["user_pick_factors"][self.people]])
        return {"pick_factors": factors} | {name: state[name] for name in _CONSTANTS}

    def scatter(self, fitted: State, data: Dataset) -> State:
        """The factors by item and by user, which is how they pass to a fit with other columns."""
        factors = fitted["pick_factors"]
        by_item, by_user = (
            np.zeros((rows, factors.shape[1]), np.float32) for rows in (data.items, data.users)
        )
        by_item[self.items], by_user[self.people] = np.split(factors, [len(self.items)])
        constants = {name: fitted[name] for name in _CONSTANTS}
        return constants | {"item_pick_factors": by_item, "user_pick_factors": by_user}

    def of_friends(self, friends: Csr, users: int) -> scipy.sparse.csr_array:
        """The people's part of the rows of users with these friends."""
        return friends.to_scipy(users)[:, self.people].sign() * np.float32(FRIENDSHIP)

    def targets(self, picks: Csr, items: int, people: scipy.sparse.csr_array) -> Csr:
        rows = sparse.from_scipy(scipy.sparse.hstack([picks.to_scipy(items)[:, self.items], people], "csr"))
        row_damping = np.repeat(damped(rows.lengths() + 1, ROW_DAMPING), rows.lengths())
        return rows._replace(values=rows.values * row_damping * self.damping[rows.indices])


def _commonest(counts: Array, most: int) -> Array:
    enough = np.flatnonzero(counts >= FEWEST_ENTRIES)
    return np.sort(enough[np.argsort(-counts[enough], kind="stable")[:most]])


class Basis(NamedTuple):
    """Column factors, turned and scaled so that a user's equations are (I + α Σ w wᵀ) x = Σ t w."""

    whitened: Array  # (columns, padded rank) the rows w
    scale: Array  # p = x·scale and q = w / scale
    confidence: np.float32  # α

    @staticmethod
    def of(state: State) -> "Basis":
        table = as_table(state["pick_factors"])
        energies, axes = np.linalg.eigh(second_moment(table))
        scale = (np.maximum(energies, 0) + state["pick_shrinkage"]) ** -0.5
        whitened = as_table(table @ (axes * scale).astype(np.float32))
        return Basis(whitened, scale.astype(np.float32), np.float32(state["pick_confidence"]))

    @property
    def factors(self) -> Array:
        return self.whitened / self.scale

    def solve(self, targets: Csr) -> Array:
        """(rows, padded rank) the users' factors p."""
        solved = zero_table(targets.rows, len(self.scale))
        for part in batches(targets.lengths() + 32, _ENTRIES_AT_ONCE):
            self._descend(sparse.slice_rows(targets, range(part.start, part.stop)), solved[part])
        solved *= self.scale
        return solved

    def _descend(self, targets: Csr, solved: Array) -> None:
        residual = multiply(targets, self.whitened, np.zeros_like(solved))
        direction, size = residual.copy(), _row_dots(residual, residual)
        for _ in range(USER_STEPS):
            along = targets._replace(values=self.confidence * pair_dots(targets, direction, self.whitened))
            image = multiply(along, self.whitened, direction.copy())
            step = size / (_row_dots(direction, image) + _TINY)
            solved += step * direction
            residual -= step * image
            size, last_size = _row_dots(residual, residual), size
            direction *= size / (last_size + _TINY)
            direction += residual

    def pulls(self, targets: Csr, users: Array) -> Csr:
        """t - α p·q for each entry. At the optimum, a user's x is the sum of these times w."""
        fitted = pair_dots(targets, users / self.scale, self.whitened)
        return targets._replace(values=targets.values - self.confidence * fitted)


def _row_dots(left: Array, right: Array) -> Array:
    return np.einsum("ij,ij->i", left, right)[:, None]


def target_blocks(data: Dataset, columns: Columns, feedback: Feedback) -> Blocks[Csr]:
    def targets(block: Block, shared: tuple[Columns, scipy.sparse.csr_array]) -> Csr:
        columns, people = shared
        return columns.targets(feedback.picks(block.ratings), len(block.items), people[block.span("user")])

    return data.blocks.map(targets, (columns, columns.of_friends(data.graph, data.users))).cache()


def random_start(columns: Columns, rank: int, seed: int) -> State:
    uniform = draws.uniform(draws.stream(seed, "pick factors"), 0, len(columns.damping), rank)
    return {"pick_axes": (uniform - 0.5).astype(np.float32), "pick_spectrum": np.zeros(rank)}


def refine_axes(blocks: Blocks[Csr], state: State) -> State:
    """One step of subspace iteration toward the right singular vectors, the strongest first."""

    def there_and_back(targets: Csr, axes: Array) -> Statistics:
        table = as_table(axes)
        users = multiply(targets, table, zero_table(targets.rows, table.shape[1]))
        return {"image": multiply(targets, users, zero_table(*table.shape), transposed=True)}

    image = blocks.sum(there_and_back, state["pick_axes"])["image"][:, : len(state["pick_spectrum"])]
    energies, turn = np.linalg.eigh(second_moment(image))
    lengths, turn = np.sqrt(np.maximum(energies[::-1], 0)), turn[:, ::-1]
    # Small data has fewer directions than are asked for, and the rest are rounding errors.
    inverse = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 1e-5 * lengths[0])
    return {"pick_axes": image @ (turn * inverse).astype(np.float32), "pick_spectrum": np.sqrt(lengths)}


def from_axes(state: State, data: Dataset) -> State:
    """The first factors, and α and λ."""
    axes, spectrum = state["pick_axes"], state["pick_spectrum"]
    # A small matrix is given fewer factors than it could fill, or they would only copy it.
    kept = np.clip(min(data.users, len(axes)) // 4, 1, len(spectrum))
    shrinkage = max(SHRINKAGE * spectrum[kept - 1], 0.02 * spectrum[0]) or 1.0
    confidence = min(ENTRY_MASS * data.users * data.items / max(data.ratings, 1), MOST_CONFIDENCE)
    lengths = np.sqrt(np.maximum(spectrum - shrinkage, 0) / (1 + confidence / 10))
    return {
        "pick_factors": axes * lengths.astype(np.float32),
        "pick_shrinkage": np.asarray(shrinkage),
        "pick_confidence": np.asarray(confidence),
    }


def advance(blocks: Blocks[Csr], state: State) -> State:
    """Solve the users, then move each column along its preconditioned gradient, to the lowest loss."""

    def gradient(solved: tuple[Csr, Array], columns: int) -> Statistics:
        pulls, users = solved
        table = zero_table(columns, users.shape[1])
        return {"pull": multiply(pulls, users, table, transposed=True), "gram": second_moment(users)}

    def curvature(solved: tuple[Csr, Array], directions: Array) -> Statistics:
        pulls, users = solved
        along = pair_dots(pulls, users, as_table(directions))
        return {"squares": pulls._replace(values=along * along).to_scipy(len(directions)).sum(axis=0)}

    def solve(targets: Csr, basis: Basis) -> tuple[Csr, Array]:
        users = basis.solve(targets)
        return basis.pulls(targets, users), users

    basis = Basis.of(state)
    factors = basis.factors
    solved = blocks.map(solve, basis).cache()
    sums = solved.sum(gradient, len(factors))
    shared_curvature = sums["gram"] + state["pick_shrinkage"] * np.eye(factors.shape[1])
    downhill = sums["pull"] - factors @ shared_curvature.astype(np.float32)
    directions = downhill @ np.linalg.inv(shared_curvature).astype(np.float32)
    squares = solved.sum(curvature, directions)["squares"][:, None]
    solved.release()
    slope = _row_dots(downhill, directions)
    factors += STRETCH * slope / (slope + basis.confidence * squares + _TINY) * directions
    # The basis has the weakest axes first, and so any padding.
    return state | {"pick_factors": factors[:, -state["pick_factors"].shape[1] :]}
