"""Ways to walk a space of Params. They know nothing of models or data."""

import itertools
import math
import random
from collections.abc import Callable, Mapping, Sequence
from typing import Any

Point = dict[str, Any]
Space = Mapping[str, Sequence[Any]]
Losses = Callable[[list[Point]], list[float]]  # lower is better, and infinite for a fit that failed

_BATCH = 4  # points proposed at once; fixed, so that the search is the same on any number of cores


def size_of(space: Space) -> int:
    return math.prod(map(len, space.values()))


def grid(space: Space) -> list[Point]:
    return [dict(zip(space, values, strict=True)) for values in itertools.product(*space.values())]


def optuna_search(space: Space, losses: Losses, trials: int, seed: int) -> None:
    """Give `losses` this many distinct points, chosen by TPE. The same losses lead to the same points."""
    import optuna
    from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
    from optuna.trial import TrialState

    # It picks places in the lists. Numbers are in order, so that it can learn "more is better".
    ordered = {name for name, values in space.items() if not isinstance(values[0], str | bool)}
    space = {name: sorted(values) if name in ordered else values for name, values in space.items()}
    places: dict[str, BaseDistribution] = {
        name: IntDistribution(0, len(values) - 1)
        if name in ordered
        else CategoricalDistribution(range(len(values)))
        for name, values in space.items()
    }
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=seed % 2**32, n_startup_trials=2 * _BATCH)
    study, chance = optuna.create_study(sampler=sampler), random.Random(seed)
    optuna.logging.set_verbosity(verbosity)
    tried: list[Point] = []

    def ask_for_new() -> optuna.Trial:
        while (trial := study.ask(places)).params in tried:
            study.tell(trial, state=TrialState.FAIL)
            study.enqueue_trial({name: chance.randrange(len(values)) for name, values in space.items()})
        tried.append(trial.params)
        return trial

    while left := min(trials, size_of(space)) - len(tried):
        batch = [ask_for_new() for _ in range(min(left, _BATCH))]
        points = [{name: space[name][trial.params[name]] for name in space} for trial in batch]
        for trial, loss in zip(batch, losses(points), strict=True):
            study.tell(trial, loss)
