"""An MDP from MDPtoolbox's arrays, checked entry by entry."""

import re
from collections import Counter
from collections.abc import Iterator
from math import prod
from typing import Any

import numpy as np

from fgdqn.core.errors import Refusal
from fgdqn.problems.files.axes import (
    FULL,
    TRANSITION,
    Axes,
    arranged,
    parse_axes,
    require_one_direction,
    require_one_reading,
    require_shape,
    usual_axes,
    without_forbidden,
)
from fgdqn.problems.files.endings import check_terminal_rewards, check_terminal_states
from fgdqn.problems.files.extras import stated_discount
from fgdqn.problems.files.keys import entries, shape_of
from fgdqn.problems.files.numbers import (
    FLAGS,
    FORBIDDING,
    LARGEST,
    SUM_RULE,
    any_number,
    as_reward,
    beyond_rounding,
    far_from_one,
    not_a_number,
    quoted,
    warn_rescaled,
)
from fgdqn.problems.mdp import FiniteMDP

MOST_ENTRIES = 50_000_000
MOST_OUTCOMES = 10_000_000
GAPS = (None, "", "null", "~", ".nan", ".NaN", ".NAN")  # of JSON and YAML, which a forbidden pair's row may have
EMPTY_ROW = (
    "If episodes end in that state, list it in terminal. "
    "If the action is not allowed there, give it a reward of -inf, or a cost of inf."
)


def mdp_from_arrays(document: Any) -> FiniteMDP:
    given, renamed = entries(document)
    try:
        return _model(given)
    except Refusal as refusal:
        raise Refusal(" ".join([str(refusal), *_legend(str(refusal), renamed)])) from None


def _legend(message: str, renamed: dict[str, str]) -> Iterator[str]:
    """Messages speak of P and R, whatever the file calls them."""
    for key, written in renamed.items():
        name = "R" if key == "cost" else key
        if re.search(rf"\b{name}\b", message):
            yield f"{name} is the file's {quoted(written)}."


def _model(given: dict[str, Any]) -> FiniteMDP:
    arrays = {"P": _array("P", given["P"]), "R": _rewards(given)}
    if "features" in given:
        arrays["features"] = _require_numbers("features", _array("features", given["features"]))
    stated = _stated_axes(given, arrays)
    axes = {name: stated.get(name) or usual_axes(name, arrays, stated) for name in arrays}
    states, actions = _size(arrays["P"])
    for name, array in arrays.items():
        require_shape(name, array, axes[name], states, actions)
    names = _names("state_names", given, states)
    terminal = _terminal(given.get("terminal", []), states, names)
    start = _start(given["start"], states, names) if "start" in given else None
    if states == actions:
        require_one_reading(arrays, axes, stated, terminal)
    arrays["P"], forbidden = without_forbidden(arrays, axes)
    if np.count_nonzero(_require_numbers("P", arrays["P"])) > MOST_OUTCOMES:
        raise Refusal(f"P has over {MOST_OUTCOMES:,} entries that are not zero. Use fewer states or outcomes.")
    ordered = {name: arranged(name, array, axes[name]) for name, array in arrays.items()}
    p, r = ordered["P"], ordered["R"]
    if "P" not in stated and axes["P"] != TRANSITION:
        require_one_direction(p, axes["P"], terminal)
    _require_transitions(arrays["P"], axes["P"], terminal)

    p[forbidden] = 0
    labels = names or [str(state) for state in range(states)]
    check_terminal_rewards(p, r, terminal, labels)
    check_terminal_states(p, start, terminal, labels)
    mdp = FiniteMDP.from_arrays(
        p,
        np.broadcast_to(r, p.shape),
        start=start,
        terminal=terminal,
        features=ordered.get("features"),
        state_names=names,
        action_names=_names("action_names", given, actions),
        stated_gamma=stated_discount("gamma", _labels("gamma", given["gamma"])) if "gamma" in given else None,
    )
    for state in np.flatnonzero(forbidden.all(0) & ~terminal):
        if state in mdp.live:
            raise Refusal(
                f"state {quoted(labels[state])} allows no action, but an agent can be there. Give one a finite "
                f"{'cost' if 'cost' in given else 'reward'}, or list the state in terminal if episodes end there."
            )
    return mdp


