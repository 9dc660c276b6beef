"""What a log calls the states and actions of a job's problem."""

from collections.abc import Sequence

from gymnasium import Space
from gymnasium.spaces import Discrete

from fgdqn.config.job import Job
from fgdqn.problems.content import FILES
from fgdqn.store.outline import outline_of


def labels_of(job: Job) -> tuple[list[str], list[str]]:
    """A file's own names, or the numbers of a Discrete space, or else indices. Vectors have no state labels."""
    problem, observation_space, action_space = outline_of(job)
    named = job.config.env.name in FILES
    return (
        _labels(problem.state_names if named else None, observation_space, problem.states or 0),
        _labels(problem.action_names if named else None, action_space, problem.actions),
    )


def _labels(names: Sequence[str] | None, space: Space, count: int) -> list[str]:
    first = int(space.start) if isinstance(space, Discrete) else 0
    return list(names or map(str, range(first, first + count)))
