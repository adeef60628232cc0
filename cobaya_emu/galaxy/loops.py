"""The eleven functions of k from which the one-loop galaxy spectrum is built, by FFTLog.

With p = k − q, x the cosine between q and p, K = x² − 1, T = 1 + x (q/p + p/q)/2,
⟨X⟩ = ∫d³q/(2π)³ X P(q) P(p) and σv² = ∫P dq/(6π²):

    J1 = ⟨1⟩ − ⟨1⟩(k = 0)     JK = ⟨K⟩     JKK = ⟨K²⟩     JT = ⟨T⟩     JTK = ⟨TK⟩
    JTT = ⟨T²⟩ − k²σv² P/2                 JV = ⟨−K (q/p − p/q)²/2⟩ − 2 k²σv² P
    R1 = P ∫d³q/(2π)³ P(q) (1 − c²)²/y     R2 = P ∫d³q/(2π)³ P(q) (1 − c²) c (1 − rc)/(ry)
    JX = ⟨K² (q² + p²)⟩/(2k²)              JY = −⟨K³ q²p²⟩/k⁴

where r = q/k, c is the cosine between k and q, and y = 1 + r² − 2rc.

Since K = −k² q⊥²/(q²p²), a factor Kⁿ turns ⟨⟩ into a plain convolution in 3 + 2n dimensions. With
ξ(l, m) = ∫dq q^(2+m) P j_l(qs)/(2π²), and v = 0 or 1,

    ⟨Kⁿ (k·q)^v q^a p^b⟩ = (−2k)ⁿ n! k^v 4π ∫ds s^(2−n) j_(n+v)(ks) ξ(n + v, a − n + v) ξ(n, b − n).

Unlike a sum over Legendre polynomials, this has no terms that must cancel as k → 0.
"""

from functools import cache
from math import factorial
from typing import NamedTuple

import numpy as np

from cobaya_emu.emulation.interpolation import uniform_stencil
from cobaya_emu.emulation.kernels import Array
from cobaya_emu.galaxy.wiggles import log_spline, require_span

BLOCKS = ("J1", "JK", "JKK", "JT", "JTK", "JTT", "JV", "R1", "R2", "JX", "JY")

_SIZE, _STEP = 1024, 0.02
_LN_K = np.log(2e-6) + _STEP * np.arange(_SIZE)
_K = np.exp(_LN_K)
_CUTS, _CUT_WIDTH = (1e-5, 100.0), 0.15  # 1/Mpc, and in ln k: sharp cuts would ring
_LEADING_ORDER = 2e-4  # 1/Mpc; below it each integral follows its leading power of k
_HIGHEST = 20.0  # 1/Mpc; the output stays clear of the cut
_TAPS = 8  # nodes of the Lagrange interpolation to the output

# The convolutions ⟨Kⁿ (k·q)^v q^a p^b⟩, as (n, v, a, b). Under ⟨⟩, q and p may be swapped, so T = k·q/q².
_CONVOLUTIONS = (
    (0, 0, 0, 0),  # 1
    (1, 0, 0, 0),  # K
    (2, 0, 0, 0),  # K²
    (0, 1, -2, 0),  # T
    (1, 1, -2, 0),  # TK
    (0, 1, -2, -2),  # T/p²
    (1, 0, -2, 2),  # K p²/q²
    (2, 0, 2, 0),  # K² q²
    (3, 0, 2, 2),  # K³ q²p²
)
# The tilt of the transform back to k, by the order of j. The first also takes ⟨1⟩(k = 0) out of J1.
_RETURN_TILTS = np.array([-1.0, 0.75, 0.0, -1.0])
# The power of k with which each row of _integrals leaves k = 0.
_LOW_K_POWERS = np.array([2, 2, 4, 2, 4, 4, 4, 2, 2, 2, 2])
_R_ROWS = slice(BLOCKS.index("R1"), BLOCKS.index("R2") + 1)


class _Hankel(NamedTuple):
    """Transforms f(x) → ∫dln x f j_l(xy), one a row, between two grids of which each is 1/the other."""

    before: Array
    mellin: Array
    after: Array

    def __call__(self, values: Array) -> Array:
        from scipy.fft import irfft, rfft

        modes = rfft(values * self.before)
        modes *= self.mellin
        return irfft(modes)[..., ::-1] * self.after


def _hankel(x: Array, orders: Array, tilts: Array, before: Array, after: Array) -> _Hankel:
    """FFTLog (Hamilton 2000) from ``x`` to 1/``x`` reversed, with factors before and after it.

    ``orders`` and ``tilts`` are [row, 1]. It is f/x^tilt that is taken as periodic in ln x. A tilt between
    −l and 2 gives the transform with j_l, and one between −2 and 0 that with j_0 − 1.
    """
    from scipy.special import loggamma

    z = tilts + 2j * np.pi * np.fft.rfftfreq(_SIZE, _STEP)
    mellin = (
        np.sqrt(np.pi) * 2 ** (z - 2) * np.exp(loggamma((orders + z) / 2) - loggamma((3 + orders - z) / 2))
    )
    mellin[:, -1] = 0
    return _Hankel(before / x**tilts, mellin, after * x[::-1] ** tilts)


