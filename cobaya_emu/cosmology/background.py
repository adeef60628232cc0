"""Expansion, distances and growth, with radiation, massive neutrinos, curvature and w0-wa dark energy.

A cosmology is a row of ``COLUMNS``: its parameters, then densities that ``complete`` derives from them.
Neutrinos follow CAMB: each massive species holds 3.044/3 of Neff, or an equal share if there is less.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from cobaya_emu.emulation.kernels import Array, exp, inline, kernel

COLUMNS = (
    *("ombh2", "omch2", "H0", "ns", "As", "sigma8", "mnu", "num_massive_neutrinos", "nnu", "w", "wa", "omk"),
    *("omnuh2", "ommh2", "omegam", "Omega_de", "w + wa", "massive Neff", "m/T"),
    *("rho_de/rho_m at z = 1000", "rho_de/rho_m at z = 3"),
)
OMBH2, OMCH2, H0, NS, AS, SIGMA8, MNU, SPECIES, NNU, W, WA, OMK = range(12)
OMNUH2, OMMH2, OMEGAM, OMEGA_DE, W_EARLY, MASSIVE_NEFF, MASS_OVER_T, DE_AT_1000, DE_AT_3 = range(12, 21)

SPEED_OF_LIGHT = 299792.458  # km/s
Z_MAX = 1e4
_PHOTONS = 2.472975e-5  # ωγ at 2.7255 K
_PER_NEFF = 7 / 8 * (4 / 11) ** (4 / 3) * _PHOTONS
_NEUTRINO_KT = 8.617333262e-5 * 2.7255 * (4 / 11) ** (1 / 3)  # eV, today

# The growth equation is stepped uniformly in u = a^¼, which spends the steps where dark energy acts.
_STEPS = 48
_FIRST = 0.04
_STEP = (1 - _FIRST) / _STEPS
_U = np.linspace(_FIRST, 1, 2 * _STEPS + 1)  # the nodes and the midpoints between them
_A = _U**4
_LN_A = np.log(_A)
# Rows of a history: the factors of the growth equation at ``_A``, and its solution at every second one.
_DRIFT, _KICK, _SLOWNESS, _GROWTH, _MOMENTUM, _DISTANCE = range(6)


def _momentum_rule(count: int) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Gaussian quadrature over the Fermi–Dirac distribution, normalised to a massless density of 1."""
    q = np.linspace(0, 50, 501)
    density = q**2 / (np.exp(q) + 1)
    polynomials = np.linalg.qr(np.sqrt(density)[:, None] * np.vander(q, count, increasing=True))[0]
    nodes, vectors = np.linalg.eigh(polynomials.T * q @ polynomials)
    return tuple(nodes.tolist()), tuple((vectors[0] ** 2 / (vectors[0] ** 2 @ nodes)).tolist())


_MOMENTA, _OCCUPATION = _momentum_rule(4)


@inline
def _fermi_dirac(mass_over_t: float) -> tuple[float, float]:
    """ρ and ρ − 3P of a neutrino species, over the ρ that it would have without mass."""
    density = trace = 0.0
    for i in range(len(_MOMENTA)):
        energy = math.sqrt(_MOMENTA[i] ** 2 + mass_over_t**2)
        density += _OCCUPATION[i] * energy
        trace += _OCCUPATION[i] / energy
    return density, trace * mass_over_t**2


@kernel
def _massive_neutrinos(mnu: float, species: float, nnu: float) -> tuple[float, float, float]:
    """Their density ων, their share of Neff, and mass over temperature, all today."""
    share = min(nnu, max(species, 1.0) * 3.044 / 3)
    if mnu == 0:
        return 0.0, share, 0.0
    mass_over_t = mnu / species / (_NEUTRINO_KT * math.sqrt(math.sqrt(share / species)))
    return _PER_NEFF * share * _fermi_dirac(mass_over_t)[0], share, mass_over_t


_elementwise = np.frompyfunc(_massive_neutrinos, 3, 3)


def neutrino_density(mnu: ArrayLike, species: ArrayLike, nnu: ArrayLike) -> Array:
    """ων today, for a mass sum in eV."""
    inputs = (np.asarray(value, float) for value in (mnu, species, nnu))
    return np.asarray(_elementwise(*inputs)[0], float)[()]


@inline
def _dark_energy_scaling(row: Array, a: float, ln_a: float) -> float:
    """ρ_DE a³ over its value today."""
    return exp(-3 * ((row[W] + row[WA]) * ln_a + row[WA] * (1 - a)))


