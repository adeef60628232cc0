"""The Limber integral of cosmic shear with NLA or TATT intrinsic alignments, for any curvature.

    C_ℓ^ij = (ℓ + 2)!/(ℓ − 2)!/(ℓ + ½)⁴ ∫ dχ q_i q_j P((ℓ + ½)/D_M, z) / D_M²
    q_i = (3/2) Ωm (H0/c)² (1 + z) D_M² ∫_χ dχ' N_i(> z')/D_M'²
          − A C₁ρ Ωm/D(z) [(1 + z)/(1 + z_pivot)]^η n_i dz/dχ

N(> z) is the share of a bin's galaxies beyond z. TATT adds the two fields of ``shear_tidal``, whose spectra
grow as D⁴. Their weights are b_TA times the second line of q_i, and

    5 A₂ C₁ρ Ωm/D²(z) [(1 + z)/(1 + z_pivot)]^η₂ n_i dz/dχ

Three grids in redshift keep it cheap. The theory gives P and distances on the coarsest. The sum over ℓ, which
no nuisance parameter enters, is done on the ``nodes``. The weights q, which are as rough as n(z), live in
narrow ``cells``.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cobaya_emu.cosmology.background import SPEED_OF_LIGHT
from cobaya_emu.emulation.interpolation import uniform_stencil
from cobaya_emu.emulation.kernels import Array, add_rows, dot, exp, inline, kernel, log, matrix, pack, vector
from cobaya_emu.likelihoods import shear_angles
from cobaya_emu.likelihoods.shear_tidal import FIELDS, continue_linearly, loop_weights, tidal_spectra

# The model's parameters, in order: A_IA, eta_IA, A2_IA, eta2_IA and b_TA; the offset of ξ+; each bin's shift;
# each bin's m.
AMPLITUDE, ETA, TORQUE, TORQUE_ETA, DENSITY_WEIGHT, OFFSET, FIRST_SHIFT = range(7)
NOT_NEEDED = np.empty(0)
K_MIN = 1e-3  # 1/Mpc; beyond both ends of its table, P is a power law
Z_MAX = 6.0
MAX_SHIFT = 0.3
ALIGNMENT = 0.0138768  # C₁ρ_crit, for C₁ = 5e-14 Mpc³/(h² M☉)
_K_GROWTH = 4e-3  # where P grows linearly, well inside the horizon
_LN_STEP = 0.11  # of k, and of ℓ + ½
_REDSHIFTS, _NODES, _CELLS = 12, 48, 256
_Z_STEP = 0.002  # of the tables of N(> z)
_TAPS = 6
_TERMS = ((0, 0), *FIELDS)  # the two fields of each spectrum

_CONSTANTS, _LN_K, _TO_NODES, _TO_EDGES, _FROM_NODES, _OPERATOR, _B_SIGNS = range(7)
_BEYOND, _EDGES, _CENTRES, _PAIRS, _COLUMNS = range(7, 12)
_WIDTH, _LENSING, _STEP, _ALIGNING, _TORQUING = range(5)  # the rows of ``Sky.cells``


class Theory(NamedTuple):
    """One cosmology, at a ``Limber``'s ``z`` and ``k``."""

    power: Array  # [z, k]: the nonlinear spectrum of all matter, in Mpc³
    radial: Array  # χ in Mpc
    transverse: Array  # D_M in Mpc
    omegam: float
    hubble: float  # H0 in km/s/Mpc
    linear: Array = NOT_NEEDED  # [k]: the linear spectrum today. Without it there are no TATT terms


class Sky(NamedTuple):
    """All that the shear correlations need from one cosmology."""

    transfer: Array  # [spectrum, angular bin, node]: P/D_M², summed over ℓ
    cells: Array  # [row, cell]


