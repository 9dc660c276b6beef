"""Runs whose cause of failure is true by construction, for scripts/score_diagnosis.py.

Each problem is drawn from a generator, so a set of plants is fixed by its number. Its last state is terminal.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import gymnasium
import numpy as np

ACTIONS = 3
TIME_LIMIT = 40
Random = np.random.Generator


@dataclass
class Arrays:
    states: int
    features: np.ndarray | None = None  # (states, d): all that a learner sees of a state
    time_limit: int = TIME_LIMIT
    P: np.ndarray = field(init=False)
    R: np.ndarray = field(init=False)
    start: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        self.P, self.R = np.zeros((2, ACTIONS, self.states, self.states))
        self.P[:, -1, -1], self.start = 1, np.eye(self.states)[0]

    def add(self, state: int, action: int, successor: int, reward: float = 0, chance: float = 1) -> None:
        self.P[action, state, successor] += chance
        self.R[action, state, successor] = reward

    def start_anywhere(self) -> None:
        self.start = np.append(np.full(self.states - 1, 1 / (self.states - 1)), 0)

    def as_file(self) -> dict[str, Any]:
        """A linear learner gets one weight for each feature and action."""
        content = {"P": self.P, "R": self.R, "start": self.start, "terminal": [self.states - 1]}
        if self.features is not None:
            by_action = np.einsum("uv,xd->xuvd", np.eye(ACTIONS), self.features)
            content["features"] = by_action.reshape(self.states, ACTIONS, -1)
        return content


class Hidden(gymnasium.Env):
    """The same problem as a plain environment. It shows features where there are any, and else an index or one-hot."""

    def __init__(self, path: str, one_hot: bool) -> None:
        with np.load(path) as arrays:
            self.cumulative, self.rewards, self.start = arrays["P"].cumsum(2), arrays["R"], arrays["start"]
            states = len(self.start)
            self.inputs = np.eye(states, dtype=np.float32) if one_hot else None
            if "features" in arrays:
                self.inputs = np.split(arrays["features"][:, 0], ACTIONS, 1)[0].astype(np.float32)
        self.action_space = gymnasium.spaces.Discrete(ACTIONS)
        self.observation_space = gymnasium.spaces.Discrete(states)
        if self.inputs is not None:
            self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, self.inputs.shape[1:])

    def observe(self, state: int) -> Any:
        return state if self.inputs is None else self.inputs[state]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self.state = int(self.start.cumsum().searchsorted(self.np_random.random() * 0.999999))
        return self.observe(self.state), {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict]:
        successor = int(self.cumulative[action, self.state].searchsorted(self.np_random.random() * 0.999999, "right"))
        reward, self.state = float(self.rewards[action, self.state, successor]), successor
        return self.observe(successor), reward, successor == len(self.start) - 1, False, {}


def corridor(random: Random, states: int) -> Arrays:
    """One action mostly moves on, at a cost. One pays a little and quits, and one waits. The end pays well."""
    world, prize = Arrays(states), states * random.uniform(0.8, 1.5)
    for state in range(states - 1):
        on, quit_, wait = random.permutation(ACTIONS)
        world.add(state, on, state + 1, prize if state == states - 2 else -0.1, chance=0.9)
        world.add(state, on, state, -0.1, chance=0.1)
        world.add(state, quit_, -1, random.uniform(0.3, 0.6))
        world.add(state, wait, state, -0.05)
    world.start_anywhere()
    return world


def lock(random: Random, states: int, lure: float = 0) -> Arrays:
    """Only one sequence of actions reaches the prize. Any other action ends the episode, at first with the lure."""
    world = Arrays(states)
    for state in range(states - 1):
        right, *wrong = random.permutation(ACTIONS)
        world.add(state, right, state + 1, 10.0 * (state == states - 2))
        for action in wrong:
            world.add(state, action, -1, lure * (state == 0))
    return world


def shunned(random: Random, states: int) -> Arrays:
    """The last action is the best one everywhere, and the first pays a little."""
    world = Arrays(states)
    for state in range(states - 1):
        for action, reward in enumerate([0.3, 0.1, 1.0]):
            world.add(state, action, state + 1, reward * random.uniform(0.8, 1.2))
    return world


def noisy(random: Random, states: int, noise: float = 6) -> Arrays:
    """Each step pays a large amount or its opposite. The right action only makes the first a little more likely."""
    world = Arrays(states)
    for state in range(states - 1):
        right = random.integers(ACTIONS)
        for action in range(ACTIONS):
            chance = 0.5 + (action == right) * 0.5 / noise
            world.add(state, action, (state + 1) % (states - 1), noise, 0.8 * chance)
            world.add(state, action, (state + 2) % (states - 1), -noise, 0.8 * (1 - chance))
            world.add(state, action, -1, 0, 0.2)
    world.start_anywhere()
    return world


def alternating(random: Random, states: int, featured: bool = False) -> Arrays:
    """The paying action changes from each state to the next. A line in the state's number cannot follow that."""
    line = np.column_stack([np.linspace(-1, 1, states), np.ones(states)])
    world, order = Arrays(states, line if featured else None), random.permutation(ACTIONS)
    for state in range(states - 1):
        for action in range(ACTIONS):
            world.add(state, action, state + 1, random.uniform(0.8, 1.2) * (action == order[state % ACTIONS]))
    return world


