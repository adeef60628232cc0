"""Lagrange interpolation."""

import numpy as np

from cobaya_emu.emulation.kernels import Array, kernel


@kernel
def lagrange(nodes: Array, at: float, weights: Array) -> int:
    """Fill the ``weights`` that interpolate at ``at`` among rising ``nodes``; return the first node used."""
    low, high = 0, nodes.size
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if nodes[middle] <= at else (low, middle)
    first = min(max(low - 1, 0), nodes.size - weights.size)
    for i in range(weights.size):
        above = below = 1.0
        for j in range(weights.size):
            if j != i:
                above *= at - nodes[first + j]
                below *= nodes[first + i] - nodes[first + j]
        weights[i] = above / below
    return first


@kernel
def uniform_stencil(places: Array, taps: int) -> tuple[Array, Array]:
    """The first node [place] and the weights [place, tap] at ``places``, among nodes at whole numbers."""
    nodes = np.arange(float(taps))
    first, weights = np.empty(places.size, np.int64), np.empty((places.size, taps))
    for n in range(places.size):
        first[n] = np.floor(places[n]) - (taps // 2 - 1)
        lagrange(nodes, places[n] - first[n], weights[n])
    return first, weights