def _rewards(given: dict[str, Any]) -> np.ndarray:
    name, payoff = ("cost", "cost") if "cost" in given else ("R", "reward")
    forbidding = FORBIDDING[payoff]
    return as_reward(payoff, _require_numbers(name, _array(name, given[name], forbidding), forbidding))


def _stated_axes(given: dict[str, Any], arrays: dict[str, np.ndarray]) -> dict[str, Axes]:
    for name, array in arrays.items():
        if name != "R" and array.ndim != 3:
            raise Refusal(f"{name} has shape {array.shape}, but must have three axes: {', '.join(FULL[name])}.")
    return {
        name: parse_axes(name, _labels(key, given[key]), array)
        for name, array in arrays.items()
        if (key := f"{name}_axes") in given
    }


def _size(p: np.ndarray) -> tuple[int, int]:
    """The numbers of states and of actions. Two of P's axes count the states, wherever they are."""
    states = sorted(p.shape)[1]
    if p.shape.count(states) < 2 or not p.size:
        raise Refusal(f"P has shape {p.shape}, but must be (actions, states, states).")
    return states, sum(p.shape) - 2 * states


def _array(name: str, value: Any, forbidding: float | None = None) -> np.ndarray:
    """Its entries may be infinite or NaN. `forbidding` is suggested in place of one that is no number."""
    shape = shape_of(value)
    if len(shape) > 3 or prod(shape) > MOST_ENTRIES:  # before YAML's aliases are expanded
        raise Refusal(f"{name} has shape {shape}. An array may have three axes and {MOST_ENTRIES:,} entries at most.")
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return value.astype(float, copy=False)
    array = np.empty(shape)
    _fill(array, (), name, value.tolist() if isinstance(value, np.ndarray) else value, forbidding)
    return array


def _require_numbers(name: str, array: np.ndarray, forbidding: float | None = None) -> np.ndarray:
    usable = (array >= -LARGEST) & (array <= LARGEST)
    if (index := _first(~(usable | (array == forbidding) if forbidding else usable))) is not None:
        raise not_a_number(_place(name, index), array[index].item(), forbidding)
    return array


def _fill(array: np.ndarray, index: tuple[int, ...], name: str, value: Any, forbidding: float | None) -> None:
    if len(index) == array.ndim:
        value = np.nan if name == "P" and value in GAPS else value
        try:
            array[index] = value if isinstance(value, float) else any_number(value if isinstance(value, str) else "")
        except ValueError:
            raise not_a_number(_place(name, index), value, forbidding) from None
    elif not isinstance(value, list) or len(value) != array.shape[len(index)]:
        found = f"has length {len(value)}" if isinstance(value, list) else f"is {quoted(value)}"
        first = _place(name, (0,) * len(index))
        raise Refusal(f"{_place(name, index)} {found}, but {first} is a list of {array.shape[len(index)]}.")
    else:
        for position, item in enumerate(value):
            _fill(array, (*index, position), name, item, forbidding)


def _first(mask: np.ndarray) -> tuple[int, ...] | None:
    return tuple(map(int, np.unravel_index(mask.argmax(), mask.shape))) if mask.any() else None


def _place(name: str, index: tuple[int, ...]) -> str:
    return name + "".join(f"[{position}]" for position in index)


def _require_not_negative(name: str, array: np.ndarray) -> None:
    if (index := _first(array < 0)) is not None:
        raise Refusal(f"{_place(name, index)} is {array[index]:g}, but a probability cannot be negative.")


