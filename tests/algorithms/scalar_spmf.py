"""One round of SPMF-MNAR, a pair and a friend at a time, from equations 15-32 as docs/spmf.md amends them."""

import numpy as np
from scipy.special import digamma, expit

from socialrec_spark.kernels.gaussians import unpack


def local_step(model, state, user, omega, x, rating, friends_consumed, kappa):
    """The mean of z, φ with the user's own component first, and λ."""
    c, counts = model.c, state["eta_counts"]
    d, d_variance = state["user_threshold"][user], 1 / state["user_threshold_precision"][user]
    observed = 0 if rating is None else 1 / model.rating_variance
    shift = omega / model.preference_variance + observed * (rating or 0)
    precision = 1 / model.preference_variance + observed
    z = shift / precision
    for _ in range(50):
        xi = c * np.sqrt(1 / precision + z**2 - 2 * d * z + d_variance + d**2)
        curvature = (expit(xi) - 0.5) / (2 * xi)
        theta = [np.log(expit(xi)) + ((2 * x - 1) * c * (z - d) - xi) / 2]
        theta += [digamma(counts[int(did), x]) - digamma(counts[int(did)].sum()) for did in friends_consumed]
        phi = np.exp(digamma([state["user_influence"][user], *kappa]) + theta)
        phi /= phi.sum()
        precision = 1 / model.preference_variance + observed + 2 * curvature * c**2 * phi[0]
        z = (shift + phi[0] * (c * (2 * x - 1) / 2 + 2 * curvature * c**2 * d)) / precision
    return z, phi, curvature


def omega_of(state, user, item):
    p, q = state["user_vectors"][user], state["item_vectors"][item]
    return p[:-1] @ q[:-1] + p[-1] + q[-1]


def one_round(model, state, ratings, mean, graph, drawn, number, first_side):
    """`ratings` is dense, with zeros for the unrated; `drawn` lists the round's unrated pairs."""
    state = {name: np.array(values, float) for name, values in state.items()}
    rho, c, (users, _) = number**-model.step_decay, model.c, ratings.shape
    own, edge = np.full(users, model.alpha), np.full(graph.entries, model.alpha)
    eta = np.array([[np.count_nonzero(ratings), 1], [1, 1]], float)
    d_precision = np.full(users, 1 / model.threshold_variance)
    d_shift = d_precision * state["threshold_prior"]
    z = {}
    for user, item in [*zip(*np.nonzero(ratings), strict=True), *drawn]:
        x, edges = int(ratings[user, item] > 0), range(graph.indptr[user], graph.indptr[user + 1])
        consumed = [ratings[graph.indices[k], item] > 0 for k in edges]
        rating = ratings[user, item] - mean if x else None
        kappa = state["edge_influence"][edges]
        z[user, item], phi, curvature = local_step(
            model, state, user, omega_of(state, user, item), x, rating, consumed, kappa
        )
        own[user] += phi[0]
        for k, did, share in zip(edges, consumed, phi[1:], strict=True):
            edge[k] += share
            eta[int(did), x] += share
        d_precision[user] += 2 * phi[0] * curvature * c**2
        d_shift[user] += phi[0] * (2 * curvature * c**2 * z[user, item] - c * (2 * x - 1) / 2)

    def blended(name, new):
        return (1 - rho) * state[name] + rho * new

    new = {
        "user_influence": blended("user_influence", own),
        "edge_influence": blended("edge_influence", edge),
    }
    new |= {
        "eta_counts": blended("eta_counts", eta),
        "user_threshold_precision": blended("user_threshold_precision", d_precision),
    }
    old_shift = state["user_threshold"] * state["user_threshold_precision"]
    new["user_threshold"] = ((1 - rho) * old_shift + rho * d_shift) / new["user_threshold_precision"]
    new["threshold_prior"] = np.average(new["user_threshold"], weights=new["user_threshold_precision"])

    second_side = "item" if first_side == "user" else "user"
    vectors, covariance = (
        state[f"{second_side}_vectors"],
        unpack(state[f"{second_side}_covariance"], model.rank),
    )
    for side in (first_side, second_side):
        by_side = z if side == "user" else {(item, user): value for (user, item), value in z.items()}
        vectors, precision, covariance = _update_side(model, state, side, by_side, vectors, covariance, rho)
        new |= {f"{side}_vectors": vectors, f"{side}_bias_precision": precision}
    return new, covariance


def _update_side(model, state, side, z, others, others_covariance, rho):
    vectors, precisions, covariances = (
        state[f"{side}_vectors"].copy(),
        state[f"{side}_bias_precision"].copy(),
        [],
    )
    noise = model.preference_variance
    for row, vector in enumerate(vectors):
        mine = [
            (others[other], others_covariance[other], value)
            for (one, other), value in z.items()
            if one == row
        ]
        shift = sum(value - vector[:-1] @ q[:-1] - q[-1] for q, _, value in mine) / noise
        shift = (1 - rho) * precisions[row] * vector[-1] + rho * shift
        precisions[row] = (1 - rho) * precisions[row] + rho * (len(mine) / noise + 1 / model.bias_variance)
        vector[-1] = shift / precisions[row]
        precision, shift = np.eye(model.rank) / model.factor_variance, np.zeros(model.rank)
        for q, covariance, value in mine:
            precision += (covariance + np.outer(q[:-1], q[:-1])) / noise
            shift += (value - vector[-1] - q[-1]) * q[:-1] / noise
        covariances.append(np.linalg.inv(precision))
        vector[:-1] = covariances[-1] @ shift
    return vectors, precisions, np.array(covariances)