def gamble(random: Random, states: int) -> Arrays:
    """From the start: a sure 0.1, a way to a state worth 0, or a dear gamble between that and a state worth 1.

    With even play, the least mean squared TD error puts the first state at about a quarter, above the sure 0.1.
    """
    world, size, (sure, empty, bet) = Arrays(states), random.uniform(1, 20), random.permutation(ACTIONS)
    world.add(0, sure, -1, 0.1 * size)
    world.add(0, empty, 1)
    for successor in (1, 2):
        world.add(0, bet, successor, -size, 0.5)
    for state in range(1, states - 1):
        for action in range(ACTIONS):
            world.add(state, action, -1, size * (state == 2))
    return world


def ledge(random: Random, states: int) -> Arrays:
    """A sure 1, or 3 beyond a ledge where two actions of three cost 10. Only a policy that explores avoids it."""
    world, size, (sure, on, idle) = Arrays(states), random.uniform(0.5, 5), random.permutation(ACTIONS)
    world.add(0, sure, -1, size)
    world.add(0, on, 1)
    world.add(0, idle, -1)
    for state in range(1, states - 1):
        right, *wrong = random.permutation(ACTIONS)
        world.add(state, right, -1, 3 * size)
        for action in wrong:
            world.add(state, action, -1, -10 * size)
    return world


def star(random: Random, states: int) -> Arrays:
    """Baird's star: episodes of one step begin anywhere, and all lead to the last live state."""
    live = states - 1
    features = np.zeros((states, states))
    features[:live] = np.column_stack([2 * np.eye(live), np.ones(live)])
    features[live - 1, -2:] = 1, 2
    world = Arrays(states, features, time_limit=1)
    for state in range(live):
        for action in range(ACTIONS):
            world.add(state, action, live - 1, random.uniform(0, 0.1))
    world.start_anywhere()
    return world


def river(random: Random, states: int) -> Arrays:
    """Swimming upstream often fails, and only the source pays well. Drifting at the mouth pays a little."""
    world, (up, down, leave) = Arrays(states), random.permutation(ACTIONS)
    for state in range(states - 1):
        world.add(state, up, state + 1, 20.0 * (state == states - 2), 0.7)
        world.add(state, up, max(state - 1, 0), 0, 0.3)
        world.add(state, down, 0, random.uniform(0.03, 0.06) * (state == 0))
        world.add(state, leave, -1)
    return world


def stairs(random: Random, states: int) -> Arrays:
    """Cashing in pays the square of the height. Climbing costs a little and may slip, and resting does nothing."""
    world, size = Arrays(states), 10 ** random.uniform(-1, 1)
    for state in range(states - 1):
        climb, cash, rest = random.permutation(ACTIONS)
        world.add(state, climb, min(state + 1, states - 2), -0.2 * size, 0.85)
        world.add(state, climb, max(state - 1, 0), -0.2 * size, 0.15)
        world.add(state, cash, -1, size * (1 + state**2 / 4))
        world.add(state, rest, state, -0.1 * size)
    world.start_anywhere()
    return world


def machine(random: Random, states: int) -> Arrays:
    """Running pays less as the machine wears. A repair costs more than one step earns, and scrapping pays nothing."""
    world, (run, repair, scrap), cost = Arrays(states), random.permutation(ACTIONS), random.uniform(1.2, 1.8)
    for state in range(states - 1):
        world.add(state, run, min(state + 1, states - 2), 1 - 0.9 * state / (states - 2))
        world.add(state, repair, 0, -cost)
        world.add(state, scrap, -1)
    return world


def mesh(random: Random, states: int) -> Arrays:
    """Each action has a reward of its own, leads to two random states, and may end the episode."""
    world = Arrays(states)
    for state in range(states - 1):
        for action, reward in enumerate(random.permutation(ACTIONS) + random.normal(0, 0.2, ACTIONS)):
            for successor in random.choice(states - 1, 2, replace=False):
                world.add(state, action, successor, reward, 0.4)
            world.add(state, action, -1, reward, 0.2)
    world.start_anywhere()
    return world


