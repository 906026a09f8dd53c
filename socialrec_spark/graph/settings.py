"""The settings of every embedding method."""

from dataclasses import dataclass

from socialrec_spark.core.settings import Settings, setting
from socialrec_spark.errors import InputError

WALK_METHODS = ("deepwalk", "node2vec", "node2vec-bfs", "node2vec-dfs")
METHODS = (*WALK_METHODS, "line", "spectral")

_PRESET_P_AND_Q = {"deepwalk": (1.0, 1.0), "node2vec-bfs": (1.0, 2.0), "node2vec-dfs": (1.0, 0.5)}


@dataclass(frozen=True, kw_only=True)
class EmbeddingSettings(Settings):
    embedding: str = setting("deepwalk", "How users' vectors are made from the graph.", choices=METHODS)
    dimensions: int = setting(64, "Length of each user's vector.", at_least=1, at_most=4096)
    walks_per_user: int = setting(10, "Random walks that start at each user.", at_least=1)
    walk_length: int = setting(10, "Users in a walk, the first included.", at_least=2, at_most=100)
    window: int = setting(5, "How far apart in a walk two users still count as context.", at_least=1)
    p: float = setting(1.0, "node2vec: a step back weighs 1/p.", at_least=0.1, at_most=10)
    q: float = setting(
        1.0, "node2vec: a step out of the previous user's circle weighs 1/q.", at_least=0.1, at_most=10
    )
    word2vec_shards: int = setting(
        0, "Word2Vec models trained side by side and averaged; 0 is one for each core.", at_least=0
    )
    line_order: str = setting(
        "both",
        "LINE: users are alike if linked (first), if linked to the same users (second), or half of each.",
        choices=("first", "second", "both"),
    )
    line_samples: int = setting(500, "LINE: edges sampled for each user.", at_least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.embedding == "line" and self.line_order == "both" and self.dimensions < 2:
            raise InputError("dimensions must be at least 2 when lineOrder is both")

    def p_and_q(self) -> tuple[float, float]:
        """Only plain node2vec reads `p` and `q`; the other walks fix them."""
        return _PRESET_P_AND_Q.get(self.embedding, (self.p, self.q))

    def is_biased(self) -> bool:
        """Whether a step depends on the one before it."""
        return self.p_and_q() != (1, 1)
