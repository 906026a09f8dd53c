"""The local step, equations 15-19, for training and prediction alike.

The friends' terms collapse. With w_k = exp Ψ(κ_ik), W their sum, H the sum over the friends who consumed the
item, and T[l, x] = exp E ln p(x | the friend's consumption is l), all friends together weigh
F = H T[1, x] + (W - H) T[0, x]. Then φ_ij0 = own / Z, where own = exp(Ψ(κ_i0) + θ_ij0) and Z = own + F.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from socialrec_spark.kernels.jit import Array, inlined, kernel
from socialrec_spark.kernels.lanes import (
    LANES,
    any_greater,
    exp,
    if_greater,
    larger,
    load,
    splat,
    sqrt,
    store,
)

_CHUNK = 256  # pairs iterated together: enough to hide latency, and within the first-level cache
_TOLERANCE = 1e-3
# Rows of the working array.
_SHIFT, _OWN, _FRIENDS, _D, _D_VARIANCE, _Z, _Z_VARIANCE, _PHI, _LAMBDA, _INVERSE, _MOVE = range(11)


class Users(NamedTuple):
    """(users,) float32 arrays."""

    own_weight: Array  # exp Ψ(κ_i0)
    friends_weight: Array  # W
    threshold: Array  # mean of d
    threshold_variance: Array


class Evidence(NamedTuple):
    """What is the same for all pairs of one call."""

    sign: float  # 2x - 1
    if_hit: float  # T[1, x]
    if_missed: float  # T[0, x]
    c: float
    preference_precision: float  # 1 / σz²
    rating_precision: float  # 1 / σr² where ratings are observed, and otherwise 0
    iterations: int


class Locals(NamedTuple):
    preference: Array  # (pairs,) mean of z
    inverse_total: Array  # (pairs,) 1 / Z
    user_sums: Array  # (users, 5) sums of φ, φλ, φλz, 1/Z and H/Z


def friend_table(eta_counts: Array) -> Array:
    """T[l, x] from the Beta parameters, eta_counts[l, x]."""
    return np.exp(digamma(eta_counts) - digamma(eta_counts.sum(axis=1, keepdims=True)))


def exp_digamma(counts: Array) -> Array:
    weights = np.pad(counts.astype(np.float32, copy=False), (0, -len(counts) % LANES), constant_values=1)
    _exp_digamma(weights)
    return weights[: len(counts)]


@kernel
def _exp_digamma(values: Array) -> None:
    """Ψ(x) = Ψ(x + 3) - 1/x - 1/(x + 1) - 1/(x + 2), and exp Ψ(y + ½) has a fast series in 1/y."""
    for at in range(0, len(values), LANES):
        x = load(values, at)
        y = x + 2.5
        series = y + (1 / 24 - (37 / 5760) / (y * y)) / y
        store(values, at, series * exp(-1.0 / x - 1.0 / (x + 1.0) - 1.0 / (x + 2.0)))


@kernel
def local_step(
    indptr: Array, omega: Array, ratings: Array, hit_weight: Array, users: Users, given: Evidence
) -> Locals:
    """omega (Ω), ratings and hit_weight (H) are (pairs,), grouped by user. Unobserved ratings may be any number."""
    pairs = len(omega)
    preference, inverse_total = np.empty(pairs, np.float32), np.empty(pairs, np.float32)
    user_sums = np.zeros((len(indptr) - 1, 5), np.float32)
    work = np.ones((11, _CHUNK), np.float32)
    prior, observed = np.float32(given.preference_precision), np.float32(given.rating_precision)
    if_hit, if_missed = np.float32(given.if_hit), np.float32(given.if_missed)
    first_user = 0
    for first in range(0, pairs, _CHUNK):
        size = min(_CHUNK, pairs - first)
        hits, means, values = hit_weight[first:], omega[first:], ratings[first:]
        while indptr[first_user + 1] <= first:
            first_user += 1
        user, start = first_user, 0
        while start < size:
            stop = min(indptr[user + 1] - first, size)
            own, friends = users.own_weight[user], users.friends_weight[user]
            threshold, variance = users.threshold[user], users.threshold_variance[user]
            for slot in range(np.uint64(start), np.uint64(stop)):
                work[_OWN, slot], work[_FRIENDS, slot] = own, friends
                work[_D, slot], work[_D_VARIANCE, slot] = threshold, variance
            user, start = user + 1, stop
        for slot in range(size):
            missed = max(work[_FRIENDS, slot] - hits[slot], np.float32(0))
            work[_FRIENDS, slot] = hits[slot] * if_hit + missed * if_missed
            work[_SHIFT, slot] = means[slot] * prior + values[slot] * observed
        _iterate(work, size, given)
        chunk_preference, chunk_inverse = preference[first:], inverse_total[first:]
        for slot in range(size):
            chunk_preference[slot], chunk_inverse[slot] = work[_Z, slot], work[_INVERSE, slot]
        user, start = first_user, 0
        while start < size:
            stop = min(indptr[user + 1] - first, size)
            phi = curvature = pull = inverse = hit = np.float32(0)
            for slot in range(np.uint64(start), np.uint64(stop)):
                phi += work[_PHI, slot]
                curvature += work[_PHI, slot] * work[_LAMBDA, slot]
                pull += work[_PHI, slot] * work[_LAMBDA, slot] * work[_Z, slot]
                inverse += work[_INVERSE, slot]
                hit += work[_INVERSE, slot] * hits[slot]
            for column, value in enumerate((phi, curvature, pull, inverse, hit)):
                user_sums[user, column] += value
            user, start = user + 1, stop
    return Locals(preference, inverse_total, user_sums)


@inlined
def _iterate(work: Array, size: int, given: Evidence) -> None:
    """Each pair stops by itself once it has converged, so its result does not depend on its neighbours."""
    c, sign = given.c, given.sign
    base_precision = given.preference_precision + given.rating_precision
    for at in range(0, size, LANES):
        store(work, _Z * _CHUNK + at, load(work, _SHIFT * _CHUNK + at) / base_precision)
        store(work, _Z_VARIANCE * _CHUNK + at, splat(1 / base_precision))
        store(work, _MOVE * _CHUNK + at, splat(1.0))
    for _ in range(given.iterations):
        moving = False
        for at in range(0, size, LANES):
            move = load(work, _MOVE * _CHUNK + at)
            if not any_greater(move, _TOLERANCE):
                continue
            moving = True
            z, d = load(work, _Z * _CHUNK + at), load(work, _D * _CHUNK + at)
            z_variance = load(work, _Z_VARIANCE * _CHUNK + at)
            xi = c * sqrt(z_variance + (z - d) * (z - d) + load(work, _D_VARIANCE * _CHUNK + at))  # (15)
            sigmoid = 1.0 / (1.0 + exp(0.0 - xi))
            curvature = if_greater(xi, 0.03, (sigmoid - 0.5) / (2.0 * xi), 0.125 - xi * xi * (1 / 96))  # (16)
            own = load(work, _OWN * _CHUNK + at) * sigmoid * exp((sign * c * (z - d) - xi) * 0.5)  # (19)
            own = larger(own, 1e-30)
            inverse = 1.0 / (own + load(work, _FRIENDS * _CHUNK + at))
            phi = own * inverse
            new_variance = 1.0 / (base_precision + 2 * c * c * curvature * phi)  # (17)
            pull = phi * (sign * c / 2 + 2 * c * c * curvature * d)
            new_z = new_variance * (load(work, _SHIFT * _CHUNK + at) + pull)  # (18)
            change = larger(
                larger(new_z - z, z - new_z), larger(new_variance - z_variance, z_variance - new_variance)
            )
            _keep(work, _Z * _CHUNK + at, move, new_z)
            _keep(work, _Z_VARIANCE * _CHUNK + at, move, new_variance)
            _keep(work, _PHI * _CHUNK + at, move, phi)
            _keep(work, _LAMBDA * _CHUNK + at, move, curvature)
            _keep(work, _INVERSE * _CHUNK + at, move, inverse)
            _keep(work, _MOVE * _CHUNK + at, move, change)
        if not moving:
            break


@inlined
def _keep(work: Array, at: int, move: Array, value: Array) -> None:
    """Store `value` in the lanes that were still moving."""
    store(work, at, if_greater(move, _TOLERANCE, value, load(work, at)))
