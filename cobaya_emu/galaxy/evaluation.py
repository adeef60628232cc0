"""One compiled call from cosmologies or tables, and rows of settings, to multipoles.

The kernels return 0, or what stopped them: ``INVALID`` input, minus a number of nodes in μ that no rule
has, NaN for a table that lacks the background they need, or the true k that a table does not reach.
"""

import math
from collections.abc import Sequence

import numpy as np

from cobaya_emu.cosmology import linear
from cobaya_emu.cosmology.background import SPEED_OF_LIGHT
from cobaya_emu.emulation.kernels import Array, inline, kernel, matrix, pack, vector
from cobaya_emu.galaxy import bias, emulator, projection
from cobaya_emu.galaxy import table as layout

# A row of settings is these, then the slots of a basis. An H_fid of 0 means "use q_par and q_perp".
SETTINGS = ("z", "H_fid", "DM_fid", "q_par", "q_perp", "nbar", "sigma_z", "f_out")
Z, H_FID, DM_FID, Q_PAR, Q_PERP, NBAR, SIGMA_Z, F_OUT, FIRST_SLOT = range(len(SETTINGS) + 1)
ORDERS = ("one_loop", "tree", "linear", "no_wiggle")
_ONE_LOOP, _TREE, _LINEAR, _NO_WIGGLE = range(len(ORDERS))
INVALID = -1.0


def pack_options(model: int, order: int, h_units: bool, basis: bias.Basis, limits: Array) -> Array:
    """What does not change from call to call. ``limits`` [2, column] bound the settings."""
    return pack([np.array([model, order, h_units], float), basis.packed, limits])


def pack_rules(rules: Sequence[Array], nodes: Sequence[float]) -> Array:
    """Angular rules, of which the kernels take the first whose ``nodes`` are enough."""
    return pack([np.array(nodes, float), *rules])


@inline
def _largest_k(options: Array, settings: Array, k: Array) -> float:
    """The largest of ``k``, or ``INVALID`` if any input is outside its limits."""
    limits, largest, valid = matrix(options, 2), 0.0, True
    for i in range(k.size):
        largest = max(largest, k[i])
        valid &= 0 <= k[i] < math.inf
    for n in range(settings.shape[0]):
        for i in range(settings.shape[1]):
            for column in range(settings.shape[2]):
                valid &= limits[0, column] <= settings[n, i, column] <= limits[1, column]
    return largest if valid else INVALID


@kernel
def _leading_order(table: Array, order: int, b1: float, f: float, term: Array) -> Array:
    """A table, and weights in ``term``, that give (b1 + fμ²)² P_LO.

    The counterterms are −2k² (c0 + c2 L2 + c4 L4) P_LO, so this is Kaiser's coefficients on P/k².
    """
    edited = table.copy()
    smooth = layout.FULL if order == _LINEAR else layout.SMOOTH
    full = layout.SMOOTH if order == _NO_WIGGLE else layout.FULL
    x = layout.nodes_of(table[0])
    for i in range(table.shape[1]):
        k2 = (x[i] / table[0, layout.STRETCH]) ** 2
        edited[layout.SMOOTH, i], edited[layout.FULL, i] = table[smooth, i] / k2, table[full, i] / k2
    weight, term[0] = -term[0] / 2, 0.0
    term[2] = weight * (b1 * b1 + 2 * b1 * f / 3 + f * f / 5)
    term[3], term[4] = weight * (4 * b1 * f / 3 + 4 * f * f / 7), weight * 8 * f * f / 35
    return edited


@kernel
def _project_setting(
    table: Array, options: Array, setting: Array, k: Array, k_max: float, rules: Array, out: Array
) -> float:
    """Write the multipoles [1, ell, k] for one row of settings."""
    header, basis = table[0], vector(options, 1)
    model, order = int(vector(options, 0)[0]), int(vector(options, 0)[1])
    unit = header[layout.H] if vector(options, 0)[2] else 1.0
    f = 0.0 if model == projection.REAL else header[layout.RATE]
    q_par, q_perp = setting[Q_PAR], setting[Q_PERP]
    if setting[H_FID] > 0:
        q_par, q_perp = projection.distortion(header, setting[H_FID], setting[DM_FID], unit)
    sigma_r = SPEED_OF_LIGHT * setting[SIGMA_Z] * unit / header[layout.HUBBLE] if setting[SIGMA_Z] else 0.0
    if math.isnan(unit + q_par + q_perp + sigma_r):
        return math.nan

    canonical, terms = np.empty(bias.SLOTS), np.empty((1, 1 + len(projection.LINEAR)))
    bias.to_canonical(basis, bias.conversion_matrix(basis, f), setting[FIRST_SLOT:].copy(), canonical)
    projection.set_term(terms[0], 1.0, canonical[bias.G21 :], (1 - setting[F_OUT]) ** 2, 1 / setting[NBAR])
    canonical[bias.G21] = sigma_r  # which completes projection.NONLINEAR
    if order != _ONE_LOOP:
        terms[0, 0] *= unit**2
        table = _leading_order(table, order, canonical[bias.B1], f, terms[0])

    dispersion = f * f * header[layout.SIGMA_V2] if model == projection.VDG else 0.0
    virial, smearing = f * canonical[bias.AVIR] / unit, math.sqrt((sigma_r / unit) ** 2 + dispersion)
    needed = projection.node_count(k_max * unit, virial / q_par, smearing / q_par, q_par / q_perp)
    nodes = vector(rules, 0)
    for i in range(nodes.size):
        if nodes[i] >= needed:
            angles = matrix(rules, 1 + i)
            return projection.project(table, model, canonical, terms, k, unit, q_par, q_perp, angles, out)
    reach = k_max * unit / min(q_par, q_perp)
    return reach if reach > header[layout.K_MAX] else -needed


@kernel
def from_cosmologies(
    rows: Array,
    weights: Array,
    loops: Array,
    options: Array,
    settings: Array,
    k: Array,
    rules: Array,
    out: Array,
) -> float:
    """Write ``out`` [batch, z, ell, k]; ``rows`` or ``settings`` [batch, z, column] may be a batch of 1."""
    k_max = _largest_k(options, settings, k)
    if k_max == INVALID:
        return INVALID
    table = np.empty((layout.ROWS, layout.NODES))
    each = len(out) // max(len(rows), 1)  # evaluations per cosmology
    for n in range(len(rows) if each else 0):
        s = linear.solve(rows[n], weights)
        for i in range(settings.shape[1]):
            emulator.fill_spectra(s, loops, settings[0, i, Z], table)
            for m in range(n * each, (n + 1) * each):
                setting = settings[min(m, len(settings) - 1), i]
                status = _project_setting(table, options, setting, k, k_max, rules, out[m, i : i + 1])
                if status != 0:
                    return status
    return 0.0


@kernel
def from_tables(tables: Array, options: Array, settings: Array, k: Array, rules: Array, out: Array) -> float:
    """Like ``from_cosmologies``, for ``tables`` [batch, row, node] at one redshift."""
    k_max = _largest_k(options, settings, k)
    if k_max == INVALID:
        return INVALID
    for m in range(len(out)):
        table, setting = tables[min(m, len(tables) - 1)], settings[min(m, len(settings) - 1), 0]
        status = _project_setting(table, options, setting, k, k_max, rules, out[m])
        if status != 0:
            return status
    return 0.0
