"""Principal components whose weights are Gaussian processes: the mean prediction."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from cobaya_emu.emulation.kernels import (
    Array,
    add_rows,
    dot,
    exp,
    inline,
    kernel,
    matrix,
    matrix32,
    pack,
    vector,
)

_CENTRE, _SCALE, _POINTS, _PRECISION, _GROUP, _ALPHA, _TREND, _BASIS, _MEAN, _NORMS = range(10)


@dataclass(frozen=True, eq=False)
class Process:
    """A fitted map from inputs x to outputs y. With u = (x − centre) / scale,

        w_c = Σ_n alpha[c, n] exp(−Σ_d precision[group[c], d] (u_d − points[d, n])²) + trend[c] · m(u)
        y   = mean + w @ basis

    m(u) is (1, u_0, u_1, …, u_0 u_0, u_1 u_0, u_1 u_1, …), cut to the length of ``trend[c]``: the
    polynomial part of a covariance sums to these coefficients. Components of one group share their
    length scales, and with them the cost of the exponentials; they must be adjacent.
    """

    centre: Array  # [input]
    scale: Array  # [input]
    points: Array  # [input, training point]
    precision: Array  # [group, input]
    group: Array  # [component]
    alpha: Array  # [component, training point]
    trend: Array  # [component, monomial]
    basis: Array  # [component, output], used in single precision
    mean: Array  # [output]

    def __post_init__(self) -> None:
        (inputs, count), (components, outputs) = self.points.shape, self.basis.shape
        consistent = (
            self.centre.shape == self.scale.shape == self.precision.shape[1:] == (inputs,)
            and self.group.shape == self.trend.shape[:1] == (components,)
            and self.alpha.shape == (components, count)
            and self.trend.shape[1:] in {(0,), (1,), (1 + inputs,), ((inputs + 1) * (inputs + 2) // 2,)}
            and self.mean.shape == (outputs,)
            and set(self.group.tolist()) <= set(range(len(self.precision)))
        )
        if not consistent:
            raise ValueError("the arrays of a Gaussian process do not fit together")

    @cached_property
    def packed(self) -> Array:
        """This process, as ``predict`` takes it."""
        parts = [getattr(self, field.name) for field in fields(self)]
        for index in (_POINTS, _ALPHA):  # weightless points, so that loops over them end on a whole vector
            parts[index] = np.pad(parts[index], ((0, 0), (0, -self.points.shape[1] % 16)))
        if self.trend.shape[1] > 1 + self.centre.size:  # and likewise monomials
            parts[_TREND] = np.pad(self.trend, ((0, 0), (0, -self.trend.shape[1] % 32)))
        parts.append(self.precision @ parts[_POINTS] ** 2)
        return pack([np.asarray(part, np.float32 if i == _BASIS else float) for i, part in enumerate(parts)])

    def __call__(self, x: ArrayLike) -> Array:
        """Outputs [point, output] at inputs [point, input]."""
        inputs = np.array(x, float, order="C").reshape(-1, self.centre.size)
        outputs = np.empty((len(inputs), self.mean.size))
        for row, out in zip(inputs, outputs, strict=True):
            predict(self.packed, row, out)
        return outputs


@inline
def output_size(process: Array) -> int:
    """How many outputs a packed ``Process`` has."""
    return vector(process, _MEAN).size


@kernel
def predict(process: Array, x: Array, out: Array) -> None:
    """Write the first ``out.size`` outputs of a packed ``Process`` at inputs ``x``."""
    mean = vector(process, _MEAN)
    for i in range(out.size):
        out[i] = mean[i]
    add_rows(component_weights(process, x), matrix32(process, _BASIS), out)


@kernel
def component_weights(process: Array, x: Array) -> Array:
    """The weights w_c of a packed ``Process`` at inputs ``x``."""
    centre, scale, group = vector(process, _CENTRE), vector(process, _SCALE), vector(process, _GROUP)
    points, precision = matrix(process, _POINTS), matrix(process, _PRECISION)
    alpha, trend, norms = matrix(process, _ALPHA), matrix(process, _TREND), matrix(process, _NORMS)
    inputs, count = points.shape
    terms = max(trend.shape[1], 1 + inputs)
    work = np.empty(count + terms + inputs + group.size)  # one allocation, the long parts first and aligned
    covariance, monomials, rest = work[:count], work[count : count + terms], work[count + terms :]
    slopes, weights = rest[:inputs], rest[inputs:]
    monomials[:] = 0.0
    monomials[0] = 1.0
    u = monomials[1 : 1 + inputs]
    for d in range(inputs):
        u[d] = (x[d] - centre[d]) / scale[d]
    if monomials.size > 1 + inputs:
        for d in range(inputs):
            products = monomials[1 + inputs + d * (d + 1) // 2 :]
            for e in range(d + 1):
                products[e] = u[d] * u[e]

    for c in range(group.size):
        if count and (c == 0 or group[c] != group[c - 1]):
            g = int(group[c])  # the squared distances, multiplied out
            for d in range(inputs):
                slopes[d] = 2 * precision[g, d] * u[d]
            own = dot(slopes, u) / 2
            for n in range(count):
                covariance[n] = -own - norms[g, n]
            add_rows(slopes, points, covariance)
            for n in range(count):
                covariance[n] = exp(covariance[n])
        weights[c] = dot(alpha[c], covariance) + dot(trend[c], monomials)
    return weights
