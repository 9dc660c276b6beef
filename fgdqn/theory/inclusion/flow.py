"""Follow the field from many starts at once.

Each wall is blurred into a thin layer in which the neighbouring fields mix by a softmax of the cones' scores. That
turns sliding, also where walls meet, into a smooth but stiff motion, which a Rosenbrock method follows in long steps.
"""

import numpy as np

from fgdqn.theory.inclusion.field import Field

DIVERGED, UNSETTLED, AT_REST = -1, -2, -3  # the fates other than reaching a target
BLUR, SHARPEST = 1e-3, 1e-6  # the layer's width and the error of a step, relative to theta: at first, and at rest
NEAR = 1e-2  # a path this close to a target, relative to its size, has arrived
FAR = 1e4  # a path this many times larger than its start and every cone's rest point has diverged
STEPS = 2000
DAMPING = 1 - 0.5**0.5  # makes the two-stage method L-stable


def follow(field: Field, starts: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Integrate until each path reaches one of `targets`, comes to rest elsewhere, diverges or runs out of steps.

    Returns each path's fate, which is a target's index or one of the constants above, and its last position.
    """
    theta, fate = starts.astype(float), np.full(len(starts), UNSETTLED)
    step, blur = np.full(len(starts), 1e-2 / field.rate), np.full(len(starts), BLUR)
    roots = np.linalg.solve(field.matrices[field.regular], field.offsets[field.regular, :, None])
    far = FAR * (field.size(theta) + np.abs(roots).max(initial=field.length))
    reach = NEAR * field.size(targets)

    for _ in range(STEPS):
        moving = np.flatnonzero(fate == UNSETTLED)
        if not len(moving):
            break
        here, size = theta[moving], field.size(theta[moving])
        move, error = _rosenbrock(field, here, step[moving, None], (blur[moving] * size)[:, None])
        excess = error / (blur[moving] * size)
        theta[moving] = here = np.where((excess <= 1)[:, None], here + move, here)
        step[moving] *= (0.8 / np.sqrt(excess + 1e-9)).clip(0.2, 3)

        resting = moving[step[moving] * field.rate > 1e12]  # only at rest can steps grow without bound
        fate[resting[blur[resting] <= SHARPEST]] = AT_REST
        blur[resting], step[resting] = np.maximum(blur[resting] / 10, SHARPEST), 1e-2 / field.rate
        fate[moving[size > far[moving]]] = DIVERGED
        if len(targets):
            distance = np.linalg.norm(here[:, None] - targets, axis=2) / reach
            arrived = distance.min(1) < 1
            fate[moving[arrived]] = distance[arrived].argmin(1)
    return fate, theta


def _rosenbrock(field: Field, theta: np.ndarray, step: np.ndarray, width: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A second-order step (ROS2), and its distance from the first-order one."""
    cones, size = field.offsets.shape
    weights, matrix, velocity = _blurred(field, theta, width)
    # The Jacobian is -A plus the covariance, under the weights, of the cones' fields with their scores.
    pulls = field.offsets.T - (theta @ field.matrices.transpose(2, 1, 0).reshape(size, -1)).reshape(-1, size, cones)
    spread = ((pulls - velocity[..., None]) * weights[:, None]).reshape(-1, cones) @ field.cones.scores
    jacobian = spread.reshape(-1, size, size) / width[..., None] - matrix
    solver = np.linalg.inv(np.eye(size) - DAMPING * step[..., None] * jacobian)
    first = np.matvec(solver, velocity)
    second = np.matvec(solver, _blurred(field, theta + step * first, width)[2] - 2 * first)
    return step * (1.5 * first + 0.5 * second), np.linalg.norm(0.5 * step * (first + second), axis=1)


def _blurred(field: Field, theta: np.ndarray, width: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The weight of each cone, the mixed A and the mixed field."""
    cones, size = field.offsets.shape
    scores = theta / width @ field.cones.scores.T
    weights = np.exp((scores - scores.max(1, keepdims=True)).clip(-100))  # clipped: subnormal numbers are slow
    weights /= weights.sum(1, keepdims=True)
    matrix = (weights @ field.matrices.reshape(cones, -1)).reshape(-1, size, size)
    return weights, matrix, weights @ field.offsets - np.matvec(matrix, theta)
