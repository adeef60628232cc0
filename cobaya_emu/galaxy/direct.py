"""Galaxy tables from any linear spectrum, with the loops computed directly."""

import numpy as np

from cobaya_emu.emulation.kernels import Array
from cobaya_emu.galaxy import table as layout
from cobaya_emu.galaxy.loops import loop_blocks
from cobaya_emu.galaxy.wiggles import log_spline

K_MAX = 5.0  # 1/Mpc
_LOWEST, _HIGHEST = 1e-6, 200.0  # 1/Mpc, the reach of a continued spectrum
_KNEE = 0.04  # 1/Mpc; well past it the transfer function goes as ln(k / this) / k²
_SLOPE_BASE = 0.5  # the e-folds of k over which the last slope is measured


def continue_spectrum(k: Array, power: Array) -> tuple[Array, Array]:
    """A linear spectrum [k] that ends past the wiggles, at 1/Mpc or more, carried over all that loops need.

    Below its first node it goes as k. Past its last it goes as a power law times ln² k, which is how
    cold matter grows inside the horizon before equality, with the value and slope that it ends on.
    """
    ln_k = np.log(k)
    below = np.arange(ln_k[0] - 0.2, np.log(_LOWEST), -0.2)[::-1]
    above = np.arange(ln_k[-1] + 0.2, np.log(_HIGHEST), 0.2)
    tail = np.r_[ln_k[-1] - _SLOPE_BASE, ln_k[-1], above]
    logarithm = 2 * np.log(tail - np.log(_KNEE))
    before, last = log_spline(k, power, tail[:2]) - logarithm[:2]
    continued = last + (last - before) / _SLOPE_BASE * (above - ln_k[-1]) + logarithm[2:]
    return (
        np.r_[np.exp(below), k, np.exp(above)],
        np.r_[power[0] * np.exp(below - ln_k[0]), power, np.exp(continued)],
    )


def growth_rates(nodes: Array, hubble: Array, omegam: Array, z: Array) -> Array:
    """COMET's large-scale f at ``z``, from H and Ωm at ascending redshifts ``nodes`` that start at 0.

    It solves df/dln a = (3/2) Ωm − f² − (2 + dln H/dln a) f, which holds in general relativity when all
    but matter is smooth. The start, at the last node, is forgotten as a^(−5/2).
    """
    from scipy.integrate import solve_ivp
    from scipy.interpolate import CubicSpline

    ln_a = -np.log1p(nodes[::-1])
    steepness, matter = CubicSpline(ln_a, np.log(hubble[::-1])).derivative(), CubicSpline(ln_a, omegam[::-1])

    def change(time: float, rate: Array) -> Array:
        return 1.5 * matter(time) - rate * (rate + 2 + steepness(time))

    start = [omegam[-1] ** 0.55]
    solution = solve_ivp(change, (ln_a[0], 0), start, dense_output=True, rtol=1e-7, atol=1e-7)
    return solution.sol(-np.log1p(z))[0]


def direct_table(
    k: Array, power: Array, smooth: Array, *, z: float, rate: float, hubble: float, distance: float, h: float
) -> Array:
    """The table of the cb spectrum ``power`` and its no-wiggle part ``smooth``, in Mpc³ at k in 1/Mpc.

    k must cover 1e-4 to 25. ``hubble`` is H(z) in km/s/Mpc and ``distance`` is D_M(z) in Mpc.
    """
    nodes = layout.FINE_X[: np.searchsorted(layout.FINE_X, K_MAX) + 3]
    spectra = np.array([smooth, power])
    fine = np.exp(log_spline(k, spectra, np.log(layout.FINE_X)))
    on_grid = fine[:, :: layout.FINE_DENSITY].copy()
    table = np.empty((layout.ROWS, nodes.size))
    layout.start_header(table, on_grid[0], on_grid[1], 1.0, layout.FINE_DENSITY, rate, K_MAX)
    layout.set_epoch(table, z, hubble, distance, h)
    layout.set_amplitudes(table, on_grid[1])
    table[[layout.SMOOTH, layout.FULL]] = fine[:, : nodes.size]
    table[layout.SMOOTH + 1 : layout.FULL], table[layout.FULL + 1 :] = loop_blocks(k, spectra, nodes)
    return table
