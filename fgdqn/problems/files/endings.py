"""Nothing follows the end of an episode, so what a file puts there would be lost. These checks say so."""

import warnings
from collections.abc import Sequence

import numpy as np

from fgdqn.problems.files.doubts import doubt
from fgdqn.problems.files.numbers import quoted
from fgdqn.problems.mdp import FiniteMDP


def check_terminal_rewards(p: np.ndarray, r: np.ndarray, terminal: np.ndarray, names: Sequence[str]) -> None:
    """`p` and `r` are by action, state and next state, and `r` may have axes of length 1."""
    if r.shape[1] == 1:  # no state has rewards of its own
        return
    for state in np.flatnonzero(terminal).tolist():
        possible = (p[:, state] > 0) | ~p[:, state].any(-1, keepdims=True)
        paid = possible & (r[:, state] != 0) & np.isfinite(r[:, state])
        if not paid.any():
            continue
        # A step cost or a prize for arriving is often filled in for all states at once. That loses nothing.
        particular = ((r[:, ~terminal] != r[:, [state]]) & np.isfinite(r[:, ~terminal])).any(1)
        subject = f"the terminal state {quoted(names[state])}"
        if (paid & particular).any():
            doubt(
                f"{subject} has a reward in R, which would be dropped: the episode ends on entering it. Set it to 0, "
                "and put any prize on the transitions into that state. If R holds the reward for entering each "
                "state, add R_axes: [next_state]."
            )
        warnings.warn("The MDP file's terminal states have rewards in R, which are never paid.", stacklevel=2)


def check_terminal_states(p: np.ndarray, start: np.ndarray | None, terminal: np.ndarray, names: Sequence[str]) -> None:
    leaves = terminal & p[..., ~terminal].any((0, 2))
    if leaves.any():
        name = quoted(names[leaves.argmax()])
        warnings.warn(f"The MDP file's terminal state {name} leads on in P, but episodes end there.", stacklevel=2)
    if start is not None and start[terminal].any():
        name = quoted(names[(start * terminal).argmax()])
        if not start[~terminal].any():
            doubt(f"episodes start in the terminal state {name}, with nothing to decide. Correct start.")
        warnings.warn(f"Some episodes start in the MDP file's terminal state {name}, and return 0.", stacklevel=2)


def check_terminated_rows(mdp: FiniteMDP, terminal: np.ndarray, names: Sequence[str]) -> None:
    """In a CSV file, a state may have rows although every episode that enters it ends there."""
    state = mdp.pair // mdp.actions
    moves = mdp.successor != state

    def marked(states: np.ndarray) -> np.ndarray:
        return np.bincount(states, minlength=mdp.states) > 0

    cut_off = marked(mdp.successor[moves]) & ~marked(mdp.successor[moves & ~mdp.terminated]) & ~terminal
    leads_on = marked(state[moves & ~mdp.terminated])
    pays = marked(state[mdp.reward != 0])
    # Where every episode is one choice, next_state is a placeholder and may name any state.
    choices = np.where(mdp.allowed, mdp.mean_reward, np.nan)
    is_bandit = mdp.terminated.all() & (np.nanmax(choices, 1) > np.nanmin(choices, 1))
    lost = cut_off & pays & ~leads_on & ~is_bandit
    if lost.any():
        doubt(
            f"every row into state {quoted(names[lost.argmax()])} is terminated, so the rewards of its own rows would "
            "be dropped. Add them to the rows that lead there and remove its rows, or set terminated to false there."
        )
    unused = cut_off & (pays | leads_on)
    if unused.any():
        warnings.warn(
            f"Every row of the MDP file into state {quoted(names[unused.argmax()])} is terminated, so its own rows "
            "count only in episodes that start there.",
            stacklevel=2,
        )
