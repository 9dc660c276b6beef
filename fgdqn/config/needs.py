"""Fits a job to its rule: the rule's own keys, and what it needs against what the problem and the other parts give.

This is the one module here that imports JAX, so it is imported only once all else has been checked.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

from fgdqn.config import for_logs
from fgdqn.config.auto_agent import built_in_agent, built_in_names
from fgdqn.config.rollouts import pace
from fgdqn.core.errors import Refusal
from fgdqn.core.schema import Config
from fgdqn.core.validate import unknown_key, validate
from fgdqn.learning.lookup import checked_values, conditions_of, make_rule, rule_class
from fgdqn.learning.rule import Needs
from fgdqn.learning.td_rule import COMMON_KEYS
from fgdqn.problems.problem import Problem

Unused = dict[str, str]  # keys that have no effect, each with the reason

ONLINE = {"batch_size": 1, "batch_update": "mean", "update_every": 1, "updates": 1, "warmup": 0}
ONLINE_REPLAY = {"sampling": "latest", "capacity": None, "n_step": 1}


def fit_to_rule(config: Config, problem: Problem, automatic: set[str]) -> tuple[Config, Unused]:
    """The keys in `automatic` were left to `auto`, so they may still give way to what the rule needs."""
    values = config.as_dict()
    unused = _settle_keys(values["agent"], config, problem)
    config = validate(Config, values)
    values["agent"] |= {key: value for key, value in checked_values(config).items() if key in values["agent"]}
    needs = make_rule(config, problem).needs
    if needs.finite_log and "steps" in automatic:
        values |= {"steps": 1, "log_every": 1, "eval_every": 1}
    if (needs.sequences or needs.rollouts or needs.finite_log) and config.replay.sampling in ("uniform", "latest"):
        values |= ONLINE | {"replay": values["replay"] | ONLINE_REPLAY}
        values["replay"].pop("recent", None)
        if rollouts := needs.rollouts:
            values |= pace(config.steps, config.envs, rollouts.steps, rollouts.passes, rollouts.minibatches)
    elif needs.updates_in_run and "update_every" in automatic:
        values["update_every"] = max(1, config.steps // needs.updates_in_run)
    if (needs.second_successor or not needs.greedy_target) and "replay.n_step" in automatic:
        values["replay"]["n_step"] = 1
    if not needs.greedy_target and "replay.cut" in automatic:
        values["replay"].pop("cut", None)
    if needs.means == ("plain",) and "replay.mean" in automatic:
        values["replay"]["mean"] = "plain"
        values["agent"].pop("mean", None)
    if needs.any_units and config.scaling.values and "scaling.values" in automatic:
        values["scaling"]["values"] = False
    config = validate(Config, values)
    for misfit in _misfits(needs, config, problem):
        raise Refusal(misfit)
    return config, unused | _idle_keys(needs, config)


def _settle_keys(agent: dict[str, Any], config: Config, problem: Problem) -> Unused:
    """Fills in `auto`, and drops the keys that a problem, an experiment or a sweep has set for other rules."""
    kind, given = rule_class(config.agent.rule), config.agent.model_extra or {}
    keys, unused = kind.keys(given), {}
    for key in given.keys() - keys.keys():
        if key not in _keys_of_built_in_rules():
            raise unknown_key(f"agent.{key}", [f"agent.{name}" for name in keys])
        del agent[key]
        unused[f"agent.{key}"] = f"agent.{key} has no effect with agent={config.agent.name} as it is set. Leave it out."
    for key, value in kind.automatic(conditions_of(config, problem)).items():
        if agent.get(key) == "auto":
            agent[key] = value
    return unused


@cache
def _keys_of_built_in_rules() -> set[str]:
    return {*COMMON_KEYS, *(key for name in built_in_names() for key in built_in_agent(name))}


def _misfits(needs: Needs, config: Config, problem: Problem) -> Iterator[str]:
    agent, replay = f"agent={config.agent.name}", config.replay
    if replay.mean not in needs.means:
        yield f"{agent} cannot follow replay.mean={replay.mean}. Use replay.mean={' or '.join(needs.means)}."
    if needs.finite_log and not (problem.log and config.network.name == "table" and replay.sampling == "latest"):
        yield f"{agent} needs env=log with finite states, network=table and no other replay. Choose another agent."
    if needs.rollouts and problem.log:
        yield f"{agent} learns from rollouts of its own, which need a simulator. Choose another agent."
    if needs.second_successor and problem.dynamics is None:
        yield f"{agent} needs a second successor, but {problem.name} cannot repeat a step. Choose another agent."
    if needs.second_successor and replay.n_step > 1:
        yield f"{agent} draws one step twice, not whole paths. Set replay.n_step=1."
    if needs.counts and not problem.countable:
        yield f"{agent} counts successors, but {problem.name} has too many. Choose another agent."
    if needs.counts and replay.n_step > 1:
        yield f"On {problem.name} the conditional mean counts single steps. Set replay.n_step=1, or use replay=uniform."
    if needs.even_batches and (config.batch_update != "mean" or replay.sampling == "prioritized"):
        yield f"{agent} weighs all residuals evenly. Use batch_update=mean and replay=conditional."
    if needs.sequences and replay.sampling in ("prioritized", "stationary"):
        yield f"{agent} learns from each transition as it happens. Leave out replay={replay.sampling}."
    if needs.rollouts and replay.sampling in ("prioritized", "stationary"):
        yield f"{agent} learns from its latest rollout. Leave out replay={replay.sampling}."
    if needs.sequences and config.envs > 1:
        yield f"{agent} follows one sequence of transitions, and envs={config.envs} would mix several. Set envs=1."
    if needs.sequences and config.behavior.picks_states:
        behavior = f"behavior={config.behavior.name}"
        yield f"{agent} needs episodes, which {behavior} does not play. Use behavior=epsilon_greedy."


def _idle_keys(needs: Needs, config: Config) -> Unused:
    agent, idle = f"agent={config.agent.name}", {}
    if config.replay.sampling in ("latest", "stationary") and not needs.counts:
        idle["replay.capacity"] = f"with replay.sampling={config.replay.sampling}. Add replay.sampling=uniform"
    if not needs.optimizer:
        keys = ["optimizer", *(f"optimizer.{key}" for key, _ in config.optimizer if key != "radius")]
        idle |= dict.fromkeys(keys, f"with {agent}, which sets its own steps. Change its keys under agent instead")
    if config.env.name == "log":
        idle |= for_logs.idle_keys(reads_behavior=not needs.greedy_target)
    keys = [*ONLINE, *(f"replay.{key}" for key in (*ONLINE_REPLAY, "recent"))]
    if needs.finite_log:
        idle |= dict.fromkeys([*keys, "replay"], f"with {agent}, which solves the log exactly. Leave it out")
    if needs.sequences:
        idle |= dict.fromkeys(keys, f"with {agent}, which learns from each transition as it happens. Leave it out")
    if needs.rollouts:
        keys = [*ONLINE, *(f"replay.{key}" for key in (*ONLINE_REPLAY, "recent", "cut"))]
        mend = "Set agent.rollout, agent.passes or agent.minibatches instead"
        idle |= dict.fromkeys(keys, f"with {agent}, which learns from its latest rollout. {mend}")
    return {key: f"{key} has no effect {reason}." for key, reason in idle.items()}
