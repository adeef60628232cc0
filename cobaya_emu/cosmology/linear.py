"""The linear power spectrum by evolution mapping (COMET v2, Sect. II).

    P(k, z) = 2π² As (k / 0.05)^(ns − 1) k D²(z) · exp[table(x, time) + corrections]

The table comes from one process over the shape parameters, and is a polynomial in time on a few basis
spectra. Small corrections add what the mapping misses of neutrinos, dark energy and curvature.
"""

import math
from functools import cache
from os import PathLike
from typing import NamedTuple

import numpy as np

from cobaya_emu.cosmology import background as bg
from cobaya_emu.cosmology import grid, mapping
from cobaya_emu.cosmology.variance import sigma
from cobaya_emu.emulation.domain import Domain, OutOfRange
from cobaya_emu.emulation.kernels import Array, add_rows, exp, inline, kernel, log, matrix32, pack, vector
from cobaya_emu.emulation.process import output_size, predict
from cobaya_emu.emulation.weights import Weights, naming, shipped

K_RANGE = 1e-5, 100.0  # 1/Mpc
PIVOT = 0.05  # 1/Mpc
_MOST_CURVED = 1 / 9  # |K|/k² at the first mode of a closed universe
ORDERS = 6  # coefficients of each polynomial in time
PROCESSES = ("shape", "streaming", "late_energy", "early_energy", "sound_horizon")
BASES = ("cb", "total", "wiggles", "dark_energy", "curvature")
_SHAPE, _STREAMING, _LATE_ENERGY, _EARLY_ENERGY, _SOUND_HORIZON = range(5)
_CB_BASIS, _TOTAL_BASIS, _WIGGLE_BASIS, _DARK_ENERGY_BASIS, _CURVATURE_BASIS = range(5, 10)


class LinearModel:
    """Trained weights of the linear spectrum: ``packed`` for the kernels, and their ``domain``."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.domain = Domain("the linear emulator", weights.domain, bg.COLUMNS)
        early = f"the linear emulator once rho_de/rho_m at z = 1000 exceeds {mapping.EARLY[1]}"
        self._early_domain = Domain(early, weights.settings["early_dark_energy_domain"], bg.COLUMNS)
        bases = [weights.arrays[name].astype(np.float32) for name in BASES]
        cb, total, wiggles, dark_energy, curvature = map(len, bases)
        sizes = [1 + ORDERS * (cb + total) + wiggles, 2 * grid.SIZE, *[ORDERS * dark_energy] * 2, 1]
        found = [weights.processes[name].mean.size for name in PROCESSES]
        if found != sizes or curvature != 2 or any(basis.shape[1:] != (grid.SIZE,) for basis in bases):
            raise ValueError("its arrays do not fit the k grid")
        self.packed = pack([*(weights.processes[name].packed for name in PROCESSES), *bases])

    def check(self, rows: Array) -> None:
        """Raise ``OutOfRange`` unless every cosmology is inside the domain."""
        self.domain.check(rows)
        two_species, early = _special_cases(rows)
        if two_species:
            raise OutOfRange("num_massive_neutrinos", 2, 1, 3, "the linear emulator, which takes only 1 or 3")
        if early:
            self._early_domain.check(rows[rows[:, bg.DE_AT_1000] > mapping.EARLY[1]])


@cache
def shipped_model() -> LinearModel:
    """The linear emulator that comes with the package."""
    return load_model(shipped("linear.npz"))


def load_model(path: str | PathLike[str]) -> LinearModel:
    """A linear emulator from its weights file."""
    weights = Weights.load(path, "linear")
    with naming(path):
        return LinearModel(weights)


@kernel
def _special_cases(rows: Array) -> tuple[bool, bool]:
    two_species = early = False
    for row in rows:
        two_species |= row[bg.SPECIES] == 2 and row[bg.MNU] > 0
        early |= row[bg.DE_AT_1000] > mapping.EARLY[1]
    return two_species, early


class Solution(NamedTuple):
    """All that one cosmology's spectra need, at any redshift. It lives inside kernels."""

    row: Array
    model: Array  # LinearModel.packed
    history: Array
    early_lag: float
    shape: Array  # ln(stretch), then the coefficients of the cb, total and wiggle tables
    dark_energy: Array  # coefficients of its correction; empty for a cosmological constant
    stretch: float  # r_drag / grid.RDRAG
    As: float
    today: Array  # ln(P/As) at z = 0 as [(cb, total), node]; it starts with NaN until it is needed


