"""Ranking by the blend: lists, dense scores and reasons."""

import numpy as np

from socialrec_spark.algorithms.plus.ranking import blend
from socialrec_spark.algorithms.plus.ranking.candidates import Retrieval
from socialrec_spark.algorithms.plus.ranking.reasons import NAMED, reasons
from socialrec_spark.algorithms.plus.ranking.signals import Signals
from socialrec_spark.core.block import Block
from socialrec_spark.core.scorer import Reasons, Scorer
from socialrec_spark.kernels import sparse, top_k
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.sparse import Csr
from socialrec_spark.kernels.top_k import Lists


class RankingScorer(Scorer):
    """With no ratings to predict, a pair's prediction is its ranking score."""

    ranks_by_rating = False
    predicts_ratings = False
    predicts_from_friends = True  # even without a graph, `predict` needs the block for the user's own picks
    signals = tuple(blend.SIGNALS)

    def __init__(self, tables: Signals) -> None:
        self.tables, self.items, self.scale = tables, tables.items, tables.feedback.scale
        self.ranks_from_friends = tables.ties.entries > 0

    def predict(self, block: Block | None, users: Array, items: Array) -> Array:
        assert block is not None
        distinct, rows = np.unique(users, return_inverse=True)
        indptr, order = sparse.group(rows, len(distinct))
        pairs = Csr(indptr, items[order].astype(np.int32), np.zeros(len(items), np.float32))
        scores = np.empty(len(users), np.float32)
        for part, batch in self.tables.batches(block, distinct, 16 * pairs.lengths()):
            scores[order[indptr[part.start] : indptr[part.stop]]] = batch.terms(_rows(pairs, part)).sum(
                axis=0
            )
        return scores

    def describe(self, block: Block | None, users: Array, items: Array) -> dict[str, Array]:
        return {"prediction": self.predict(block, users, items)}

    def scores(self, block: Block, users: Array) -> Array:
        scores = np.empty((len(users), self.items), np.float32)
        for part, batch in self.tables.batches(block, users, self.items // 2):
            scores[part] = batch.all_scores()
        return scores

    def best(self, block: Block, users: Array, k: int, hidden: Csr, allowed: Array) -> Lists:
        """The best of each user's candidates."""
        retrieval = Retrieval(self.tables, k, allowed, int(hidden.lengths().max(initial=0)))
        lists = top_k.empty_lists(len(users), k)
        for part, batch in self.tables.batches(block, users, retrieval.work):
            pairs = retrieval.candidates(batch, _rows(hidden, part))
            scored = pairs._replace(values=batch.terms(pairs).sum(axis=0))
            top_k.offer_pairs(scored, Lists(lists.items[part], lists.scores[part]))
        return lists

    def explain(self, block: Block, users: Array, lists: Lists) -> Reasons:
        pairs = top_k.as_pairs(lists)
        found = Reasons(
            np.empty((pairs.entries, len(self.signals)), np.float32),
            *np.empty((2, pairs.entries, NAMED), np.int32),
        )
        theirs = block.friends_ratings or sparse.empty(0)
        voters = block.rated_by(users).lengths() + sparse.take_rows(self.tables.ties, users).lengths()
        for part, batch in self.tables.batches(block, users, pairs.lengths() * (voters + 16)):
            for whole, piece in zip(found, reasons(batch, _rows(pairs, part), theirs), strict=True):
                whole[pairs.indptr[part.start] : pairs.indptr[part.stop]] = piece
        return found


def _rows(matrix: Csr, part: slice) -> Csr:
    return sparse.slice_rows(matrix, range(part.start, part.stop))
