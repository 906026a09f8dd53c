"""The public data sets on the in-process back end, for studies of accuracy that need no Spark."""

from pathlib import Path

import numpy as np
import pandas as pd

from socialrec_spark.core.dataset import Dataset, Pairs, local_dataset
from socialrec_spark.kernels import sparse


def _rows(file: Path) -> np.ndarray:
    return pd.read_csv(file, sep=r"\s+", header=None).to_numpy()


def load(data_dir: Path, name: str, validation: bool = False, graph: bool = True) -> tuple[Dataset, Pairs]:
    """Training data and test pairs. With `validation`, the test pairs are 15% of the training file instead."""
    folder, random = Path(data_dir) / name, np.random.default_rng(0)
    train = pd.DataFrame(_rows(folder / "train.txt")).groupby([0, 1], as_index=False).mean().to_numpy()
    if validation:
        held_out = random.random(len(train)) < 0.15
        train, test = train[~held_out], train[held_out]
    else:
        test = _rows(folder / "test.txt")
    has_graph = graph and (folder / "trust.txt").exists()
    edges = _rows(folder / "trust.txt")[:, :2] if has_graph else np.zeros((0, 2))
    edges = np.unique(edges[edges[:, 0] != edges[:, 1]], axis=0)
    users = pd.Index(random.permutation(np.union1d(train[:, 0], edges)))
    items = pd.Index(random.permutation(np.unique(train[:, 1])))

    def numbers(index: pd.Index, ids: np.ndarray) -> np.ndarray:
        """Each unknown id gets a negative number of its own, as `measure` needs."""
        found = index.get_indexer(ids)
        return np.where(found >= 0, found, -1 - pd.factorize(ids)[0]).astype(np.int32)

    def pairs(rows: np.ndarray) -> Pairs:
        return Pairs(numbers(users, rows[:, 0]), numbers(items, rows[:, 1]), rows[:, 2].astype(np.float32))

    ends = (numbers(users, edges[:, 0]), numbers(users, edges[:, 1]))
    follows = sparse.from_entries(*ends, np.ones(len(edges), np.float32), (len(users), len(users)))
    return local_dataset(pairs(train), (len(users), len(items)), follows), pairs(test)
