"""SoRec (Ma, Yang, Lyu and King, 2008): `PMF`, whose user factors also explain who is linked to whom.

Edge (u, v) is fitted by p_u·z_v. Its target is scaled by √(in(v) / (out(u) + in(v))): trust counts for less
from a user who trusts many, and for more toward a user whom many trust.
"""

from dataclasses import dataclass

import numpy as np

from socialrec_spark.algorithms.social_pmf import LinkedPMF
from socialrec_spark.kernels.sparse import Csr


@dataclass(frozen=True, kw_only=True)
class SoRec(LinkedPMF):
    def edge_targets(self, graph: Csr) -> Csr:
        incoming = np.bincount(graph.indices)[graph.indices]
        outgoing = np.repeat(graph.lengths(), graph.lengths())
        scaled = super().edge_targets(graph).values * np.sqrt(incoming / (outgoing + incoming))
        return graph._replace(values=scaled.astype(np.float32))