@kernel
def solve(row: Array, model: Array) -> Solution:
    """Evaluate the emulator for a cosmology that ``LinearModel.check`` has passed."""
    shape = np.empty(output_size(vector(model, _SHAPE)))
    predict(vector(model, _SHAPE), mapping.shape_inputs(row), shape)
    stretch = math.exp(shape[0])
    constant = row[bg.W] == -1 and row[bg.WA] == 0
    dark_energy = np.zeros(0 if constant else output_size(vector(model, _LATE_ENERGY)))
    if not constant:
        stretch = _correct_for_dark_energy(row, model, stretch, dark_energy)
    history = bg.solve_history(row)
    lag, amplitude = mapping.early_lag(row, history), row[bg.AS]
    today = np.empty((2, grid.SIZE))
    today[0, 0] = math.nan
    if math.isnan(amplitude):
        unit = Solution(row, model, history, lag, shape, dark_energy, stretch, 1.0, today)
        amplitude = (row[bg.SIGMA8] / _integrated_sigma8(unit)) ** 2
    return Solution(row, model, history, lag, shape, dark_energy, stretch, amplitude, today)


@kernel
def _correct_for_dark_energy(row: Array, model: Array, stretch: float, coefficients: Array) -> float:
    """Add to the ``coefficients`` of the correction, and return the corrected ``stretch``."""
    term = np.empty(coefficients.size)
    share, inputs = mapping.sound_horizon_inputs(row)
    predict(vector(model, _SOUND_HORIZON), inputs, term[:1])
    stretch *= math.exp(share * term[0])
    inputs, early = mapping.dark_energy_inputs(row, stretch), mapping.earliness(row)
    # The late process is taken relative to a cosmological constant, where it must vanish exactly.
    for process, weight in (_EARLY_ENERGY, early), (_LATE_ENERGY, 1 - early), (_LATE_ENERGY, early - 1):
        if weight < 0:
            mapping.make_constant(inputs)
        if weight != 0:
            predict(vector(model, process), inputs, term)
            for i in range(coefficients.size):
                coefficients[i] += weight * term[i]
    return stretch


@kernel
def _add_table(coefficients: Array, basis: Array, time: float, out: Array) -> None:
    """out += Σ_n T_n(time) coefficients[n] @ basis, with Chebyshev polynomials T_n."""
    size = len(basis)
    weights = np.zeros(size)
    polynomial, previous = 1.0, time
    for order in range(ORDERS):
        terms = coefficients[order * size :]
        for i in range(size):
            weights[i] += polynomial * terms[i]
        polynomial, previous = 2 * time * polynomial - previous, polynomial
    add_rows(weights, basis, out)


@kernel
def log_power(s: Solution, z: float, cb: Array, total: Array) -> tuple[float, float]:
    """Write ln P, with P in Mpc³ at k = grid.X / s.stretch, and return the growth factor and rate.

    ``cb`` is for cold matter and baryons and ``total`` for all matter. Each is filled as far as it
    reaches, and ``total`` may be shorter than ``cb``, or empty.
    """
    row = s.row
    growth, rate = bg.growth(row, s.history, z)
    lag, ln_a = mapping.growth_lag(row, s.history, z), -math.log1p(z)
    offset = math.log(2 * math.pi**2 * s.As * growth**2 * PIVOT) - row[bg.NS] * math.log(PIVOT * s.stretch)
    for i in range(cb.size):
        cb[i] = offset + row[bg.NS] * grid.LN_X[i]
    if row[bg.OMK] != 0:
        curvature = -row[bg.OMK] * (row[bg.H0] / bg.SPEED_OF_LIGHT * s.stretch) ** 2
        for i in range(cb.size):
            cb[i] += _curvature_factor(curvature / grid.X[i] ** 2)
        add_rows(mapping.curvature_terms(row), matrix32(s.model, _CURVATURE_BASIS), cb)
    cb_basis = matrix32(s.model, _CB_BASIS)
    _add_table(s.shape[1:], cb_basis, mapping.mapped_time(ln_a - lag - s.early_lag), cb)
    if s.dark_energy.size:
        _add_table(s.dark_energy, matrix32(s.model, _DARK_ENERGY_BASIS), mapping.late_time(z), cb)
    for i in range(total.size):
        total[i] = cb[i]
    if row[bg.MNU] > 0:
        residual, fraction = np.empty(grid.SIZE + total.size), mapping.neutrino_fraction(row)
        inputs = mapping.streaming_inputs(row, s.history, s.stretch, z, lag)
        predict(vector(s.model, _STREAMING), inputs, residual)
        for i in range(cb.size):
            cb[i] += fraction * residual[i]
        if total.size:
            dilution = bg.thermal_dilution(row, z)
            for i in range(total.size):
                total[i] += fraction * (residual[i] + residual[grid.SIZE + i]) - dilution
            # How far neutrinos follow cold matter is set by their speed, so by a and not by growth.
            coefficients = s.shape[1 + ORDERS * len(cb_basis) :]
            _add_table(coefficients, matrix32(s.model, _TOTAL_BASIS), mapping.mapped_time(ln_a), total)
    return growth, rate


