"""One trial: divide the data, fit on one part and measure on the other. It is the same on both back ends."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from socialrec_spark.core.algorithm import Algorithm
from socialrec_spark.core.backend import Blocks, LocalBlocks, Mail
from socialrec_spark.core.block import Block
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.statistics import State
from socialrec_spark.core.training import train
from socialrec_spark.errors import SocialRecError
from socialrec_spark.evaluation.intervals import measure_by_bucket
from socialrec_spark.evaluation.splits import IdHashes, Parts, Split, divide
from socialrec_spark.kernels import sparse

Extract = Callable[[State, Dataset], Any]
Outcome = dict[str, Any]  # the measured fields of a `trials.Result`


@dataclass(frozen=True)
class Trial:
    algorithm: Algorithm
    split: Split
    hashes: IdHashes
    takes_graph: bool
    directed: bool
    k: int | None
    full_list: bool
    extract: Extract | None


def run_trial(data: Dataset, trial: Trial) -> Outcome | SocialRecError:
    """A fit that fails is an outcome. A split that cannot be made is returned, since Spark would wrap it."""
    try:
        parts = divide(data, trial.split, trial.hashes)
    except SocialRecError as error:
        return error
    try:
        return _fit_and_measure(parts, trial)
    except (SocialRecError, np.linalg.LinAlgError) as error:
        return {"error": str(error)}
    finally:
        parts.training.blocks.release()
        parts.test.release()


def _fit_and_measure(parts: Parts, trial: Trial) -> Outcome:
    # Groups go by the run's graph, so that they hold the same rows for a model that is not shown it.
    has_friend = parts.training.graph.lengths() > 0
    follows = parts.training.follows if trial.takes_graph else sparse.empty(parts.training.users)
    data = replace(parts.training, follows=follows, directed=trial.directed)
    started = time.perf_counter()
    fit = train(trial.algorithm, data)
    seconds = time.perf_counter() - started
    scorer = trial.algorithm.scorer(fit.state, data)
    metrics, sums = measure_by_bucket(
        parts._replace(training=data), scorer, has_friend, trial.k, trial.full_list
    )
    return {
        "metrics": metrics,
        "bucket_sums": sums,
        "fit_seconds": seconds,
        "last_round": fit.history[-1] if fit.history else {},
        "extract": trial.extract(fit.state, data) if trial.extract else None,
    }


def gathered(blocks: Blocks[Block]) -> Blocks[Mail]:
    """All the blocks in one piece of mail. It is shuffled once, and any executor can then read it."""

    def send(block: Block, _: None) -> Iterator[tuple[int, Block]]:
        yield 0, block

    return blocks.shuffle(send, 1)


def run_in_one_task(everything: Blocks[Mail], data: Dataset, trial: Trial) -> Outcome | SocialRecError:
    """`everything` is `gathered(data.blocks)`."""
    return everything.reduce(_run_here, lambda only, _: only, (replace(data, blocks=LocalBlocks([])), trial))


def _run_here(mail: Mail, shared: tuple[Dataset, Trial]) -> Outcome | SocialRecError:
    (data, trial), pieces = shared, mail.pieces
    extra = None if pieces[0].extra is None else np.concatenate([block.extra for block in pieces])
    ratings = sparse.stack([block.ratings for block in pieces])
    whole = Block(range(data.users), range(data.items), ratings, extra=extra)
    return run_trial(replace(data, blocks=LocalBlocks([whole]), bounds=np.array([0, data.users])), trial)
