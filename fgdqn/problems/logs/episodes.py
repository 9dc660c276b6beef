"""From a table's rows to checked transitions, episode by episode."""

import warnings
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from fgdqn.core.errors import Refusal, suggest
from fgdqn.problems.files.names import in_natural_order, unless_indices
from fgdqn.problems.files.numbers import LARGEST, as_number, as_reward, quoted
from fgdqn.problems.files.sheet import read_flag
from fgdqn.problems.files.table import MOST_PAIRS
from fgdqn.problems.log import TransitionLog, same_states
from fgdqn.problems.logs.spellings import respelled
from fgdqn.problems.logs.table import Labels, Table

NOTHING = ("", "nan", "NaN", "NA", "N/A", "NULL", "null", "#N/A")  # what programs write for a label that is absent
MOST_ACTIONS = 1000
MANY_READINGS = 200  # distinct fractions in a column of states, above which they may be measurements


class _States(NamedTuple):
    now: np.ndarray
    next: np.ndarray  # meaningless where `has_next` is false
    has_next: np.ndarray
    names: list[str] | None


def as_log(table: Table, terminal: str | Sequence[str] | None) -> TransitionLog:
    """`terminal` is env.terminal."""
    states, terminated = _states(table), _flags(table, "terminated")
    truncated, idle = _flags(table, "truncated"), table.action.among([""])
    action, action_names = _actions(table)
    order, is_last = _episodes(table, states, terminated | truncated | idle)

    following = np.empty_like(order)  # the row after each
    following[order] = np.roll(order, -1)
    # A last row without an action only says where the episode ended.
    closing = is_last & ~states.has_next & ~(abs(table.reward) > 0)
    table.refuse_first(idle & ~closing, "action is empty. Fill it in, or remove the row.")
    table.refuse_first(~idle & ~(abs(table.reward) <= LARGEST), f"{table.payoff} is empty or not finite. Correct it.")
    terminated = terminated | (~is_last & (idle & terminated)[following])

    from_next_row = ~states.has_next & ~is_last
    next_state = np.where(from_next_row, states.now[following].T, states.next.T).T
    has_next = states.has_next | from_next_row
    if terminal == "last":
        terminated |= (is_last | (idle & ~truncated)[following]) & ~truncated
    elif terminal:
        terminated |= has_next & np.isin(next_state, _indices(terminal, states.names))
    if states.has_next.any():
        unexplained = ~idle & ~states.has_next & ~terminated & ~is_last
        table.refuse_first(unexplained, "next_state is empty, but the episode goes on. Fill it in.")
    _warn_of_endings(table, lost=~idle & ~has_next & ~terminated, terminates=bool(terminated.any()))

    episode = np.cumsum(is_last[order]) - is_last[order]
    usable = (~idle & (has_next | terminated))[order]
    if not usable.any():
        raise Refusal("no row has a successor. Add next_state or terminated, or env.terminal=last if each is an end.")
    rows = order[usable]
    log = TransitionLog(
        state=states.now[rows],
        action=action[rows],
        reward=as_reward(table.payoff, table.reward[rows]),
        next_state=np.where(has_next, next_state.T, states.now.T).T[rows],
        terminated=terminated[rows],
        episode=np.unique(episode[usable], return_inverse=True)[1].astype(np.int32),
        actions=len(action_names),
        states=len(states.names) if states.names else None,
        state_names=unless_indices(states.names) if states.names else None,
        action_names=unless_indices(action_names),
        entry_names=table.entry_names,
    )
    _check_whole(log)
    return log


def _states(table: Table) -> _States:
    state, successor = table.state, table.next_state
    if isinstance(state, Labels):
        table.refuse_first(state.among([""]), "state is empty. Fill it in, or remove the row.")
        if not isinstance(successor, Labels):
            successor = Labels(np.zeros(len(state.codes), int), [""])
        absent = set(NOTHING) - set(state.texts)
        (now, after), names = _numbered([state, successor], absent)
        return _States(now, after, ~successor.among(absent), names)
    assert table.entry_names and not isinstance(successor, Labels)
    successor = np.full_like(state, np.nan) if successor is None else successor
    has_next = ~np.isnan(successor).all(1)
    for entry, name in enumerate(table.entry_names):
        fault = f"the entry {quoted(name)} of {{}} is empty or not finite. Correct it, or remove the row."
        table.refuse_first(~np.isfinite(state[:, entry]), fault.replace("{}", "state"))
        table.refuse_first(has_next & ~np.isfinite(successor[:, entry]), fault.replace("{}", "next_state"))
    return _States(np.asarray(state, np.float32), np.asarray(successor, np.float32), has_next, None)