@kernel
def complete(rows: Array) -> bool:
    """Fill in the derived columns of each row. False if a number of massive species makes no sense."""
    for row in rows:
        if row[SPECIES] != np.floor(row[SPECIES]) or (row[SPECIES] == 0 and row[MNU] != 0):
            return False
        row[OMNUH2], row[MASSIVE_NEFF], row[MASS_OVER_T] = _massive_neutrinos(
            row[MNU], row[SPECIES], row[NNU]
        )
        row[OMMH2] = row[OMBH2] + row[OMCH2] + row[OMNUH2]
        massless = row[NNU] - (row[MASSIVE_NEFF] if row[MNU] > 0 else 0.0)
        h2 = (row[H0] / 100) ** 2
        row[OMEGA_DE] = 1 - row[OMK] - (row[OMMH2] + _PHOTONS + _PER_NEFF * massless) / h2
        row[W_EARLY] = row[W] + row[WA]
        row[OMEGAM] = row[OMMH2] / h2
        row[DE_AT_1000] = row[OMEGA_DE] / row[OMEGAM] * _dark_energy_scaling(row, 1 / 1001, -math.log(1001))
        row[DE_AT_3] = row[OMEGA_DE] / row[OMEGAM] * _dark_energy_scaling(row, 1 / 4, -math.log(4))
    return True


@inline
def _densities(row: Array, a: float, ln_a: float) -> tuple[float, float, float]:
    """a³ times the physical densities ω of everything (curvature too), of matter and of dark energy."""
    neutrinos, trace = _fermi_dirac(row[MASS_OVER_T] * a)
    cold, h2 = row[OMBH2] + row[OMCH2], (row[H0] / 100) ** 2
    thermal = _PHOTONS + _PER_NEFF * (row[NNU] + row[MASSIVE_NEFF] * (neutrinos - 1))
    dark_energy = row[OMEGA_DE] * h2 * _dark_energy_scaling(row, a, ln_a)
    total = cold + thermal / a + row[OMK] * h2 * a + dark_energy
    return total, cold + _PER_NEFF * row[MASSIVE_NEFF] * trace / a, dark_energy


@kernel
def hubble(row: Array, z: float) -> float:
    """H(z) in km/s/Mpc."""
    return 100 * math.sqrt(_densities(row, 1 / (1 + z), -math.log1p(z))[0] * (1 + z) ** 3)


@kernel
def density_fractions(row: Array, z: float) -> tuple[float, float]:
    """Ωm(z), with non-relativistic neutrinos, and Ω_DE(z)."""
    total, matter, dark_energy = _densities(row, 1 / (1 + z), -math.log1p(z))
    return matter / total, dark_energy / total


@kernel
def thermal_dilution(row: Array, z: float) -> float:
    """The ln P_total lost because the massive neutrinos' thermal energy counts as matter, but is smooth."""
    density, trace = _fermi_dirac(row[MASS_OVER_T] / (1 + z))
    unit = _PER_NEFF * row[MASSIVE_NEFF] * (1 + z) / (row[OMBH2] + row[OMCH2]) if row[MNU] > 0 else 0.0
    return 2 * math.log((1 + unit * density) / (1 + unit * trace))


@inline
def equality(row: Array) -> float:
    """The scale factor of matter-radiation equality."""
    return (_PHOTONS + _PER_NEFF * row[NNU]) / (row[OMBH2] + row[OMCH2])


