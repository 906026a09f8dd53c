"""A fast embedding in the manner of ProNE: factorise a sparse proximity matrix, then smooth the result."""

import numpy as np

from socialrec_spark.core.threads import one_blas_thread
from socialrec_spark.graph.limits import check_machine_memory
from socialrec_spark.graph.settings import EmbeddingSettings
from socialrec_spark.graph.vectors import unit_rows
from socialrec_spark.kernels.draws import stream, uniform
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.row_sums import product
from socialrec_spark.kernels.sparse import Csr, from_scipy

_OVERSAMPLING = 16
_POWER_ITERATIONS = 4
_SMOOTHING_STEPS = 2


def spectral(graph: Csr, settings: EmbeddingSettings) -> Array:
    """(users, dimensions), rows of length 1. An edge counts both ways, whatever its direction."""
    check_machine_memory(
        "spectral", 24 * graph.rows * (settings.dimensions + _OVERSAMPLING) + 64 * graph.entries
    )
    follows = graph._replace(values=graph.values / graph.values.max()).to_scipy(graph.rows)
    links = from_scipy(follows + follows.T)
    sources = links.row_of_entries()
    degrees = np.bincount(sources, links.values, links.rows)
    shares = links.values / degrees[sources]

    # Pointwise mutual information of an edge's ends; the added 1 keeps it positive.
    information = np.log1p(shares * (degrees.sum() / degrees[links.indices]))
    proximity = links._replace(values=information.astype(np.float32))
    transitions = links._replace(values=shares.astype(np.float32))

    # With one BLAS thread, sums keep their order whatever the number of cores.
    with one_blas_thread():
        vectors = _factorise(proximity, settings)
    for _ in range(_SMOOTHING_STEPS):
        vectors = unit_rows(vectors)
        vectors += product(transitions, vectors)
    return unit_rows(vectors)


def _factorise(matrix: Csr, settings: EmbeddingSettings) -> Array:
    """U sqrt(S) of a symmetric matrix by randomised SVD; columns past the matrix's rank are zero."""
    width = min(settings.dimensions + _OVERSAMPLING, matrix.rows)
    sketch = (uniform(stream(settings.seed, "spectral"), 0, matrix.rows, width) - 0.5).astype(np.float32)
    for _ in range(_POWER_ITERATIONS):
        basis, _ = _tall_svd(product(matrix, sketch))
        sketch = product(matrix, basis)
    left, singular = _tall_svd(product(matrix, _tall_svd(sketch)[0]))
    vectors = np.zeros((matrix.rows, settings.dimensions), np.float32)
    kept = min(settings.dimensions, len(singular))
    vectors[:, :kept] = left[:, :kept] * np.sqrt(singular[:kept])
    return vectors


def _tall_svd(tall: Array) -> tuple[Array, Array]:
    """Left singular vectors and values, largest first, from the small Gram matrix: far cheaper than QR."""
    squares, right = np.linalg.eigh((tall.T @ tall).astype(np.float64))
    above_rounding = np.flatnonzero(squares > 1e-6 * squares[-1])[::-1]
    singular = np.sqrt(squares[above_rounding])
    return tall @ (right[:, above_rounding] / singular).astype(np.float32), singular
