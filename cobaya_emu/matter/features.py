"""The inputs of the matter emulators.

The boost follows the linear spectrum at its own redshift, and remembers little else: how fast structure
grew lately, which sets the haloes' concentration. So these, not h, w and wa, are what it is learnt from.
"""

import math
from collections.abc import Sequence

import numpy as np

from cobaya_emu.cosmology import background as bg
from cobaya_emu.cosmology import grid, linear
from cobaya_emu.emulation.kernels import Array, exp, inline, kernel

OF_COSMOLOGY = ("ommh2", "ombh2", "omnuh2", "nnu", "omk", "ns", "H0", "w", "root", "sigma8", "logT_AGN")
OF_EPOCH = ("amplitude", "slope", "ln omegam(z)", "recent growth", "earlier growth", "ln a")
NAMES = (*OF_COSMOLOGY, *OF_EPOCH)
SIZE = len(NAMES)
ROOT, SIGMA8, HEATING, AMPLITUDE, SLOPE, DENSITY, RECENT, EARLIER, LN_A = range(NAMES.index("root"), SIZE)
_COLUMNS = tuple(bg.COLUMNS.index(name) for name in NAMES[:ROOT])
# Gaussian windows that weigh about like spheres of 12 and 2 Mpc, and stretch with the grid.
_WINDOWS = grid.X**3 * grid.LN_X_STEP / (2 * np.pi**2) * np.exp(-((grid.X * [[12.0], [2.0]]) ** 2) / 5)


def indices(names: Sequence[str]) -> Array:
    """Where ``names`` are among the features."""
    return np.array([NAMES.index(name) for name in names])


@kernel
def of_cosmology(s: linear.Solution, heating: float) -> Array:
    """The features, with only ``OF_COSMOLOGY`` filled. "root" is (−w − wa)^¼."""
    features = np.empty(SIZE)
    for i in range(ROOT):
        features[i] = s.row[_COLUMNS[i]]
    features[ROOT] = math.sqrt(math.sqrt(-s.row[bg.W_EARLY]))
    features[SIGMA8], features[HEATING] = linear.sigma8(s), heating
    return features


@inline
def log_growth(s: linear.Solution, z: float) -> float:
    """ln D(z), the time in which spectra are interpolated."""
    return math.log(bg.growth_factor(s.history, z))


@kernel
def set_epoch(s: linear.Solution, z: float, cb: Array, features: Array) -> None:
    """Fill ``OF_EPOCH`` at z, where the linear ln P of cold matter and baryons is ``cb`` [node]."""
    large = small = 0.0
    for i in range(grid.SIZE):
        power = exp(cb[i])
        large += _WINDOWS[0, i] * power
        small += _WINDOWS[1, i] * power
    features[AMPLITUDE], features[SLOPE] = math.log(large / s.stretch**3) / 2, math.log(small / large) / 2
    features[DENSITY] = math.log(bg.density_fractions(s.row, z)[0])
    now = bg.growth_factor(s.history, z)
    features[RECENT] = math.log(now / bg.growth_factor(s.history, (1 + z) * math.exp(0.6) - 1))
    features[EARLIER] = math.log(now / bg.growth_factor(s.history, (1 + z) * math.exp(1.6) - 1))
    features[LN_A] = -math.log1p(z)


@kernel
def tabulate(rows: Array, model: Array, z: Array) -> Array:
    """The features as [cosmology, z, feature], for the packed linear ``model``. logT_AGN is left at 0."""
    table, cb = np.empty((len(rows), z.size, SIZE)), np.empty(grid.SIZE)
    for n in range(len(rows)):
        s = linear.solve(rows[n], model)
        features = of_cosmology(s, 0.0)
        for i in range(z.size):
            linear.log_power(s, z[i], cb, cb[:0])
            set_epoch(s, z[i], cb, features)
            for j in range(SIZE):
                table[n, i, j] = features[j]
    return table