def lottery(random: Random, states: int) -> Arrays:
    """In each state, one ticket wins 30 in one draw of twelve. The others pay 1 or 0.5, give or take."""
    world = Arrays(states)
    for state in range(states - 1):
        ticket, *others = random.permutation(ACTIONS)
        world.add(state, ticket, (state + 1) % (states - 1), 30, 1 / 12)
        world.add(state, ticket, -1, 0, 11 / 12)
        for action, reward in zip(others, (1, 0.5), strict=True):
            world.add(state, action, (state + 1) % (states - 1), reward + 0.1, 1 / 12)
            world.add(state, action, -1, reward, 11 / 12)
    world.start_anywhere()
    return world


def circle(random: Random, states: int) -> Arrays:
    """`alternating`, seen as points on a circle. A linear learner can give each action only one arc."""
    world, angles = alternating(random, states), np.linspace(0, 2 * np.pi, states, endpoint=False)
    world.features = np.column_stack([np.cos(angles), np.sin(angles), np.ones(states)])
    return world


class Plant(NamedTuple):
    cause: str
    name: str
    problem: Callable[[Random, int], Arrays]
    overrides: str


EVEN = "behavior.epsilon=1.0"  # so that the data are good, whatever the learner does
SGD = "agent=q_learning optimizer=sgd"
MLP = "network=mlp network.hidden=[32]"
LINEAR = "network=linear"  # over features. Hidden, it is a network without layers


def lured(random: Random, states: int) -> Arrays:
    return lock(random, states, lure=1.0)


def long_lock(random: Random, states: int) -> Arrays:
    return lock(random, 2 * states)


def featured(random: Random, states: int) -> Arrays:
    return alternating(random, states, featured=True)


def clear(random: Random, states: int) -> Arrays:
    return noisy(random, states, noise=1.2)


PLANTS = [
    Plant("exploration", "long lock, table", long_lock, "steps=4000"),
    Plant("exploration", "lure, no exploring, table", lured, "steps=8000 behavior.epsilon=0.02 behavior.decay=0"),
    Plant(
        "exploration",
        "best action shunned, network",
        shunned,
        f"steps=4000 {MLP} behavior=fixed behavior.probabilities=[0.5,0.5,0]",
    ),
    Plant("data", "few noisy steps, table", noisy, f"steps=400 {EVEN}"),
    Plant("data", "small buffer, table", noisy, f"steps=12000 replay.capacity=300 {EVEN}"),
    Plant("data", "few noisy steps, network", noisy, f"steps=400 updates=4 {MLP} {EVEN}"),
    Plant("capacity", "features on a line", featured, f"steps=4000 {LINEAR} agent=q_learning {EVEN}"),
    Plant("capacity", "one normalised unit", alternating, f"steps=4000 network=mlp network.hidden=[1] {EVEN}"),
    Plant("bias", "one successor twice, table", gamble, f"steps=6000 agent=fg replay=uniform {EVEN}"),
    Plant(
        "bias",
        "one successor twice, network",
        gamble,
        f"steps=6000 agent=fg replay=uniform replay.n_step=1 {MLP} {EVEN}",
    ),
    Plant("bias", "SARSA that explores, table", ledge, "steps=6000 agent=sarsa behavior.epsilon=0.7"),
    Plant(
        "bias", "uncut returns, network", ledge, f"steps=6000 agent=dqn replay.n_step=2 replay.cut=false {MLP} {EVEN}"
    ),
    Plant(
        "divergence",
        "overshooting, table",
        corridor,
        f"steps=4000 {SGD} optimizer.lr=3 optimizer.schedule=constant replay=none",
    ),
    Plant(
        "divergence",
        "overshooting, network",
        corridor,
        f"steps=4000 {SGD} optimizer.lr=30 recipe=false network.activation=silu {MLP}",
    ),
    Plant(
        "divergence",
        "Baird's star",
        star,
        f"steps=6000 {LINEAR} {SGD} optimizer.lr=0.05 optimizer.schedule=constant recipe=false",
    ),
    Plant("optimization", "tiny steps, table", corridor, f"steps=6000 {SGD} optimizer.lr=1e-5 {EVEN}"),
    Plant("optimization", "frozen target, table", corridor, f"steps=6000 agent=dqn agent.target_period=100000 {EVEN}"),
    Plant("optimization", "tiny steps, network", corridor, f"steps=6000 optimizer.lr=1e-7 {MLP} {EVEN}"),
    Plant("optimization", "rare updates, network", alternating, f"steps=4000 update_every=2000 {MLP} {EVEN}"),
    Plant("discount", "short sight, table", corridor, f"steps=6000 gamma=0.3 {EVEN}"),
    Plant("discount", "short sight, network", corridor, f"steps=6000 gamma=0.4 {MLP} {EVEN}"),
    Plant("none", "corridor, table", corridor, "steps=6000"),
    Plant("none", "corridor, network", corridor, f"steps=6000 {MLP} {EVEN}"),
    Plant("none", "noisy, table", clear, "steps=12000"),
    Plant("none", "noisy, network", clear, f"steps=12000 {MLP} {EVEN}"),
    Plant("none", "alternating, network", alternating, f"steps=4000 {MLP} {EVEN}"),
    Plant("none", "gamble, table", gamble, f"steps=6000 agent=fg {EVEN}"),
    Plant("none", "ledge, DQN", ledge, "steps=6000 agent=dqn"),
]


