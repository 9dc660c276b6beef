"""f(Q), which tends to the gain and stands in for it under the average criterion: e = r - f(Q) + max Q(y, .) - Q(x, u).

Any f with f(Q + c) = f(Q) + c serves (Abounadi, Bertsekas and Borkar 2001).
"""

import jax.numpy as jnp
from jax import Array

from fgdqn.core.greedy import is_allowed
from fgdqn.networks.q_function import QFunction


def estimate(q: QFunction, prepared: Array, reference: Array) -> Array:
    """The mean of Q over all allowed pairs where a table is at hand, and else over those of one observation."""
    values = q.read_table(prepared) if q.tabulated else q.read(prepared, reference[None])
    return jnp.mean(values, where=is_allowed(values))
