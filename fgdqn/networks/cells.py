"""The built-in recurrent cell."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from fgdqn.kernels.rotation import cos_and_sin

LONGEST = 1000  # steps for which a unit remembers at first
PERIODS = 6  # of 2, 4, 8 and so on
TURNING_RATE = 0.1  # an error in an angle adds up over the steps, so angles learn more slowly than the rest


class RotatingCell(nn.RNNCellBase):
    """A gated unit whose state h is complex, and turns by an angle that depends on the input x:

        h' = (1 - gate(x)) * exp(i * angle(x)) * h + gate(x) * candidate(x)

    Half of the units begin without turning, and keep means over 1 to LONGEST steps. Each of the others begins by
    counting one entry of the observation, on a dial with a period of its own. Gradients seldom find such counters.
    """

    features: int  # two for each unit
    observation_size: int  # the inputs that come before the last action

    @nn.compact
    def __call__(self, carry: Array, x: Array) -> tuple[Array, Array]:
        units = self.features // 2
        gate_bias, dials = _first_weights(x.shape[-1], self.observation_size, units)
        gate = nn.sigmoid(gate_bias + nn.Dense(units, kernel_init=nn.initializers.zeros, name="gate")(x))
        angle = x @ dials + TURNING_RATE * nn.Dense(units, kernel_init=nn.initializers.zeros, name="angle")(x)
        real, imaginary = carry[..., :units], carry[..., units:]
        cos, sin = cos_and_sin(angle)
        turned = jnp.concatenate([cos * real - sin * imaginary, sin * real + cos * imaginary], -1)
        candidate = jnp.tanh(nn.Dense(2 * units, name="candidate")(x))
        carry = turned + jnp.concatenate([gate, gate], -1) * (candidate - turned)
        return carry, carry

    @nn.nowrap
    def initialize_carry(self, rng: Array, input_shape: tuple[int, ...]) -> Array:
        """A dial needs a pointer to turn."""
        units = self.features // 2
        pointers = np.concatenate([np.arange(units) < units // 2, np.zeros(units)], dtype=np.float32)
        return jnp.broadcast_to(pointers, (*input_shape[:-1], 2 * units))

    @property
    def num_feature_axes(self) -> int:
        return 1


def _first_weights(inputs: int, counted: int, units: int) -> tuple[np.ndarray, np.ndarray]:
    """The gates' biases, and the angle by which each input turns each unit."""
    dial, dials = np.arange(units // 2), np.zeros((inputs, units), np.float32)
    dials[dial % counted, dial] = np.pi / 2 ** (dial // counted % PERIODS)
    spans = np.append(np.full(len(dial), LONGEST), np.geomspace(1, LONGEST, units - len(dial)))
    return -np.log(spans, dtype=np.float32), dials
