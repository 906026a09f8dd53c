"""Five folds of SPMF through the runner of `compare`, against five separate Spark fits.

python -m benchmarks.folds --data-dir DIR
"""

import argparse
import time
from pathlib import Path
from statistics import fmean

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from socialrec_spark.cli.job import Job
from socialrec_spark.data.public import fetch
from socialrec_spark.data.splits import uniform_by
from socialrec_spark.evaluation.evaluate import evaluate
from socialrec_spark.evaluation.trials import Candidate, Result, make_splits, open_trials
from socialrec_spark.ml.spmf import SPMF

FOLDS = 5


def run_folds(ratings: DataFrame, trust: DataFrame | None, folds: int, **params: int) -> list[Result]:
    with open_trials(ratings, trust, k=None) as trials:
        return trials.run([Candidate("spmf", "spmf", params)], make_splits(folds=folds))


def side_by_side(ratings: DataFrame, trust: DataFrame | None) -> None:
    started = time.perf_counter()
    results = run_folds(ratings, trust, FOLDS)
    rmse = fmean(result.metrics["all"]["rmse"] for result in results)
    print(f"side by side: {time.perf_counter() - started:.1f} s with the errors measured, RMSE {rmse:.4f}")


def separately(ratings: DataFrame, trust: DataFrame | None) -> None:
    fold, seconds, errors = F.floor(uniform_by(["user", "item"], 0, "folds") * FOLDS), 0.0, []
    for number in range(FOLDS):
        started = time.perf_counter()
        model = SPMF(trust=trust).fit(ratings.where(fold != number))
        seconds += time.perf_counter() - started
        measured = evaluate(model, ratings.where(fold == number), k=None, baselines=False)
        errors.append(measured["SPMF"]["all"]["rmse"])
    print(f"separately:   {seconds:.1f} s for the fits alone, RMSE {fmean(errors):.4f} (on other folds)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path)
    parser.add_argument("--dataset", default="ciao")
    arguments = parser.parse_args()
    public = fetch(arguments.dataset, arguments.data_dir)
    ratings, trust = Job(verbose=False).read_ratings_and_trust(public.all_ratings, public.trust)
    ratings, trust = ratings.cache(), trust.cache()
    # Neither side should pay for reading the files, starting workers or loading kernels.
    SPMF(trust=trust, maxIter=2).fit(ratings)
    run_folds(ratings, trust, 2, maxIter=1)
    side_by_side(ratings, trust)
    separately(ratings, trust)


if __name__ == "__main__":
    main()
