"""The replay buffer, and the targets that are made from it."""

import math

from fgdqn.config.defaults.reasons import PARTS, PLAIN, RECIPE
from fgdqn.config.resolver import Choice, Resolver, default
from fgdqn.core.images import is_image
from fgdqn.core.schema import TARGET

SMALL_BUFFER, LARGE_BUFFER, BUFFER_BYTES = 100_000, 1_000_000, 1_000_000_000


@default("replay.mean")
def mean(job: Resolver) -> Choice:
    return job["agent.mean"], "the agent's own"


@default("replay.capacity")
def capacity(job: Resolver) -> Choice:
    """Each size needs a compilation of its own, so there are only a few."""
    problem = job.problem
    if not job.buffered:
        return None, "nothing is drawn from a buffer"
    if problem.log:
        rows = max(len(problem.log), job["batch_size"])
        return 1 << (rows - 1).bit_length(), "the power of two that holds the whole log"
    if problem.states:
        return LARGE_BUFFER, "a transition between states takes little memory"
    if job.recurrent:
        return SMALL_BUFFER, "a stored carry grows stale as the weights change"
    if not job.network_recipe:
        return SMALL_BUFFER, PLAIN
    shares_frames = job["replay.frames"] and is_image(problem.shape)
    row_bytes = problem.frame_bytes if shares_frames else 4 * (2 * math.prod(problem.shape) + 3)
    rows = min(SMALL_BUFFER if job["steps"] <= SMALL_BUFFER else LARGE_BUFFER, BUFFER_BYTES // row_bytes)
    return max(rows, job["batch_size"]), "100,000, or a million for a longer run, within 1 GB"


@default("replay.n_step")
def n_step(job: Resolver) -> Choice:
    if job.needs and job.needs.second_successor:
        return 1, "the rule draws one step twice"
    if job.needs and not job.needs.greedy_target:
        return 1, "the rule's target is not greedy"
    if not (job.buffered and _plays_episodes(job)):
        return 1, "no episodes are stored"
    if job.problem.log and not job.problem.log.states:
        return 2, "short paths of the behaviour keep values from running away where no row corrects them"
    if job.problem.countable:
        return 1, "replay counts the successors of single steps"
    if _has_factored_levels(job):
        return 5, PARTS
    if job.sparse_recipe:
        return 10, "rewards are rare, so only a long path shows that the policy goes in circles"
    return (3, RECIPE) if job.network_recipe else (1, PLAIN)


@default("replay.cut")
def cut(job: Resolver) -> Choice:
    if job.problem.log:
        return False, "a log's actions were not chosen by this learner"
    if job.needs and not job.needs.greedy_target:
        return False, "the rule's target is not greedy"
    if _has_factored_levels(job):
        return False, "at most steps some part is random, so hardly a path would stay whole"
    return (True, RECIPE) if job.network_recipe else (False, PLAIN)


@default("replay.recent")
def recent(job: Resolver) -> Choice:
    if job.problem.log or not _plays_episodes(job):
        return 0.0, "new transitions are like old ones"
    return (0.5, RECIPE) if job.network_recipe else (0.0, PLAIN)


def _has_factored_levels(job: Resolver) -> bool:
    """One level of a continuous part changes little, so a path with a random one still says much about the policy."""
    return job.parts_recipe and any(job.problem.parts.continuous)


def _plays_episodes(job: Resolver) -> bool:
    return job["behavior.name"] not in ("round_robin", "iid")


@default("replay.frames")
def frames(job: Resolver) -> Choice:
    return (True, "the observations are images") if is_image(job.problem.shape) else (False, "there are no images")


@default("replay.learned_mean")
def learned_mean(job: Resolver) -> Choice:
    if not job.network_recipe:
        return "network", PLAIN
    if (target := job[f"network.{TARGET}"]) is not None:
        from fgdqn.networks.own import field_names, load_class  # imports JAX, which solving does not otherwise need

        if "heads" not in field_names(load_class(target)):
            return "network", "your module has no field `heads`"
    return "head", RECIPE
