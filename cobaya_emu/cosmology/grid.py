"""The one wavenumber grid on which spectra are tabulated, with interpolation and integrals over it.

The grid is in x = k · stretch, with stretch = r_drag / 147 Mpc, so that the BAO wiggles hold still.
Its nodes are uniform in a closed-form function of x, dense over the wiggles, so nothing is searched.
"""

import numpy as np

from cobaya_emu.emulation.kernels import Array, inline, kernel, log

SIZE = 192
RDRAG = 147.0  # Mpc
TAPS = 6  # nodes per interpolated value
_LOWEST, _PER_EFOLD, _EXTRA, _DENSEST = 3e-6, 3.3, 130.0, 0.3


@inline
def position(x: float) -> float:
    """Where x lies on the grid, in units of the node spacing. Below the third node it saturates."""
    place = _PER_EFOLD * log(x / _LOWEST + 1e-300) + _EXTRA * x / (x + _DENSEST)
    return place if place > 2.0 else 2.0


def at_positions(places: Array) -> Array:
    """The x at which ``position`` has these values."""
    x = np.geomspace(_LOWEST / 2, 1e3, 4000)
    ln_x = np.interp(places, _PER_EFOLD * np.log(x / _LOWEST) + _EXTRA * x / (x + _DENSEST), np.log(x))
    for _ in range(2):  # Newton's method
        share = 1 / (1 + _DENSEST * np.exp(-ln_x))
        excess = _PER_EFOLD * (ln_x - np.log(_LOWEST)) + _EXTRA * share - places
        ln_x -= excess / (_PER_EFOLD + _EXTRA * share * (1 - share))
    return np.exp(ln_x)


X = at_positions(np.arange(SIZE))
LN_X = np.log(X)
X_RANGE = float(X[2]), float(X[-3]) * (1 - 1e-9)  # where interpolation has all its nodes
LN_X_STEP = 1 / (_PER_EFOLD + _EXTRA * _DENSEST * X / (X + _DENSEST) ** 2)  # dln x per node


@kernel
def locate(k: Array, stretch: float, density: float, first: Array, weights: Array) -> None:
    """Prepare six-point Lagrange interpolation at ``k``, with k · stretch within ``X_RANGE``.

    The values will have ``density`` nodes per step of the grid. Fills ``first`` [k] (uint32) with the first
    node used, and ``weights`` [TAPS, k].
    """
    for i in range(k.size):
        place = density * position(k[i] * stretch)
        node = np.int32(place)
        first[i] = node - 2
        t = place - node
        left, middle, right = (t + 2) * (t + 1), t * (t - 1), (t - 2) * (t - 3)
        weights[0, i] = (t + 1) * middle * right * (-1 / 120)
        weights[1, i] = (t + 2) * middle * right * (1 / 24)
        weights[2, i] = left * (t - 1) * right * (-1 / 12)
        weights[3, i] = left * t * right * (1 / 12)
        weights[4, i] = left * middle * (t - 3) * (-1 / 24)
        weights[5, i] = left * middle * (t - 2) * (1 / 120)


@kernel
def interpolate(values: Array, first: Array, weights: Array, out: Array) -> None:
    """Write ``values`` [node], at the points that ``locate`` prepared, to ``out``."""
    for i in range(out.size):
        total = 0.0
        for tap in range(TAPS):
            total += weights[tap, i] * values[first[i] + np.uint32(tap)]
        out[i] = total


@kernel
def stencil(k: Array, stretch: float) -> tuple[Array, Array]:
    """``first`` and ``weights`` of ``locate`` for the grid itself, newly allocated."""
    first, weights = np.empty(k.size, np.uint32), np.empty((TAPS, k.size))
    locate(k, stretch, 1.0, first, weights)
    return first, weights