NO_HIDDEN = "network=mlp network.hidden=[]"
NET = "network=mlp network.hidden=[16] batch_size=32"
STEADY = "optimizer.schedule=constant recipe=false"
OTHER_FAILURES = [
    Plant("exploration", "river, little exploring, table", river, "steps=5000 behavior.epsilon=0.05 behavior.decay=0"),
    Plant("exploration", "cold softmax, table", shunned, "steps=1000 behavior=softmax behavior.temperature=0.001"),
    Plant("exploration", "long lock, network", long_lock, f"steps=2000 {NET}"),
    Plant("data", "rare wins, table", lottery, f"steps=250 {EVEN}"),
    Plant("data", "small buffer, table", noisy, f"steps=8000 replay.capacity=500 {EVEN}"),
    Plant("data", "few noisy steps, network", noisy, f"steps=600 updates=2 {NET} {EVEN}"),
    Plant("capacity", "features on a circle", circle, f"steps=3000 {LINEAR} agent=dqn {EVEN}"),
    Plant("capacity", "state and action never meet", mesh, f"steps=3000 {NO_HIDDEN} network.action_input=true {EVEN}"),
    Plant("capacity", "one normalised unit", stairs, f"steps=3000 agent=dqn network=mlp network.hidden=[1] {EVEN}"),
    Plant(
        "bias", "one successor twice, table", gamble, f"steps=4000 agent=residual agent.eta=0.9 replay=uniform {EVEN}"
    ),
    Plant("bias", "soft maximum, table", ledge, "steps=3000 agent=dqn agent.bootstrap=softmax agent.temperature=1000"),
    Plant("bias", "SARSA that explores, network", ledge, f"steps=3000 agent=sarsa behavior.epsilon=0.8 {NET}"),
    Plant("divergence", "overshooting, table", mesh, f"steps=3000 {SGD} optimizer.lr=2.5 replay=none {STEADY}"),
    Plant("divergence", "overshooting, network", stairs, f"steps=3000 {SGD} optimizer.lr=5 {STEADY} {NET}"),
    Plant("divergence", "Baird's star", star, f"steps=5000 {LINEAR} {SGD} optimizer.lr=0.1 {STEADY}"),
    Plant(
        "optimization", "huge steps of Adam, table", stairs, f"steps=4000 agent=dqn optimizer.lr=100 {STEADY} {EVEN}"
    ),
    Plant("optimization", "late start, network", stairs, f"steps=3000 warmup=2990 {NET} {EVEN}"),
    Plant("optimization", "tiny steps, network", mesh, f"steps=3000 optimizer.lr=1e-6 {NET} {EVEN}"),
    Plant("discount", "no repairs, table", machine, f"steps=3000 gamma=0.3 {EVEN}"),
    Plant("discount", "early cash, table", stairs, f"steps=4000 agent=dqn gamma=0.5 {EVEN}"),
    Plant("discount", "early cash, network", stairs, f"steps=3000 gamma=0.4 {NET} {EVEN}"),
]
OTHER_HEALTHY = [
    Plant("none", "stairs, table", stairs, "steps=5000"),
    Plant("none", "stairs, network", stairs, f"steps=6000 {NET} {EVEN}"),
    Plant("none", "mesh, table", mesh, "steps=5000"),
    Plant("none", "mesh, network", mesh, f"steps=6000 {NET} {EVEN}"),
    Plant("none", "lottery, table", lottery, f"steps=10000 {EVEN}"),
    Plant("none", "short sight suffices, table", shunned, f"steps=1000 gamma=0.5 {EVEN}"),
    Plant("none", "ledge, network", ledge, f"steps=3000 {NET}"),
]


class PlantSet(NamedTuple):
    plants: list[Plant]
    states: int
    first_seed: int


OTHERS = OTHER_FAILURES + OTHER_HEALTHY
SWAPS = {stairs: corridor, mesh: alternating, river: lured, lottery: noisy, circle: featured}
SWAPPED = [
    plant._replace(problem=SWAPS.get(plant.problem, plant.problem), name=f"{plant.name}, swapped") for plant in OTHERS
]
SETS = {
    1: PlantSet(PLANTS, states=8, first_seed=0),
    2: PlantSet(2 * OTHERS + OTHER_HEALTHY, states=10, first_seed=100),
    3: PlantSet(OTHERS + SWAPPED + 2 * OTHER_HEALTHY, states=10, first_seed=1000),
}