class Limber:
    """The integral for the ``sources`` (z, n) and some points: each a ``pair`` of them and an angular bin.

    ``statistic`` and ``edges`` are as in ``ShearData``. The theory is needed at ``z`` and, up to ``k_max`` in
    1/Mpc, at ``k``. Compiled code takes the points in ``order``, and ``spans`` has each pair's two bins and
    its stretch of that order.
    """

    def __init__(
        self,
        sources: Sequence[tuple[Array, Array]],
        pair: Array,
        statistic: Array,
        edges: Array,
        *,
        z_pivot: float,
        k_max: float,
        flat_sky: bool = False,
    ) -> None:
        beyond = np.array([_share_beyond(z, n) for z, n in sources])
        if (excess := np.abs(beyond[:, round(Z_MAX / _Z_STEP)]).max()) > 1e-3:
            raise ValueError(f"{excess:.2%} of a source bin is beyond z = {Z_MAX:g}, where the model ends")
        last = _Z_STEP * np.flatnonzero((np.abs(beyond) > 1e-5).any(0))[-1]
        top = min(round(last + MAX_SHIFT, 2), Z_MAX)
        self.z = _spaced(0, top, _REDSHIFTS, 0.6)
        self.k = k_max * np.exp(-_LN_STEP * np.arange(math.log(k_max / K_MIN) // _LN_STEP, -1, -1))
        cell_edges = _spaced(0, top, _CELLS + 1, 0.25)
        centres = (cell_edges[1:] + cell_edges[:-1]) / 2
        nodes = _spaced(centres[0], centres[-1], _NODES, 0.04)

        angular, columns = np.unique(np.c_[statistic, edges], axis=0, return_inverse=True)
        self.ell, self.ell_weights = shear_angles.multipoles(edges.min())
        place = np.log((self.ell + 0.5) / 2.5) / _LN_STEP
        spin = (self.ell - 1) * self.ell * (self.ell + 1) * (self.ell + 2) / (self.ell + 0.5) ** 4
        self._to_ell = spin[:, None] * _spline(np.arange(place[-1] + 1), place)
        summand = shear_angles.summand(angular[:, 0].astype(int), angular[:, 1:], self.ell, flat_sky)

        self._pair, self._plus, self.order = pair, statistic == 0, np.lexsort(pair.T[::-1])
        self.pairs, starts = np.unique(pair[self.order], axis=0, return_index=True)
        self.spans = np.c_[self.pairs, starts, np.r_[starts[1:], len(pair)]]
        self._parts: list[Any] = [
            [math.log(2.5 / self.k[0]), np.abs(np.log(self.k / _K_GROWTH)).argmin()],
            np.log(self.k),
            _spline(np.log1p(self.z), np.log1p(nodes)),
            _spline(np.log1p(self.z), np.log1p(cell_edges)).T,
            _spline(np.log(nodes + 0.04), np.log(centres + 0.04)),
            summand * self.ell_weights @ self._to_ell,
            1 - 2 * angular[:, 0],  # ξ± has E ± B
            beyond,
            cell_edges,
            [1 + centres, np.log((1 + centres) / (1 + z_pivot))],
            self.spans,
            columns.ravel()[self.order],
        ]
        self.packed = pack(self._parts)

    def sky(self, theory: Theory) -> Sky:
        """The part of the integral that no nuisance parameter enters."""
        return _sky(self.packed, theory)

    def model(self, sky: Sky, every: Array) -> Array:
        """ξ± at the points, for the values of ``every`` parameter of the model."""
        xi = np.empty(self.order.size)
        xi[self.order] = correlate(self.packed, *sky, every)
        return xi * _calibration(every, self._pair) + every[OFFSET] * self._plus

    def spectra(self, theory: Theory, every: Array) -> Array:
        """The E modes' C_ℓ as [``pairs``, ``ell``], for the values of ``every`` parameter of the model."""
        count, order = self._to_ell.shape[1], np.arange(len(self.pairs))
        parts = self._parts.copy()
        parts[_OPERATOR], parts[_COLUMNS] = np.eye(count), np.tile(np.arange(count), order.size)
        parts[_PAIRS], parts[_B_SIGNS] = (
            np.c_[self.pairs, count * order, count * (order + 1)],
            np.zeros(count),
        )
        packed = pack(parts)
        on_nodes = correlate(packed, *_sky(packed, theory), every).reshape(-1, count)
        return _calibration(every, self.pairs)[:, None] * on_nodes @ self._to_ell.T


def _sky(packed: Array, theory: Theory) -> Sky:
    return Sky(*_project(packed, loop_weights(_LN_STEP) if theory.linear.size else NOT_NEEDED, *theory))


def _calibration(every: Array, pair: Array) -> Array:
    """(1 + m_i)(1 + m_j)."""
    return (1 + every[(FIRST_SHIFT + every.size) // 2 + pair]).prod(1)


def _spaced(first: float, last: float, count: int, softening: float) -> Array:
    """Redshifts whose spacing grows as z + ``softening``."""
    z = np.geomspace(first + softening, last + softening, count) - softening
    z[[0, -1]] = first, last
    return z


def _spline(nodes: Array, x: Array) -> Array:
    """The matrix [x, node] of quintic spline interpolation."""
    from scipy.interpolate import make_interp_spline

    return make_interp_spline(nodes, np.eye(nodes.size), 5)(x)


def _share_beyond(z: Array, n: Array) -> Array:
    """N(> z) at the multiples of ``_Z_STEP``, for an n(z) that falls to zero one step past its samples.

    On an even grid a cubic spline keeps the samples' mean redshift; on others it could overshoot.
    """
    from scipy.interpolate import CubicSpline, PchipInterpolator

    steps = np.diff(z)
    curve = CubicSpline if steps.max() < 1.5 * steps.min() else PchipInterpolator
    z, n = np.r_[z, z[-1] + steps[-1]], np.r_[n, 0]
    if z[0] > steps[0] / 4:
        z, n = np.r_[max(z[0] - steps[0], 0), z], np.r_[0, n]
    below = curve(z, n / n.max()).antiderivative()
    grid = _Z_STEP * np.arange(round((Z_MAX + MAX_SHIFT) / _Z_STEP) + 2)
    return 1 - below(np.clip(grid, z[0], z[-1])) / below(z[-1])


@kernel
def _project(
    packed: Array,
    loops: Array,
    power: Array,
    radial: Array,
    transverse: Array,
    omegam: float,
    hubble: float,
    linear: Array,
) -> tuple[Array, Array]:
    constants, to_nodes = vector(packed, _CONSTANTS), matrix(packed, _TO_NODES)
    operator, (redshifts, size) = matrix(packed, _OPERATOR), power.shape
    ln_power, decay = np.empty((redshifts, size)), np.empty(redshifts)  # 1/D
    for i in range(redshifts):
        decay[i] = math.sqrt(power[0, int(constants[1])] / power[i, int(constants[1])])
        for j in range(size):
            ln_power[i, j] = log(power[i, j])

    # ℓ + ½ and k have the same logarithmic step, so one set of Lagrange weights serves every ℓ of a node.
    ln_distance = np.empty(_NODES)
    for node in range(_NODES):
        ln_distance[node] = math.log(dot(to_nodes[node], transverse))
    first, taps = uniform_stencil((constants[0] - ln_distance) / _LN_STEP, _TAPS)

    count = operator.shape[1]
    transfer = np.empty((len(_TERMS) if linear.size else 1, len(operator), _NODES))
    row, padded, spectrum = np.empty(size), np.empty(count + _TAPS), np.empty(count)
    for node in range(_NODES):
        row[:] = 0.0
        add_rows(to_nodes[node], ln_power, row)
        continue_linearly(row, first[node], padded)
        _shift(padded, taps[node], spectrum)
        for i in range(count):
            spectrum[i] = exp(spectrum[i] - 2 * ln_distance[node])
        for column in range(len(operator)):
            transfer[0, column, node] = dot(spectrum, operator[column])

    if linear.size:
        lowest, signs, b_modes = first.min(), vector(packed, _B_SIGNS), np.empty(count)
        tidal = tidal_spectra(
            loops, vector(packed, _LN_K), linear, lowest, first.max() - lowest + padded.size
        )
        both = np.empty((3, count))  # E − B, E and E + B
        for node in range(_NODES):
            scale = math.exp(-2 * ln_distance[node]) / dot(to_nodes[node], decay) ** 4
            for term in range(1, len(_TERMS)):
                _shift(tidal[0, term - 1][first[node] - lowest :], taps[node], both[1])
                _shift(tidal[1, term - 1][first[node] - lowest :], taps[node], b_modes)
                for i in range(count):
                    both[0, i], both[2, i] = both[1, i] - b_modes[i], both[1, i] + b_modes[i]
                for column in range(len(operator)):
                    transfer[term, column, node] = scale * dot(both[1 + int(signs[column])], operator[column])
    return transfer, _cells(packed, radial, transverse, decay, omegam, hubble)


@inline
def _shift(values: Array, taps: Array, out: Array) -> None:
    """out[i] = Σ taps[n] values[i + n]."""
    for i in range(out.size):
        total = 0.0
        for tap in range(_TAPS):
            total += taps[tap] * values[i + tap]
        out[i] = total


@kernel
def _cells(
    packed: Array, radial: Array, transverse: Array, decay: Array, omegam: float, hubble: float
) -> Array:
    """``Sky.cells``, from χ, D_M and 1/D at the theory's redshifts."""
    to_edges, centres = matrix(packed, _TO_EDGES), matrix(packed, _CENTRES)
    at_edges = np.zeros((3, _CELLS + 1))
    add_rows(radial, to_edges, at_edges[0])
    add_rows(transverse, to_edges, at_edges[1])
    add_rows(decay, to_edges, at_edges[2])
    chi, distance = at_edges[0], at_edges[1]
    cells = np.zeros((5, _CELLS))
    for c in range(_CELLS):
        middle = (distance[c] + distance[c + 1]) / 2
        cells[_WIDTH, c] = chi[c + 1] - chi[c]
        cells[_LENSING, c] = 1.5 * omegam * (hubble / SPEED_OF_LIGHT * middle) ** 2 * centres[0, c]
        decayed = (at_edges[2, c] + at_edges[2, c + 1]) / 2
        cells[_ALIGNING, c] = -ALIGNMENT * omegam * decayed / cells[_WIDTH, c]
        cells[_TORQUING, c] = -5 * decayed * cells[_ALIGNING, c]
        if c + 1 < _CELLS:  # ∫ dχ/D_M², from this cell's middle to the next one's
            cells[_STEP, c] = (chi[c + 2] - chi[c]) / (middle * (distance[c + 1] + distance[c + 2]))
    return cells


@kernel
def correlate(packed: Array, transfer: Array, cells: Array, every: Array) -> Array:
    """ξ± at the ordered points, for a ``Sky`` and ``every`` parameter of the model, before m and the offset.

    n(z) becomes n(z − shift), cut at z = 0 and normalised again. No shift may exceed ``MAX_SHIFT``.
    """
    table, edges, centres = matrix(packed, _BEYOND), vector(packed, _EDGES), matrix(packed, _CENTRES)
    aligning, torquing, beyond = np.empty(_CELLS), np.empty(_CELLS), np.empty(_CELLS + 1)
    tidal = len(transfer) > 1
    weights = np.empty((len(table), 3 if tidal else 1, _CELLS))  # of each field
    for c in range(_CELLS):
        aligning[c] = every[AMPLITUDE] * cells[_ALIGNING, c] * exp(every[ETA] * centres[1, c])
    for c in range(_CELLS if tidal else 0):
        torquing[c] = every[TORQUE] * cells[_TORQUING, c] * exp(every[TORQUE_ETA] * centres[1, c])
    for source in range(len(table)):
        for c in range(_CELLS + 1):
            place = max(edges[c] - every[FIRST_SHIFT + source], 0.0) / _Z_STEP
            i = np.uint32(place)
            beyond[c] = table[source, i] + (place - i) * (table[source, i + np.uint32(1)] - table[source, i])
        integral, scale = 0.0, 1 / beyond[0]
        for c in range(_CELLS - 1, -1, -1):
            integral += cells[_STEP, c] * beyond[c + 1]
            weights[source, 0, c] = scale * (
                cells[_LENSING, c] * integral + aligning[c] * (beyond[c] - beyond[c + 1])
            )
        for c in range(_CELLS if tidal else 0):
            share = scale * (beyond[c] - beyond[c + 1])
            weights[source, 1, c] = every[DENSITY_WEIGHT] * aligning[c] * share
            weights[source, 2, c] = torquing[c] * share

    from_nodes, spans, columns = matrix(packed, _FROM_NODES), matrix(packed, _PAIRS), vector(packed, _COLUMNS)
    xi, product, on_nodes = np.zeros(columns.size), np.empty(_CELLS), np.empty(_NODES)
    for pair in range(len(spans)):
        first, second = weights[int(spans[pair, 0])], weights[int(spans[pair, 1])]
        for term in range(len(transfer)):
            a, b = _TERMS[term]
            crossed = 1.0 if a != b else 0.0
            for c in range(_CELLS):
                product[c] = (first[a, c] * second[b, c] + crossed * first[b, c] * second[a, c]) * cells[
                    _WIDTH, c
                ]
            on_nodes[:] = 0.0
            add_rows(product, from_nodes, on_nodes)
            for point in range(int(spans[pair, 2]), int(spans[pair, 3])):
                xi[point] += dot(on_nodes, transfer[term, int(columns[point])])
    return xi