@kernel
def solve_history(row: Array) -> Array:
    """Integrate growth and distance; ``growth`` and ``comoving_distance`` read the result.

    With Π = a²H dD/dln a, the growth equation is dD/dln a = Π/(a²H), dΠ/dln a = (3/2) ωm D/(aH).
    Neutrinos count as clustering matter once they are slow, so this is the large-scale limit.
    It starts on Mészáros' growing mode, D = a + (2/3) a_eq.
    """
    history = np.empty((6, _U.size))
    drift, kick, slowness = history[_DRIFT], history[_KICK], history[_SLOWNESS]
    for i in range(_U.size):
        total, matter, _ = _densities(row, _A[i], _LN_A[i])
        slowness[i] = 4 * _STEP * _U[i] / math.sqrt(total)  # (dln a per step) / (aH)
        drift[i] = slowness[i] / _A[i]
        kick[i] = 1.5 * matter * slowness[i]

    d = _A[0] + 2 / 3 * equality(row)
    p = _A[0] * 4 * _STEP / _FIRST / drift[0]
    elapsed = 0.0
    for i in range(0, _U.size, 2):
        history[_GROWTH, i], history[_MOMENTUM, i], history[_DISTANCE, i] = d, p, elapsed
        if i < 2 * _STEPS:
            # One classical Runge–Kutta step, multiplied out so that only its last line waits on the previous.
            a0, a1, a2, b0, b1, b2 = drift[i], drift[i + 1], drift[i + 2], kick[i], kick[i + 1], kick[i + 2]
            dd = 1 + (a1 * b0 + a1 * b1 + a2 * b1) / 6 + a2 * b1 * a1 * b0 / 24
            pp = 1 + (b1 * a0 + b1 * a1 + b2 * a1) / 6 + b2 * a1 * b1 * a0 / 24
            dp = (a0 + 4 * a1 + a2) / 6 + a1 * b1 * (a0 + a2) / 12
            pd = (b0 + 4 * b1 + b2) / 6 + a1 * b1 * (b0 + b2) / 12
            d, p = dd * d + dp * p, pd * d + pp * p
            elapsed += (slowness[i] + 4 * slowness[i + 1] + slowness[i + 2]) / 6
    return history


@inline
def _locate(z: float) -> tuple[int, float]:
    """The column of a history at which the step holding z starts, and how far into that step z is."""
    position = (1 / math.sqrt(math.sqrt(1 + z)) - _FIRST) / _STEP
    step = min(int(position), _STEPS - 1)
    return 2 * step, position - step


@inline
def _hermite(t: float, start: float, end: float, start_slope: float, end_slope: float) -> float:
    rise = end - start
    return start + t * rise + t * (1 - t) * ((1 - t) * (start_slope - rise) - t * (end_slope - rise))


@inline
def _solution(history: Array, z: float, own: int, other: int, factor: int) -> float:
    """Row ``own`` of a history at z. Its slope is row ``factor`` times row ``other``."""
    i, t = _locate(z)
    slopes = history[factor, i] * history[other, i], history[factor, i + 2] * history[other, i + 2]
    return _hermite(t, history[own, i], history[own, i + 2], slopes[0], slopes[1])


@kernel
def growth_factor(history: Array, z: float) -> float:
    """The growth factor D, which tends to a in the matter era."""
    return _solution(history, z, _GROWTH, _MOMENTUM, _DRIFT)


@kernel
def growth(row: Array, history: Array, z: float) -> tuple[float, float]:
    """D, and the rate f = dln D/dln a."""
    d, p = growth_factor(history, z), _solution(history, z, _MOMENTUM, _GROWTH, _KICK)
    return d, p * (1 + z) ** 2 * 100 / (hubble(row, z) * d)


@kernel
def comoving_distance(row: Array, history: Array, z: float) -> float:
    """The radial comoving distance χ(z) in Mpc."""
    # Whole steps down to the next node, then Simpson's rule over the rest.
    i = _locate(z)[0] + 2
    u = 1 / math.sqrt(math.sqrt(1 + z))
    middle = (u + _U[i]) / 2
    slowness = history[_SLOWNESS, i] / _STEP
    slowness += 1600 / (middle**5 * hubble(row, 1 / middle**4 - 1)) + 400 / (u**5 * hubble(row, z))
    elapsed = history[_DISTANCE, -1] - history[_DISTANCE, i] + (_U[i] - u) * slowness / 6
    return SPEED_OF_LIGHT / 100 * elapsed


@kernel
def transverse_distance(row: Array, chi: float) -> float:
    """The comoving angular diameter distance D_M in Mpc, for a radial distance χ."""
    if row[OMK] == 0:
        return chi
    radius = SPEED_OF_LIGHT / (row[H0] * math.sqrt(abs(row[OMK])))
    return radius * (math.sinh(chi / radius) if row[OMK] > 0 else math.sin(chi / radius))


HUBBLE, RADIAL, TRANSVERSE, GROWTH, RATE = range(5)


@kernel
def tabulate(rows: Array, z: Array) -> Array:
    """H, χ, D_M, D and f as [quantity, cosmology, z]."""
    table = np.empty((5, len(rows), z.size))
    for n, row in enumerate(rows):
        history = solve_history(row)
        for i in range(z.size):
            table[HUBBLE, n, i] = hubble(row, z[i])
            table[RADIAL, n, i] = comoving_distance(row, history, z[i])
            table[TRANSVERSE, n, i] = transverse_distance(row, table[RADIAL, n, i])
            table[GROWTH, n, i], table[RATE, n, i] = growth(row, history, z[i])
    return table
