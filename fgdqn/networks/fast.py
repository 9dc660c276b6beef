"""Swaps Flax's layers for the kernels while a module runs on a CPU. Results change only by rounding.

Modules put the batch first, but the kernels want the longer side last in memory, where it fills the CPU's vectors.
So each swapped layer transposes on the way in and on the way out, and between two such layers the transposes are
left out. A layer with options that no kernel serves runs as Flax wrote it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax

from fgdqn.kernels import convolution, dense
from fgdqn.kernels.layer_norm import standardize
from fgdqn.networks.layers import Activation
from fgdqn.system.runtime import SMALL_LOOP_BYTES

FUSED_ACTIVATIONS = SMALL_LOOP_BYTES // 8  # each is written and read, so a loop with this many is never a small one
SMALL_IMAGE = 4096  # numbers. Up to this size, images are convolved with the batch last
SERVED = {  # the options that a kernel serves, beside the initializers. All others must have their defaults
    nn.Dense: {"features", "use_bias"},
    nn.Conv: {"features", "use_bias", "kernel_size", "strides", "padding"},
    nn.LayerNorm: {"epsilon", "use_bias", "use_scale", "use_fast_variance"},
    Activation: {"function"},
}


@dataclass(frozen=True)
class Kernels:
    """How the kernels treat one network."""

    fused: bool  # write products out and store each layer's result, which pays unless the whole loop is one kernel
    widest: int  # the units of the widest layer
    convolves: bool
    large_images: bool

    @classmethod
    def of(cls, params: Any, inputs: int, batch: int) -> Self:
        """For a network with these parameters, whose update evaluates `batch` observations of `inputs` numbers."""
        shapes = [leaf.shape for leaf in jax.tree.leaves(params) if leaf.ndim > 1]
        widths = [shape[-1] for shape in shapes]
        convolves = any(len(shape) == 4 for shape in shapes)
        return cls(
            fused=batch * (inputs + sum(widths)) >= FUSED_ACTIVATIONS,
            widest=max(widths, default=0),
            convolves=convolves,
            large_images=convolves and inputs > SMALL_IMAGE,
        )

    def apply(self, module: nn.Module, variables: Any, inputs: Array | None) -> Any:
        with nn.intercept_methods(_Pass(self).intercept):
            return module.apply(variables, inputs)


class _Pass:
    """One pass through a module. The kernels work on matrices, whose features lie on the axis that `_axis` gives."""

    def __init__(self, kernels: Kernels) -> None:
        self.kernels, self.fused = kernels, kernels.fused
        self.results: list[tuple[Array, Array]] = []  # what each layer returned, and the same as a matrix
        self.in_cell = False

    def intercept(self, call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        layer = context.module
        if isinstance(layer, nn.RNNCellBase) and context.method_name == "__call__":
            return self._cell(call, *args, **kwargs)
        is_plain_call = context.method_name == "__call__" and len(args) == 1 and not kwargs
        if is_plain_call and not self.in_cell and _is_served(layer, args[0]):
            match layer:
                case nn.Dense():
                    return self._dense(layer, *args)
                case nn.Conv():
                    return self._conv(layer, *args)
                case nn.LayerNorm():
                    return self._layer_norm(layer, *args)
                case Activation():
                    return self._activation(layer, call, *args)
        return call(*args, **kwargs)

    def _cell(self, call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Its layers stay Flax's. It works much on each number, which is slow if some lie with the batch last."""
        outer, self.in_cell = self.in_cell, True
        results = call(*args, **kwargs)
        self.in_cell = outer
        return jax.tree.map(dense.laid_out, results) if self.fused else results

    def _dense(self, layer: nn.Dense, x: Array) -> Array:
        matrix = self._matrix(x, lay_out=self.fused)
        y = dense.affine_if(self.fused, _param(layer, "kernel"), _bias(layer), matrix, self._axis(x.shape))
        return self._result(y, (*x.shape[:-1], layer.features), store=self.fused)

    def _conv(self, layer: nn.Conv, x: Array) -> Array:
        kernel, bias, strides = _param(layer, "kernel"), _bias(layer), _pair(layer.strides or 1)
        padding: Any = layer.padding
        if isinstance(padding, str):
            padding = lax.padtype_to_pads(x.shape[1:3], kernel.shape[:2], strides, padding)
        zeros = [(0, 0), *(_pair(side) for side in _pair(padding)), (0, 0)]
        if self._axis(x.shape) == 0:
            images = self._matrix(x, lay_out=False).reshape(x.shape[3], *x.shape[1:3], len(x))
            y = convolution.batch_last(kernel, bias, jnp.pad(images, zeros), strides, self.fused)
            matrix = y.reshape(layer.features, -1)
        else:
            y = convolution.batch_first(kernel, bias, jnp.pad(x, zeros), strides)
            matrix = y.reshape(-1, layer.features)
        return self._result(matrix, (len(x), *y.shape[1:3], layer.features), store=self.fused)

    def _layer_norm(self, layer: nn.LayerNorm, x: Array) -> Array:
        axis = self._axis(x.shape)
        y = standardize(self._matrix(x, lay_out=False), layer.epsilon, axis, self.fused)
        if layer.use_scale:
            y *= dense.repeated(_param(layer, "scale"), y.shape, axis)
        if layer.use_bias:
            y += dense.repeated(_param(layer, "bias"), y.shape, axis)
        return self._result(y, x.shape, store=False)

    def _activation(self, layer: Activation, call: Callable[[Array], Array], x: Array) -> Array:
        matrix = self._matrix(x, lay_out=False)
        y = dense.relu(matrix) if self.fused and layer.function == "relu" else dense.stored_if(self.fused, call(matrix))
        return self._result(y, x.shape, store=False)

    def _axis(self, shape: tuple[int, ...]) -> int:
        if self.kernels.large_images:
            return 1
        batch = shape[0]
        after_convolution = self.kernels.convolves and batch > 1  # which leaves the batch last in memory
        return 0 if len(shape) > 2 or after_convolution or batch >= self.kernels.widest else 1

    def _matrix(self, x: Array, lay_out: bool) -> Array:
        for result, matrix in self.results:
            if result is x:
                return matrix
        matrix = x.swapaxes(0, -1).reshape(x.shape[-1], -1) if self._axis(x.shape) == 0 else x.reshape(-1, x.shape[-1])
        return dense.laid_out(matrix) if lay_out else matrix

    def _result(self, matrix: Array, shape: tuple[int, ...], store: bool) -> Array:
        """The matrix in the `shape` that the module expects. Only code other than a swapped layer reads that."""
        result = dense.stored_if(store, matrix)
        if self._axis(shape) == 0:
            result = result.reshape(shape[-1], *shape[1:-1], shape[0]).swapaxes(0, -1)
        else:
            result = result.reshape(shape)
        self.results.append((result, matrix))
        return result


def _param(layer: nn.Module, name: str) -> Array:
    return layer.get_variable("params", name)


def _bias(layer: nn.Dense | nn.Conv) -> Array:
    return _param(layer, "bias") if layer.use_bias else jnp.zeros(layer.features)


def _pair(value: Any) -> Any:
    return (value, value) if isinstance(value, int) else value


def _is_served(layer: nn.Module, x: Any) -> bool:
    kind = type(layer)
    if kind not in SERVED or not isinstance(x, Array) or x.dtype != jnp.float32 or x.ndim < 2:
        return False
    options = kind.__dataclass_fields__.keys() - SERVED[kind] - {"name", "parent"}
    if any(getattr(layer, option) != getattr(kind, option) for option in options if not option.endswith("_init")):
        return False
    if isinstance(layer, nn.Conv):
        two_sides = x.ndim == _param(layer, "kernel").ndim == 4
        return two_sides and (layer.padding in ("SAME", "VALID") or not isinstance(layer.padding, str))
    return True
