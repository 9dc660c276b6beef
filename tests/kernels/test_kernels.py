"""The kernels against Flax's own layers, under each of JAX's transformations."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from compiling import quickly

from fgdqn.core.schema import NetworkConfig
from fgdqn.kernels import convolution, dense, processor, rotation
from fgdqn.networks import fast
from fgdqn.networks.q_function import QFunction
from fgdqn.problems.problem import Problem

pytestmark = pytest.mark.optimized

MLP = {"name": "mlp", "hidden": [6], "layer_norm": True}
ASSORTED = {"name": "own", "_target_": "own_networks.Assorted"}
FUSED = 10_000  # evaluations


def make(keys, shape, batch, evaluations):
    q = QFunction.of(NetworkConfig.model_validate(keys), Problem("any", 3, shape), evaluations)
    assert q.kernels.fused == (evaluations == FUSED)
    rng = np.random.default_rng(0)
    return q, rng.normal(0, 0.5, (2, q.size)).astype(np.float32), rng.normal(size=(batch, *shape)).astype(np.float32)


def loss(q, theta, x):
    return jnp.sin(q.heads(theta, x)["q"]).sum()


def assert_agree(compute, q):
    with_kernels, plain = jax.jit(compute)(q), quickly(compute)(q.plain())
    for found, expected in zip(jax.tree.leaves(with_kernels), jax.tree.leaves(plain), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize(("batch", "evaluations"), [(8, FUSED), (2, FUSED), (8, 1)])  # each layout, and a small loop
def test_vmap_and_both_modes_of_differentiation(batch, evaluations):
    q, thetas, x = make(MLP, (2,), batch, evaluations)

    def compute(q):
        def f(theta):
            return loss(q, theta, x)

        return (
            jax.vmap(jax.value_and_grad(f))(thetas),
            jax.grad(lambda thetas: jax.vmap(f)(thetas).sum())(thetas),
            jax.jacfwd(f)(thetas[0]),
            jax.jvp(jax.grad(f), [thetas[0]], [thetas[1]]),
            jax.grad(lambda x: loss(q, thetas[0], x))(x),
        )

    assert_agree(compute, q)


@pytest.fixture(params=["small images", "large images"])
def image_size(request, monkeypatch):
    """Limits so low that tiny images count as large, and a batch of three needs two blocks."""
    if request.param == "large images":
        monkeypatch.setattr(fast, "SMALL_IMAGE", 0)
        monkeypatch.setattr(convolution, "BLOCK_ENTRIES", 600)


@pytest.mark.usefixtures("image_size")
def test_a_users_layers_with_all_kinds_of_options():
    q, thetas, x = make(ASSORTED, (7, 5, 2), 3, FUSED)
    assert_agree(lambda q: jax.value_and_grad(loss, 1)(q, thetas[0], x), q)


@pytest.mark.usefixtures("image_size")
def test_convolutions_under_vmap_and_in_both_modes_of_differentiation():
    layers = {"name": "conv", "channels": [3, 2], "windows": [4, 2], "strides": [2, 1], "activation": "tanh"}
    q, thetas, x = make(layers, (9, 6, 2), 3, FUSED)

    def compute(q):
        gradients = jax.vmap(lambda theta: jax.grad(loss, (1, 2))(q, theta, x))(thetas)
        return gradients, jax.jvp(lambda theta: q(theta, x[:1]), [thetas[0]], [thetas[1]])

    assert_agree(compute, q)


@pytest.mark.parametrize("batch", [144, 150])  # an odd count of whole vectors, and a part of one
def test_gradients_that_sum_over_a_long_batch(batch):
    q, thetas, x = make({"name": "mlp", "hidden": [6]}, (2,), batch, FUSED)
    assert_agree(lambda q: jax.grad(loss, 1)(q, thetas[0], x), q)


@pytest.mark.parametrize("limits", [processor.AVX2, processor.OTHERS])
def test_products_with_more_factors_than_some_processors_hold(limits, monkeypatch):
    monkeypatch.setattr(dense, "LIMITS", limits)
    q, thetas, x = make({"name": "mlp", "hidden": [26]}, (13,), 128, FUSED)
    assert_agree(lambda q: jax.value_and_grad(loss, 1)(q, thetas[0], x), q)


def test_the_polynomial_cosine_and_sine_with_their_slopes():
    angle = np.linspace(-10, 10, 2001, dtype=np.float32)
    cos, sin = np.cos(angle, dtype=float), np.sin(angle, dtype=float)
    found = quickly(lambda x: jax.jvp(rotation.cos_and_sin, [x], [jnp.ones_like(x)]))(angle)
    np.testing.assert_allclose(found, [[cos, sin], [-sin, cos]], atol=1e-6)
    assert np.abs(quickly(rotation.cos_and_sin)(np.geomspace(1e6, 1e30, 100, dtype=np.float32))).max() < 1.001


def test_relu_keeps_a_nan():
    np.testing.assert_array_equal(dense.relu(jnp.array([-1, 2, jnp.nan])), [0, 2, np.nan])


def test_a_large_layer_on_one_input_and_on_a_few():
    q, thetas, x = make({"name": "mlp", "hidden": [480, 450]}, (2,), 4, FUSED)
    assert dense.LARGE < 480 * 450
    assert_agree(lambda q: (q(thetas[0], x[:1]), jax.grad(loss, 1)(q, thetas[0] / 10, x)), q)


def test_the_plain_function_holds_nothing_of_the_kernels():
    q, thetas, x = make(MLP | {"name": "conv", "channels": [2]}, (7, 5, 2), 3, FUSED)
    with_kernels, plain = (str(jax.make_jaxpr(jax.grad(loss, 1))(each, thetas[0], x)) for each in (q, q.plain()))
    assert ["barrier" in with_kernels, "conv_general" in with_kernels] == [True, False]
    assert ["barrier" in plain, "conv_general" in plain] == [False, True]
