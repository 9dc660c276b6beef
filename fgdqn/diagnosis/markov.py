"""Tests on stored transitions whether the observation is the state: whether the past tells anything more."""

from collections.abc import Iterator

import numpy as np

from fgdqn.diagnosis.states import numbered
from fgdqn.diagnosis.stored import Experience

MOST_ROWS = 20_000
LAGS = (1, 2, 3, 4, 8)  # steps
REWARD_BINS = 8
SHUFFLES = 20
SURPRISE = 6  # standard deviations. It is high, since several parts of the past, or of the outcome, are tried

FITTED_ROWS, FEWEST_ROWS = 8000, 200
MOST_ENTRIES = 64  # of a vector. With more, the present alone is fitted too poorly for a fair comparison
FEATURES = 256
FEW_ACTIONS = 8  # up to so many, each has its own weights for the past
# The past also makes up for flaws of the fit, so it must explain these shares of an outcome's variance and error.
OF_VARIANCE, OF_ERROR = 0.1, 0.5
BLOCK = 200  # rows of a long episode that are held out together


def past_matters(experience: Experience) -> bool:
    """Whether the episode so far predicts a step's outcome better than its observation and action alone."""
    latest = experience.select(np.arange(len(experience.action))[-MOST_ROWS:])
    if latest.observation.ndim == 1:
        return _matters_among_states(latest)
    if counted := numbered([latest], None):
        return _matters_among_states(counted[1][0])
    return can_be_tested(latest) and _matters_among_vectors(latest)


def can_be_tested(experience: Experience) -> bool:
    """Whether it says anything that the past was not found to matter."""
    return experience.observation[0].size <= MOST_ENTRIES and len(experience.action) >= FEWEST_ROWS


def _matters_among_states(steps: Experience) -> bool:
    """A permutation test: if the past does not matter, shuffling it among the rows of one pair changes nothing."""
    pair = _codes(steps.observation, steps.action)
    edges = np.quantile(np.unique(steps.reward), np.linspace(0, 1, REWARD_BINS + 1))
    outcome = _codes(steps.next_observation, steps.terminated, np.searchsorted(edges, steps.reward))
    random, by_pair = np.random.default_rng(0), np.argsort(pair, kind="stable")
    shuffles = [np.lexsort((random.random(len(pair)), pair)) for _ in range(SHUFFLES)]
    for past in _pasts(steps, pair):
        context = _codes(pair, past)[by_pair]
        by_chance = [_log_likelihood(outcome[rows], context) for rows in shuffles]
        bar = np.mean(by_chance) + SURPRISE * max(float(np.std(by_chance)), 1)
        if _log_likelihood(outcome[by_pair], context) > bar:
            return True
    return False


def _pasts(steps: Experience, pair: np.ndarray) -> Iterator[np.ndarray]:
    """For each row: the step's number, the episode's first pair, the last other observation, and some earlier pairs."""
    rows, first = np.arange(len(pair)), _latest(steps.begins)
    changed = _latest(np.diff(steps.observation, prepend=-1) != 0)
    yield from (rows - first, pair[first], np.where(changed > first, steps.observation[changed - 1], -1))
    yield from (np.where(rows - lag >= first, pair[np.maximum(rows - lag, 0)], -1) for lag in LAGS)


def _matters_among_vectors(steps: Experience) -> bool:
    """Whether the past clearly improves a regression of some outcome, on held-out episodes.

    The outcomes are the reward and the change of each entry. Rare rewards would drown, so they are fitted apart too.
    """
    count = len(steps.action)
    x, after = (each.reshape(count, -1).astype(float) for each in (steps.observation, steps.next_observation))
    actions = np.hstack([part[:, None] == np.unique(part) for part in steps.action.reshape(count, -1).T])
    present, past = _standardized(np.hstack([x, actions])), _standardized(_summary(x, actions, _latest(steps.begins)))
    if actions.shape[1] <= FEW_ACTIONS:
        past = (actions[:, :, None] * past[:, None]).reshape(count, -1)
    blocks = np.cumsum(steps.begins | (np.arange(count) % BLOCK == 0))
    rare = np.flatnonzero(steps.reward != np.median(steps.reward))
    fits = (np.arange(count), np.column_stack([after - x, steps.reward])), (rare, steps.reward[:, None])
    return any(
        _past_helps(*(each[rows[-FITTED_ROWS:]] for each in (present, past, outcomes, blocks)))
        for rows, outcomes in fits
    )


def _summary(x: np.ndarray, actions: np.ndarray, first: np.ndarray) -> np.ndarray:
    """For each row: the last two changes and actions, and the episode's first and mean observation."""
    rows, sums = np.arange(len(x)), x.cumsum(0)
    one, two = (np.maximum(rows - lag, first) for lag in (1, 2))
    mean = (sums - sums[first] + x[first]) / (rows - first + 1)[:, None]
    return np.hstack([x - x[one], x[one] - x[two], actions[one], actions[two], x[first], mean])


def _past_helps(present: np.ndarray, past: np.ndarray, outcomes: np.ndarray, blocks: np.ndarray) -> bool:
    """Ridge regression on random features and products of the present, without and with the past."""
    held_out = np.unique(blocks, return_inverse=True)[1] % 2 == 1
    if min(held_out.sum(), (~held_out).sum()) < FEWEST_ROWS / 2:
        return False
    random, entries = np.random.default_rng(0), present.shape[1]
    weights = random.normal(size=(entries, FEATURES)) * (random.random((entries, FEATURES)) < 3 / entries)
    hidden = np.maximum(present @ weights + random.normal(size=FEATURES), 0)
    left, right = random.permutation(np.transpose(np.triu_indices(entries)))[:FEATURES].T
    inputs = np.hstack([np.ones((len(present), 1)), present, hidden, present[:, left] * present[:, right], past])
    outcomes = _standardized(outcomes.clip(*np.quantile(outcomes, [0.01, 0.99], axis=0)))
    fitted = inputs[~held_out]
    gram, moments = fitted.T @ fitted + 10 * np.eye(inputs.shape[1]), fitted.T @ outcomes[~held_out]

    def errors(used: slice) -> np.ndarray:
        predicted = inputs[held_out, used] @ np.linalg.solve(gram[used, used], moments[used])
        return (outcomes[held_out] - predicted.clip(outcomes.min(0), outcomes.max(0))) ** 2

    without, with_past = errors(slice(-past.shape[1])), errors(slice(None))
    noise = (without - with_past).std(0) / np.sqrt(len(without))
    error = np.minimum(without.mean(0), 1)  # a constant does as well as that
    gain = error - with_past.mean(0)
    return bool(((gain > SURPRISE * noise) & (gain > OF_VARIANCE) & (gain > OF_ERROR * error)).any())


def _standardized(columns: np.ndarray) -> np.ndarray:
    spread = columns.std(0)
    return (columns - columns.mean(0)) / np.where(spread > 0, spread, 1)


def _latest(marked: np.ndarray) -> np.ndarray:
    """For each row, the last marked one up to it."""
    return np.maximum.accumulate(np.where(marked, np.arange(len(marked)), 0))


def _codes(*columns: np.ndarray) -> np.ndarray:
    """A number for each distinct row."""
    return np.unique(np.column_stack(columns), axis=0, return_inverse=True)[1].ravel()


def _log_likelihood(outcome: np.ndarray, context: np.ndarray) -> float:
    """Of the outcomes under their frequencies in each context, apart from a term that depends on the contexts alone."""
    counts = np.unique(context * len(outcome) + outcome, return_counts=True)[1]
    return float(counts @ np.log(counts))
