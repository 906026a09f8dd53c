import pytest

from benchmarks.embeddings import read_edges, split_edges
from socialrec_spark.graph.embedding import EmbeddingSettings, embed

pytestmark = pytest.mark.real_data


@pytest.mark.parametrize("embedding", ["spectral", "line", "deepwalk", "node2vec-bfs", "node2vec-dfs"])
def test_held_out_epinions_edges_are_predicted_well_above_chance(spark, data_dir, embedding):
    split = split_edges(read_edges(data_dir / "epinions" / "trust.txt"))
    # Fewer walks and dimensions than the defaults, to keep the test short.
    settings = EmbeddingSettings(embedding=embedding, dimensions=32, walks_per_user=4)
    auc = split.auc(embed(spark, split.graph, settings))
    print(f"{embedding}: AUC {auc:.3f}")
    assert auc > 0.7