@kernel
def log_power_today(s: Solution, cb: Array, total: Array) -> None:
    """``log_power`` at z = 0 on the whole grid. It is computed once, for σ8 and for the spectrum."""
    amplitude = math.log(s.As)
    if math.isnan(s.today[0, 0]):
        log_power(s, 0.0, s.today[0], s.today[1])
        for i in range(grid.SIZE):
            s.today[0, i] -= amplitude
            s.today[1, i] -= amplitude
    for i in range(grid.SIZE):
        cb[i], total[i] = s.today[0, i] + amplitude, s.today[1, i] + amplitude


@inline
def _curvature_factor(ratio: float) -> float:
    """ln of what curvature K does to P at K/k² = ``ratio``. As in CAMB, the Laplacian is −(k² − K).

    A closed universe has no mode below k = 3√K, and the factor is held there.
    """
    ratio = min(ratio, _MOST_CURVED)
    return log(((1 - 4 * ratio) / (1 - ratio)) ** 2)


@inline
def lowest_k(row: Array) -> float:
    """The smallest k in 1/Mpc at which the spectrum holds: it must stay well inside the curvature scale."""
    return max(K_RANGE[0], math.sqrt(abs(row[bg.OMK]) / _MOST_CURVED) * row[bg.H0] / bg.SPEED_OF_LIGHT)


@kernel
def log_wiggles(s: Solution, out: Array) -> None:
    """Write ln(P/P_nw) of the cb spectrum on the grid. It does not evolve."""
    basis = matrix32(s.model, _WIGGLE_BASIS)
    out[:] = 0.0
    add_rows(s.shape[s.shape.size - len(basis) :], basis, out)


@kernel
def exponentiate(values: Array) -> None:
    """Replace each of ``values`` [node] by its exponential."""
    for i in range(values.size):
        values[i] = exp(values[i])


@kernel
def _integrated_sigma8(s: Solution) -> float:
    total = np.empty(grid.SIZE)
    log_power_today(s, np.empty(grid.SIZE), total)
    exponentiate(total)
    return sigma(total, s.stretch, 800 / s.row[bg.H0])


@kernel
def sigma8(s: Solution) -> float:
    """σ8 of total matter today."""
    return _integrated_sigma8(s) if math.isnan(s.row[bg.SIGMA8]) else s.row[bg.SIGMA8]


SUMMARY = ("As", "sigma8", "rdrag")


@inline
def summarise(s: Solution, out: Array) -> None:
    """Write the values that ``SUMMARY`` names."""
    out[0], out[1], out[2] = s.As, sigma8(s), s.stretch * grid.RDRAG


@kernel
def summaries(rows: Array, model: Array) -> Array:
    """The values that ``SUMMARY`` names, as [cosmology, quantity]."""
    table = np.empty((len(rows), len(SUMMARY)))
    for n in range(len(rows)):
        summarise(solve(rows[n], model), table[n])
    return table


@kernel
def log_tables(rows: Array, model: Array, z: Array) -> tuple[Array, Array]:
    """ln P as [cosmology, z, (cb, total, cb without wiggles), node], and each cosmology's stretch."""
    tables, stretch = np.empty((len(rows), z.size, 3, grid.SIZE)), np.empty(len(rows))
    for n in range(len(rows)):
        s = solve(rows[n], model)
        stretch[n] = s.stretch
        for i in range(z.size):
            log_power(s, z[i], tables[n, i, 0], tables[n, i, 1])
            log_wiggles(s, tables[n, i, 2])
            for node in range(grid.SIZE):
                tables[n, i, 2, node] = tables[n, i, 0, node] - tables[n, i, 2, node]
    return tables, stretch
