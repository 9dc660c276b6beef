"""The optimizer and its step size."""

from fgdqn.config.defaults.reasons import PLAIN, PQN, RECIPE
from fgdqn.config.resolver import Choice, Resolver, default
from fgdqn.core.schema.optimizer import ADAMS

STEP_SIZES = {  # by optimizer, for each network
    "adam": {"table": 0.003, "linear": 0.01, "mlp": 1e-3, "conv": 5e-4},
    "radam": {"table": 0.003, "linear": 0.01, "mlp": 1e-3, "conv": 5e-4},
    "rmsprop": {"table": 0.003, "linear": 0.01, "mlp": 1e-3, "conv": 2.5e-4},
    "sgd": {"table": 0.5, "linear": 0.05, "mlp": 1e-3, "conv": 0.01},
}


@default("optimizer.name")
def name(job: Resolver) -> Choice:
    return ("radam", PQN) if job.pqn else ("adam", "the usual optimizer")


@default("optimizer.lr")
def lr(job: Resolver) -> Choice:
    optimizer = job["optimizer.name"]
    if job.pqn_on_images and optimizer in ADAMS:
        own = job.written.get("agent.lr_on_images")
        return (5e-4, PQN) if own is None else (own, "the agent's step size on images")
    if job.sparse_recipe and optimizer in ADAMS:
        return 5e-4, "rewards are rare, so a wasted step costs less value than larger steps would shake Q by"
    if job.network_recipe and optimizer in ADAMS:
        return 2e-3 if job.kind == "mlp" else 1e-3, RECIPE
    # A network of another name is refused once the config is whole.
    return STEP_SIZES[optimizer].get(job.kind, 1), f"usual for {optimizer} with this kind of network"


@default("optimizer.beta2")
def beta2(job: Resolver) -> Choice:
    if job.network_recipe and not job.pqn_on_images:
        return 0.99, RECIPE
    return 0.999, "Adam's usual decay"


@default("optimizer.relative")
def relative(job: Resolver) -> Choice:
    if not has_relative_steps(job):
        return False, "the step size is taken as it is"
    return "entries" if job["recipe"] else True, "a table's steps must suit rewards of any size"


def has_relative_steps(job: Resolver) -> bool:
    """Adam and RMSprop move a table's entry by about lr a step. A given lr is meant in the problem's own units."""
    return job.kind == "table" and job["optimizer.name"] != "sgd" and not job.is_given("optimizer.lr")


@default("optimizer.schedule")
def schedule(job: Resolver) -> Choice:
    return ("linear", PQN) if _descends_as_pqn(job) else ("cosine", "the weights come to rest by the end")


@default("optimizer.horizon")
def horizon(job: Resolver) -> Choice:
    return job["steps"], "the whole run"


@default("optimizer.final")
def final(job: Resolver) -> Choice:
    return (0.0, PQN) if _descends_as_pqn(job) else (0.01, "the weights come to rest by the end")


@default("optimizer.clip")
def clip(job: Resolver) -> Choice:
    return (10.0, PQN) if _descends_as_pqn(job) else (None, PLAIN)


def _descends_as_pqn(job: Resolver) -> bool:
    return job.pqn and job["optimizer.name"] in ADAMS