def _require_transitions(written: np.ndarray, axes: Axes, terminal: np.ndarray) -> None:
    _require_not_negative("P", written)
    p = arranged("P", written, axes)
    totals = p.sum(-1)

    def row(action: int, state: int) -> str:
        position = {"action": action, "state": state, "next_state": ":"}
        place = "".join(f"[{position[axis]}]" for axis in axes).removesuffix("[:]")
        return f"P{place} (action {action}, state {state})"

    if (pair := _first(far_from_one(totals) & ~terminal)) is not None:
        hint = "" if totals[pair] else f" {EMPTY_ROW}"
        raise Refusal(f"the probabilities of {row(*pair)} sum to {totals[pair]:g}. {SUM_RULE}{hint}")
    if (pair := _first(beyond_rounding(totals, np.count_nonzero(p, axis=-1)) & ~terminal)) is not None:
        warn_rescaled(row(*pair), totals[pair])


def _labels(name: str, value: Any) -> list[str]:
    """A flat list, or a single value, as text."""
    items = value.tolist() if isinstance(value, np.ndarray) else value
    items = items if isinstance(items, list) else [items]
    if not all(isinstance(item, str | bytes | int | float) for item in items):
        raise Refusal(f"{name} must be a flat list, with no gaps.")
    texts = (item.decode() if isinstance(item, bytes) else str(item) for item in items)
    return [re.sub(r"^(\d+)\.0$", r"\1", text.strip()) for text in texts]


def _names(name: str, given: dict[str, Any], count: int) -> tuple[str, ...] | None:
    if name not in given:
        return None
    names = _labels(name, given[name])
    if len(names) != count:
        raise Refusal(f"{name} has {len(names)} names, but P's shape calls for {count}.")
    if len(set(names)) < count:
        raise Refusal(f"{name} has {quoted(Counter(names).most_common(1)[0][0])} twice. Give each its own name.")
    return tuple(names)


def _states(name: str, labels: list[str], states: int, names: tuple[str, ...] | None) -> list[int]:
    """States given by name or by index."""
    by_index = {str(state): state for state in range(states)}
    by_name = {label: state for state, label in enumerate(names or ())}
    for label in labels:
        if label not in by_index and label not in by_name:
            raise Refusal(f"{name} has {quoted(label)}, which is no state's name, nor an index from 0 to {states - 1}.")
        if label in by_index and by_name.get(label, by_index[label]) != by_index[label]:
            raise Refusal(f"{name} has {label}, one state's name and another's index. Give one value for each state.")
    return [by_name[label] if label in by_name else by_index[label] for label in labels]


def _terminal(value: Any, states: int, names: tuple[str, ...] | None) -> np.ndarray:
    """From one flag for each state, or from a list of states."""
    labels = _labels("terminal", value)
    flags = [(FLAGS | {"0": False, "1": True}).get(label.lower()) for label in labels]
    if len(flags) == states and None not in flags:
        terminal = np.array(flags)
    elif None not in flags and len(set(labels)) < len(labels):
        raise Refusal(f"terminal has {len(flags)} flags, but there are {states} states.")
    else:
        terminal = np.isin(np.arange(states), _states("terminal", labels, states, names))
    if terminal.all():
        raise Refusal("every state is terminal, so there is nothing to decide. Correct terminal.")
    return terminal


def _start(value: Any, states: int, names: tuple[str, ...] | None) -> np.ndarray:
    """From one probability for each state, or from a single state."""
    shape = shape_of(value)
    if shape == () or (shape == (1,) and states > 1):
        return np.arange(states) == _states("start", _labels("start", value), states, names)[0]
    if shape != (states,):
        raise Refusal(f"start has shape {shape}, but must be one state, or a probability for each of the {states}.")
    start = _require_numbers("start", _array("start", value))
    _require_not_negative("start", start)
    if far_from_one(start.sum()):
        raise Refusal(f"the probabilities of start sum to {start.sum():g}. {SUM_RULE}")
    return start
