"""The paper's equations as a plain float64 learner. It shares no code with fgdqn, and reads no config."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

ACTIVATIONS = {
    "relu": lambda z: np.maximum(z, 0),
    "tanh": np.tanh,
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
    "softplus": lambda z: np.log1p(np.exp(z)),
    "silu": lambda z: z / (1 + np.exp(-z)),
    "gelu": lambda z: z / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (z + 0.044715 * z**3))),
}


class Step(NamedTuple):
    x: Any
    u: int
    r: float
    y: Any
    ended: bool
    second: Any = None  # another Step from the same x and u


# A Q function maps parameters as (..., d) and one observation to values as (..., actions).


def table(actions):
    return lambda theta, x: theta.reshape(*theta.shape[:-1], actions, -1)[..., x]


def linear(features):
    return lambda theta, x: theta @ features[x].T


def mlp(encode, widths, activation="tanh", scale=1.0):
    """theta holds each layer's bias, then its kernel as (in, out)."""

    def q(theta, x):
        z = encode(x)
        for depth, width in enumerate(widths):
            z = ACTIVATIONS[activation](z) if depth else z
            bias, kernel, theta = np.split(theta, [width, width * (1 + z.shape[-1])], axis=-1)
            z = bias + np.einsum("...i,...io->...o", z, kernel.reshape(*bias.shape[:-1], -1, width))
        assert theta.shape[-1] == 0
        return scale * z

    return q


def differences(function, theta, h=1e-6):
    """Central differences, as (d, ...), of a function that takes many parameter vectors at once."""
    nudges = h * np.eye(len(theta))
    return (function(theta + nudges) - function(theta - nudges)) / (2 * h)


def softmax(z):
    weights = np.exp(z - z.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def greedy(q):
    best = q == q.max(-1, keepdims=True)
    return best / best.sum(-1, keepdims=True)


def epsilon_greedy(q, epsilon):
    return epsilon / q.shape[-1] + (1 - epsilon) * greedy(q)


@dataclass
class Descent:
    """`rate` gives the step size at step n."""

    rate: Any
    name: str = "sgd"
    radius: float = np.inf
    count: int = 0
    first: Any = 0.0
    second: Any = 0.0

    def step(self, theta, gradient, n):
        self.count += 1
        if self.name == "adam":
            self.first = 0.9 * self.first + 0.1 * gradient
            self.second = 0.999 * self.second + 0.001 * gradient**2
            gradient = self.first / (1 - 0.9**self.count) / (np.sqrt(self.second / (1 - 0.999**self.count)) + 1e-8)
        if self.name == "rmsprop":
            self.second = 0.99 * self.second + 0.01 * gradient**2
            gradient = gradient / (np.sqrt(self.second) + 1e-8)
        theta = theta - self.rate(n) * gradient
        length = np.linalg.norm(theta)
        return theta * self.radius / length if length > self.radius else theta


@dataclass
class Learner:
    q: Any
    theta: np.ndarray
    gamma: float
    descent: Descent
    eta: float = 0.0  # 0 is the semi-gradient (12), 1 the full gradient (18)
    mean: str = "plain"  # or conditional (19), pooled (28), second (section 4.2), learned
    period: int = 1  # updates between two copies into the target network
    double: bool = False  # (14)
    temperature: float = 0.0  # of a softmax in place of the max
    epsilon: float = 0.0  # of the next action, in expected SARSA
    successive: bool = False  # Algorithm 1
    h: Any = None  # the learned mean: a Q function, its parameters and its Descent
    f: Any = None  # of theta, under the average criterion: it is taken from each reward
    updates: int = 0
    target: Any = None

    def value(self, theta, y):
        """Of a successor. Which action is greedy counts as given."""
        q = self.q(theta, y)
        if self.temperature:
            return (softmax(q / self.temperature) * q).sum(-1)
        chooser = self.theta if self.double or self.epsilon else self.target
        return q @ epsilon_greedy(self.q(chooser, y), self.epsilon)

    def error(self, step):
        onward = 0.0 if step.ended else self.gamma * self.value(self.target, step.y)
        return step.r - (self.f(self.theta) if self.f else 0) + onward - self.q(self.theta, step.x)[step.u]

    def mean_errors(self, batch, buffer):
        if self.mean == "conditional":
            return [np.mean([self.error(s) for s in buffer if (s.x, s.u) == (step.x, step.u)]) for step in batch]
        if self.mean == "pooled":
            return [np.mean([self.error(step) for step in batch])] * len(batch)
        return [self.error(step.second if self.mean == "second" else step) for step in batch]

    def learn(self, batch, buffer, n, importance=None):
        """Returns each transition's averaged TD error."""
        importance = np.ones(len(batch)) if importance is None else importance
        if not self.successive:
            return self._update(batch, buffer, n, importance)
        return [self._update([step], buffer, n, [w])[0] for step, w in zip(batch, importance, strict=True)]

    def _update(self, batch, buffer, n, importance):
        if self.updates % self.period == 0:
            self.target = self.theta
        errors, gradient, regression = self.mean_errors(batch, buffer), 0.0, 0.0
        for step, error, weight in zip(batch, errors, np.divide(importance, len(batch)), strict=True):
            gradient -= weight * error * differences(lambda t, s=step: self.q(t, s.x)[:, s.u], self.theta)
            if self.mean == "learned":
                h, w, _ = self.h
                slope = differences(lambda t, s=step, h=h: h(t, s.x)[:, s.u], w)
                regression += weight * (h(w, step.x)[step.u] - error) * slope
                error = h(w, step.x)[step.u]
            if self.eta and not step.ended:
                onward = differences(lambda t, s=step: self.value(t, s.y), self.theta)
                gradient += weight * self.eta * error * self.gamma * onward
            if self.eta and self.f:
                gradient -= weight * self.eta * error * differences(self.f, self.theta)
        self.loss = np.mean([self.error(step) ** 2 for step in batch])
        if self.mean == "learned":
            h, w, descent = self.h
            self.h = h, descent.step(w, regression, n), descent
        self.theta, self.updates = self.descent.step(self.theta, gradient, n), self.updates + 1
        return errors


def pair_residuals(q, theta, buffer, gamma):
    """The mean TD error of each pair in the buffer, as (..., pairs), and how often each pair is there."""
    errors = {}
    for step in buffer:
        onward = 0.0 if step.ended else gamma * q(theta, step.y).max(-1)
        errors.setdefault((step.x, step.u), []).append(step.r + onward - q(theta, step.x)[..., step.u])
    return np.stack([np.mean(each, 0) for each in errors.values()], -1), np.array([*map(len, errors.values())])
