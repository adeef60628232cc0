"""The inputs of the linear emulator: what a spectrum depends on, once growth is divided out."""

import math

import numpy as np

from cobaya_emu.cosmology import background as bg
from cobaya_emu.emulation.kernels import Array, inline, kernel

Z_MAX = 6.0
EARLIEST = 1 / 20  # the scale factor at which the tables start
_EPOCHS = (0.0, 0.7, 2.0, 6.0, 40.0, 1000.0)  # redshifts at which dark energy is probed
LATE_INPUTS = len(_EPOCHS) + 3  # how many of ``dark_energy_inputs`` late dark energy needs
EARLY = 1e-3, 5e-3


@kernel
def shape_inputs(row: Array) -> Array:
    """What fixes the transfer function at a given growth (COMET v2, Eq. 10).

    Neutrinos enter by their share of the matter and by their mass over temperature. That covers any
    number of species, and stays smooth where three turn from sharing all of Neff to sharing 3.044 of it.
    The share fades for neutrinos that are still fast today, whose effect goes as m².
    """
    slow = row[bg.MASS_OVER_T] / (row[bg.MASS_OVER_T] + 12)
    fraction, mass = slow * neutrino_fraction(row), _log_mass(row)
    return np.array((row[bg.OMBH2], math.log(row[bg.OMCH2]), row[bg.NNU], fraction, mass))


@kernel
def growth_lag(row: Array, history: Array, z: float) -> float:
    """By how many e-folds dark energy and curvature have held growth back between z = 99 and z.

    A universe without either reaches the same growth at ln a − lag.
    """
    offset = 2 / 3 * bg.equality(row)
    unhindered = (1 / (1 + z) + offset) / (0.01 + offset)
    return math.log(unhindered * bg.growth_factor(history, 99.0) / bg.growth_factor(history, z))


@inline
def early_lag(row: Array, history: Array) -> float:
    """The same between z = 999 and 99. The tables count it too, since heavy neutrinos are slow by then."""
    return -growth_lag(row, history, 999.0)


@inline
def mapped_time(ln_a: float) -> float:
    """ln a, scaled to [−1, 1] over the tables."""
    return 1 - 2 * ln_a / math.log(EARLIEST)


@inline
def late_time(z: float) -> float:
    """The scale factor, scaled to [−1, 1] from ``Z_MAX`` to today."""
    return 1 - 2 * z / (1 + z) * (1 + Z_MAX) / Z_MAX


@inline
def neutrino_fraction(row: Array) -> float:
    """ων/ωm, without the thermal energy that keeps ων finite as the mass vanishes."""
    return row[bg.MASS_OVER_T] * row[bg.MASSIVE_NEFF] * 1.782e-6 / row[bg.OMMH2]


@inline
def _log_mass(row: Array) -> float:
    return math.log(row[bg.MASS_OVER_T] + 20)


@kernel
def streaming_inputs(row: Array, history: Array, stretch: float, z: float, lag: float) -> Array:
    """What sets the free streaming that the mapping misses: its scale on the grid, and the expansion."""
    scale = math.log(row[bg.MASS_OVER_T] * math.sqrt(row[bg.OMMH2] / (1 + z)) * stretch + 10.0)
    earlier = growth_lag(row, history, 2 * z + 1), growth_lag(row, history, 5 * z + 4)
    return np.array((scale, lag, earlier[0], earlier[1], bg.density_fractions(row, z)[0]))


@kernel
def dark_energy_inputs(row: Array, stretch: float) -> Array:
    """What the clustering and early presence of dark energy depend on.

    Both effects are close to linear in (ρ + P)/ρ_total, so the leading inputs are that, at several
    epochs; they vanish for a cosmological constant. The rest place the horizon and equality on the
    grid, and, for early dark energy alone, describe baryons and neutrinos.
    """
    inputs = np.empty(len(_EPOCHS) + 6)
    for i in range(len(_EPOCHS)):
        z = _EPOCHS[i]
        inputs[i] = bg.density_fractions(row, z)[1] * (1 + row[bg.W] + row[bg.WA] * z / (1 + z))
    horizon = math.sqrt(row[bg.OMMH2]) * stretch
    rest = inputs[len(_EPOCHS) :]
    rest[0], rest[1], rest[2] = math.log(row[bg.OMEGAM]), math.log(horizon), math.log(bg.equality(row))
    rest[3], rest[4], rest[5] = row[bg.OMBH2] / row[bg.OMMH2], neutrino_fraction(row), _log_mass(row)
    return inputs


@inline
def curvature_terms(row: Array) -> Array:
    """What curvature's presence at recombination is proportional to: Ωk/Ωm, and that times fν."""
    ratio = row[bg.OMK] / row[bg.OMEGAM]
    return np.array((ratio, ratio * neutrino_fraction(row)))


@inline
def earliness(row: Array) -> float:
    """From 0 to 1 as ρ_DE/ρ_m at z = 1000 crosses ``EARLY``: the weight of the early-dark-energy process."""
    t = min(max((row[bg.DE_AT_1000] - EARLY[0]) / (EARLY[1] - EARLY[0]), 0.0), 1.0)
    return t * t * (3 - 2 * t)


@inline
def make_constant(inputs: Array) -> None:
    """Turn ``dark_energy_inputs`` into those of a cosmological constant."""
    inputs[: len(_EPOCHS)] = 0.0


@kernel
def sound_horizon_inputs(row: Array) -> tuple[float, Array]:
    """Ω_DE near the drag epoch, and what the change in ln r_drag per unit of it depends on."""
    share = bg.density_fractions(row, 1000.0)[1]
    return share, np.array((share, row[bg.W_EARLY], math.log(bg.equality(row)), row[bg.OMBH2]))
