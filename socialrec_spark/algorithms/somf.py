"""SoMF, or social regularisation (Ma, Zhou, Liu, Lyu and King, 2011): `PMF` plus β Σ_edges sim·|p_u - p_v|².

sim is the Pearson correlation of the two users' ratings mapped to [0, 1], times the edge's strength.
"""

from dataclasses import dataclass
from functools import partial

from socialrec_spark.algorithms.edge_terms import column_totals, plus_diagonal, strengths
from socialrec_spark.algorithms.social_pmf import SocialPMF, UserStep
from socialrec_spark.core.block import Block
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.scale import Scale
from socialrec_spark.core.settings import setting
from socialrec_spark.core.statistics import Rows, Statistics
from socialrec_spark.kernels import sparse
from socialrec_spark.kernels.row_sums import product
from socialrec_spark.kernels.similarity import pearson_of_edges
from socialrec_spark.kernels.sparse import Csr


@dataclass(frozen=True, kw_only=True)
class SoMF(SocialPMF):
    social_weight: float = setting(
        0.3, "β: the pull between two friends.", at_least=0, search=(0.1, 0.3, 1.0, 3.0)
    )

    def user_step(self, data: Dataset) -> UserStep:
        graph = data.graph
        correlations = data.with_friends.sum(edge_correlations, (graph, data.scale))["pearson"]
        pulls = self.social_weight * strengths(graph).values * (1 + correlations) / 2
        one_way = graph._replace(values=pulls).to_scipy(graph.rows)
        both_ways = sparse.from_scipy(one_way + one_way.T)
        degrees = column_totals(both_ways, both_ways.values)
        return partial(self.coupled_users, partial(product, plus_diagonal(both_ways, -1, degrees)), degrees)


def edge_correlations(block: Block, shared: tuple[Csr, Scale]) -> Statistics:
    graph, scale = shared
    assert block.friends_ratings is not None
    own, theirs = (
        part._replace(values=scale.centre(part.values)) for part in (block.ratings, block.friends_ratings)
    )
    correlations = pearson_of_edges(own, sparse.slice_rows(graph, block.users), theirs)
    return {"pearson": Rows(int(graph.indptr[block.users.start]), correlations)}
