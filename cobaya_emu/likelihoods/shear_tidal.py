"""The one-loop spectra of TATT intrinsic alignments (Blazek et al. 2019, arXiv:1708.09247).

With the tidal tensor s, a galaxy's shape is C₁ s + C₁δ δs + C₂ ss. Write K_a for the second-order kernel of
the density (a = 0), of δs (1) or of ss (2), and p = k − q. For k across the line of sight,

    P_ab = 2 ∫d³q/(2π)³ K_a(q, p) K_b(q, p) P(q) P(p)
           + [a = 0] 4 P(k) ∫d³q/(2π)³ P(q) [K_0(k, −q) K_b(q, p) − its limit at large q]

for E modes, and the first line for B modes. As in DES Y3's analysis, P_ab(k → 0) is not subtracted.
The kernels have no scale, so on a logarithmic grid each spectrum is k³ Σ w_ij P[n + i] P[n + j], with the
same weights at every node n.
"""

from functools import cache

import numpy as np

from cobaya_emu.emulation.interpolation import uniform_stencil
from cobaya_emu.emulation.kernels import Array, add_rows, exp, kernel, matrix, pack

FIELDS = ((0, 1), (0, 2), (1, 1), (1, 2), (2, 2))  # a and b of each spectrum
_SPECTRA = len(FIELDS)
_WITHOUT_B = 2  # the density has no B mode
_LIMITS = 29 / 210, 29 / 630  # of K_0(k, −q) K_b(q, p), averaged over directions
_REACH = 76  # nodes on either side of k over which the loops run
_TAPS = 6
_BLOCK = 32  # products that are kept at a time


def _kernels(q: Array, p: Array) -> Array:
    """K_a as [(E, B), a, ..., azimuth] for q and p in units of k. k is along x, the line of sight along z."""
    q, p = q[..., None], p[..., None]
    along = (1 + (q - p) * (q + p)) / 2
    across = np.sqrt(np.maximum(q**2 - along**2, 0)) * np.cos(np.pi * (np.arange(3) + 0.5) / 3)
    first, second = (along + 1j * across) / q, (1 - along - 1j * across) / p  # on the sky, as x + iy
    cosine = (1 - q**2 - p**2) / (2 * q * p)
    tidal = (first**2 + second**2) / 2
    kernels = np.array(
        np.broadcast_arrays(_density(q / p, cosine), tidal, cosine * first * second - 2 * tidal / 3)
    )
    return np.array([kernels.real, kernels.imag])


def _density(ratio: Array, cosine: Array) -> Array:
    """K_0, or F₂, for two wave vectors' ratio of lengths and the cosine between them."""
    return 5 / 7 + cosine * (ratio + 1 / ratio) / 2 + 2 / 7 * cosine**2


def _gauss(low: Array, high: Array, count: int) -> tuple[Array, Array]:
    """Nodes and weights [..., count] between each ``low`` and ``high``."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    half = (high - low)[..., None] / 2
    return low[..., None] + half * (nodes + 1), half * weights


def _interpolation(ratio: Array, step: float) -> Array:
    """The matrix [..., node] that gives P at ``ratio`` times k, from P at the nodes within reach of k."""
    first, weights = uniform_stencil(np.log(ratio).ravel() / step + _REACH, _TAPS)
    out = np.zeros((ratio.size, 2 * _REACH + 1))
    np.put_along_axis(out, first[:, None] + np.arange(_TAPS), weights, 1)
    return out.reshape(*ratio.shape, -1)


@cache
def loop_weights(step: float) -> Array:
    """What ``tidal_spectra`` takes, for a grid whose spacing in ln k is ``step``."""
    edges = step * np.arange(4 - _REACH, _REACH - 3)
    ln_q, width = (part.ravel() for part in _gauss(edges[:-1], edges[1:], 3))
    q = np.exp(ln_q)[:, None]
    volume = width[:, None] * q**2 / (4 * np.pi**2)  # d³q/(2π)³ over p dp
    at_q = _interpolation(q[:, 0], step)

    p, width = _gauss(np.maximum(q, 1 - q)[:, 0], 1 + q[:, 0], 12)  # the half with p > q, counted twice
    kernels, at_p = _kernels(q, p), _interpolation(p, step)
    products = [kernels[0, a] * kernels[0, b] for a, b in FIELDS]
    products += [kernels[1, a] * kernels[1, b] for a, b in FIELDS[_WITHOUT_B:]]
    weights = at_q.T @ np.einsum("sqp,qpj->sqj", 4 * np.mean(products, -1) * volume * p * width, at_p)

    p, width = _gauss(np.abs(1 - q[:, 0]), 1 + q[:, 0], 24)
    density = _density(q, ((p - q) * (p + q) - 1) / (2 * q))
    renormalised = density * _kernels(q, p)[0, 1:].mean(-1) - np.reshape(_LIMITS, (2, 1, 1))
    weights[:_WITHOUT_B, :, _REACH] += 4 * (renormalised * volume * p * width).sum(-1) @ at_q

    weights = np.triu(weights) + np.triu(weights.swapaxes(1, 2), 1)
    i, j = np.nonzero(weights.any(0))
    return pack([[i, j], weights[:, i, j]])


@kernel
def continue_linearly(values: Array, first: int, out: Array) -> None:
    """Write ``values`` from index ``first`` on to ``out``, continued along a straight line past both ends."""
    start, end = values[1] - values[0], values[-1] - values[-2]
    for i in range(out.size):
        j = min(max(first + i, 0), values.size - 1)
        out[i] = values[j] + (first + i - j) * (end if j else start)


@kernel
def tidal_spectra(packed: Array, ln_k: Array, linear: Array, first: int, count: int) -> Array:
    """P_ab in Mpc³ as [(E, B), ``FIELDS``, node], for the ``linear`` spectrum at k in 1/Mpc.

    ``packed`` comes from ``loop_weights``. The result has ``count`` nodes from index ``first`` of the grid,
    and may pass its ends. There P is a power law, and P_ab/P is linear in ln k.
    """
    pairs, weights, size = matrix(packed, 0), matrix(packed, 1), ln_k.size
    ln_power, power = np.log(linear), np.empty(size + 2 * _REACH)
    continue_linearly(ln_power, -_REACH, power)
    for n in range(power.size):
        power[n] = exp(power[n])
    sums, products = np.zeros((len(weights), size)), np.empty((_BLOCK, size))
    for start in range(0, pairs.shape[1], _BLOCK):
        stop = min(start + _BLOCK, pairs.shape[1])
        for pair in range(start, stop):
            left, right = np.uint32(pairs[0, pair]), np.uint32(pairs[1, pair])
            for n in range(size):
                products[pair - start, n] = power[left + np.uint32(n)] * power[right + np.uint32(n)]
        for row in range(len(weights)):
            add_rows(weights[row][start:stop], products, sums[row])

    factor, continued, spectra = np.empty(size), np.empty(count), np.zeros((2, _SPECTRA, count))
    for n in range(size):
        factor[n] = exp(3 * ln_k[n] - ln_power[n])
    continue_linearly(ln_power, first, continued)
    for n in range(count):
        continued[n] = exp(continued[n])
    for row in range(len(weights)):
        for n in range(size):
            sums[row, n] *= factor[n]
        out = spectra[0, row] if row < _SPECTRA else spectra[1, row - _SPECTRA + _WITHOUT_B]
        continue_linearly(sums[row], first, out)
        for n in range(count):
            out[n] *= continued[n]
    return spectra