def _actions(table: Table) -> tuple[np.ndarray, list[str]]:
    (action,), names = _numbered([table.action], {""})
    if len(names) > MOST_ACTIONS:
        raise Refusal(f"it has {len(names):,} different actions, and the limit is {MOST_ACTIONS:,}. Group them.")
    return action, names


def _numbered(columns: list[Labels], absent: set[str]) -> tuple[list[np.ndarray], list[str]]:
    """Each column as indices into the names that they share. An absent label becomes 0."""
    texts = [text for column in respelled(columns) for text in column.texts]
    present = np.array([text not in absent for text in texts])
    names, places = in_natural_order(compress(texts, present))
    indices = np.zeros(len(texts), np.int32)
    indices[present] = places
    by_column = np.split(indices, np.cumsum([len(column.texts) for column in columns]))
    return [own[column.codes] for own, column in zip(by_column, columns, strict=False)], names


def _flags(table: Table, name: str) -> np.ndarray:
    if (column := getattr(table, name)) is None:
        return np.zeros(len(table.places), bool)
    first_rows = np.unique(column.codes, return_index=True)[1]
    flags = [read_flag(f"{table.place(row)}: {name}", text) for row, text in zip(first_rows, column.texts, strict=True)]
    return np.array(flags)[column.codes]


def _episodes(table: Table, states: _States, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows in the order of their episodes, and for each row of the table whether it is its episode's last."""
    if table.episode is None:
        breaks = states.has_next[:-1] & ~same_states(states.next[:-1], states.now[1:])
        return np.arange(len(ends)), np.append(ends[:-1] | breaks, True)
    codes, texts = table.episode
    table.refuse_first(table.episode.among([""]), "episode is empty. Fill it in, or remove the row.")
    # By their names, so that interleaving the rows changes nothing.
    episode = np.argsort(sorted(range(len(texts)), key=lambda code: (len(texts[code]), texts[code])))[codes]
    step = np.arange(len(ends)) if table.step is None else table.step
    table.refuse_first(np.isnan(step), "step is empty. Fill it in, or remove the column.")
    order = np.lexsort((step, episode))
    is_last = np.empty(len(ends), bool)
    is_last[order] = np.diff(episode[order], append=-1) != 0
    idle = table.action.among([""])
    too_late = np.zeros(len(ends), bool)
    too_late[order[1:]] = (ends & ~idle & ~is_last)[order[:-1]] & ~idle[order[1:]]
    table.refuse_first(too_late, "this row's episode has ended before it. Give it an episode of its own, or remove it.")
    return order, is_last


def _indices(terminal: Sequence[str], names: list[str] | None) -> list[int]:
    if names is None:
        raise Refusal("its states are vectors, which env.terminal cannot name. Use env.terminal=last, or a column.")
    for name in terminal:
        if name not in names:
            raise Refusal(f"env.terminal names {quoted(name)}, which is no state. {suggest(name, names[:100])}")
    return [names.index(name) for name in terminal]


def _warn_of_endings(table: Table, lost: np.ndarray, terminates: bool) -> None:
    """A reward that only last rows pay is what the log is about, and would be lost with them."""
    if terminates or lost.all() or not lost.any() or table.episode is None or table.truncated is not None:
        return
    only_there = not np.isin(table.reward[lost], table.reward[~lost]).all()
    if only_there and len(np.unique(table.reward[~lost & np.isfinite(table.reward)])) == 1:
        raise Refusal(
            "only the last rows of its episodes tell the rewards apart, and they have no successor. "
            "If the episodes are over there, add env.terminal=last. Else add the column next_state."
        )
    warnings.warn(
        "The last row of each episode has no successor, so its reward is left out. "
        "If the episodes are over there, add env.terminal=last.",
        stacklevel=2,
    )


def _check_whole(log: TransitionLog) -> None:
    if log.states is None:
        return
    fractions = sum(bool((as_number(name) or 0) % 1) for name in (log.state_names or ())[: 2 * MANY_READINGS])
    if fractions > MANY_READINGS and 2 * log.states > len(log):
        raise Refusal(
            "its states are numbers that hardly repeat. If they are measurements, read them as a vector: "
            "name the columns state_x and next_state_x."
        )
    if log.states * log.actions > MOST_PAIRS:
        size = f"{log.states:,} states and {log.actions:,} actions"
        raise Refusal(f"{size} make over {MOST_PAIRS:,} pairs. Group them, or describe a state by columns state_NAME.")