class _Plan(NamedTuple):
    """Everything that does not depend on the spectrum."""

    window: Array  # [k]
    to_xi: _Hankel
    pairs: Array  # [2, convolution]: the two ξ of each
    from_xi: _Hankel
    propagators: Array  # [2, frequency]: the kernels of R1 and R2, Fourier transformed in ln r


def _propagators() -> Array:
    """The kernels that take qP(q), padded with zeros, to R1 and R2 over k²P(k)."""
    c, weights = np.polynomial.legendre.leggauss(96)
    r = np.exp(-_STEP * np.fft.fftfreq(2 * _SIZE, 1 / (2 * _SIZE)))[:, None]
    shared = r * (1 - c**2) / (1 + r**2 - 2 * r * c)
    kernels = shared * np.array([r * (1 - c**2), c * (1 - r * c)]) @ weights
    return np.fft.rfft(kernels) * _STEP / (4 * np.pi**2)


@cache
def _plan() -> _Plan:
    from scipy.special import ndtr

    # The upper cut sits one squared width lower, where it leaves σv² as a sharp one does for P ∝ 1/k³.
    low, high = (_LN_K - np.log(_CUTS)[:, None]) / _CUT_WIDTH
    window = ndtr(low) * ndtr(-high - _CUT_WIDTH)

    factors = [((n + v, a - n + v), (n, b - n)) for n, v, a, b in _CONVOLUTIONS]
    distinct, pairs = np.unique(np.reshape(factors, (-1, 2)), axis=0, return_inverse=True)
    order, m = distinct.T[..., None]
    # Each tilt is midway between the slopes of ξ at small and large s, unless the transform diverges there.
    tilts = np.minimum((4 + m - order) / 2, 1.5)
    to_xi = _hankel(_K, order, tilts, _K ** (3.0 + m), np.array(0.5 / np.pi**2))

    n, v = np.array(_CONVOLUTIONS).T[:2, :, None]
    s = 1 / _K[::-1]
    scale = 4 * np.pi * np.vectorize(factorial)(n) * (-2 * _K) ** n * _K**v
    from_xi = _hankel(s, n + v, _RETURN_TILTS[n + v], s ** (3 - n), scale)
    return _Plan(window, to_xi, pairs.reshape(-1, 2).T, from_xi, _propagators())


def _integrals(power: Array) -> Array:
    """[spectrum, block, _K] from ``power`` [spectrum, _K]: without σv² terms, and R1, R2 over P."""
    from scipy.fft import irfft, rfft

    plan, k2 = _plan(), _K**2
    xi = plan.to_xi(power[:, None])
    convolutions = plan.from_xi(xi[:, plan.pairs[0]] * xi[:, plan.pairs[1]])
    j1, jk, jkk, jt, jtk, t_over_p2, k_ratio, jx, jy = convolutions.swapaxes(0, 1)
    jv = jk - k_ratio
    jtt = (k2 * t_over_p2 - jv) / 2
    r1, r2 = k2 * irfft(rfft(_K * power, 2 * _SIZE) * plan.propagators[:, None])[..., :_SIZE]
    return np.stack([j1, jk, jkk, jt, jtk, jtt, jv, r1, r2, jx / k2, -jy / k2**2], axis=1)


def _resample(integrals: Array, k: Array) -> Array:
    """``integrals`` [spectrum, block, _K] at ``k``."""
    held = np.maximum(k, _LEADING_ORDER)
    first, weights = uniform_stencil((np.log(held) - _LN_K[0]) / _STEP, _TAPS)
    values = np.einsum("sbkt,kt->sbk", integrals.take(first[:, None] + np.arange(_TAPS), axis=-1), weights)
    return values * (k / held) ** _LOW_K_POWERS[:, None]


def loop_blocks(k: Array, power: Array, k_out: Array) -> Array:
    """The ``BLOCKS`` [..., block, k_out], in Mpc³, of the linear spectra ``power`` [..., k].

    Wavenumbers are in 1/Mpc. ``k`` ascends and covers at least 1e-4 to 25; the spectrum is a cubic spline
    in log-log, continued as a power law. The loops run over 1e-5 < q < 100, and ``k_out`` up to 20.
    """
    require_span(k, 1e-4, 25.0)
    if not np.all((k_out > 0) & (k_out <= _HIGHEST)):
        raise ValueError(f"The loops are computed for 0 < k <= {_HIGHEST:g} /Mpc only.")
    spectra = power.reshape(-1, power.shape[-1])
    sampled = np.exp(log_spline(k, spectra, np.concatenate([_LN_K, np.log(k_out)])))
    inner, outer = sampled[:, :_SIZE] * _plan().window, sampled[:, _SIZE:]

    blocks = _resample(_integrals(inner), k_out)
    blocks[:, _R_ROWS] *= outer[:, None]
    sigma_v2 = inner @ _K * _STEP / (6 * np.pi**2)
    infrared = sigma_v2[:, None] * k_out**2 * outer
    blocks[:, BLOCKS.index("JTT")] -= infrared / 2
    blocks[:, BLOCKS.index("JV")] -= 2 * infrared
    return blocks.reshape(*power.shape[:-1], len(BLOCKS), k_out.size)
