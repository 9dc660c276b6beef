"""Cones as intersections of open half-spaces: `walls @ theta > 0`, with a unit normal in each row."""

import numpy as np

THIN = 1e-9  # a cone narrower than this many radians is empty


def walls_of(features: np.ndarray, policy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The walls within which `policy` is greedy, and the state * actions + action that wins beyond each.

    Of two actions with equal features the first is greedy, so choosing the second gives a zero row: an empty cone.
    """
    states, actions, size = features.shape
    lead = (features[np.arange(states), policy][:, None] - features).reshape(-1, size)
    length = np.linalg.norm(lead, axis=1)
    rivals = np.flatnonzero((length > 0) | (np.arange(actions) < policy[:, None]).ravel())
    return lead[rivals] / np.where(length > 0, length, 1)[rivals, None], rivals


def interior(walls: np.ndarray) -> np.ndarray | None:
    """The unit vector that is farthest from every wall, or None if the cone is empty."""
    count, size = walls.shape
    if count == 0:
        return np.eye(size)[0]
    if size == 1:
        centre = walls[0]
    elif size == 2:  # opposite the widest gap between the normals
        angles = np.sort(np.arctan2(walls[:, 1], walls[:, 0]))
        gaps = np.diff(angles, append=angles[0] + 2 * np.pi)
        away = (angles + gaps / 2)[gaps.argmax()]
        centre = -np.array([np.cos(away), np.sin(away)])
    else:  # towards the point of the normals' convex hull that is nearest the origin (Gordan's theorem)
        from scipy.optimize import nnls

        weights, _ = nnls(np.vstack([walls.T, np.ones(count)]), np.eye(size + 1)[-1], maxiter=30 * (count + size))
        nearest = weights @ walls
        centre = nearest / max(np.linalg.norm(nearest), THIN)
    return centre if (walls @ centre).min() > THIN else None
