"""From a table to multipoles: bias, resummation, damping and the Alcock–Paczynski distortion.

One kernel serves the full model and the templates of analytic marginalisation. The model is linear in
``LINEAR``, and the kernel returns any linear combinations of those terms.
"""

import math
from functools import cache

import numpy as np

from cobaya_emu.cosmology import grid
from cobaya_emu.emulation.domain import OutOfRange
from cobaya_emu.emulation.kernels import Array, add_rows, exp, inline, kernel
from cobaya_emu.galaxy import table as layout

EFT, VDG, REAL = range(3)
MODELS = {"eft": EFT, "vdg": VDG, "real": REAL}
# The parameters that the model is not linear in. sigma_r = c σ_z / H(z) is the redshift error as a length.
NONLINEAR = ("b1", "b2", "g2", "avir", "sigma_r")
# A term is a row of weights: for the part without these parameters, then for each. Noise is over n̄.
LINEAR = ("g21", "c0", "c2", "c4", "cnlo", "NP0", "NP20", "NP22")
PARAMETERS = {
    "eft": ("b1", "b2", "g2", "g21", "c0", "c2", "c4", "cnlo", "NP0", "NP20", "NP22"),
    "vdg": ("b1", "b2", "g2", "avir", "g21", "c0", "c2", "c4", "NP0", "NP20", "NP22"),
    "real": ("b1", "b2", "g2", "g21", "c0", "NP0", "NP20"),
}
MAX_ELL, MAX_NODES = 8, 64
_R1 = 7  # the block that g21 multiplies


def model_code(model: str) -> int:
    """The kernels' number for a model's name."""
    if model not in MODELS:
        raise ValueError(f"unknown galaxy model {model!r}; known: {', '.join(MODELS)}")
    return MODELS[model]


@inline
def node_count(k: float, virial: float, smearing: float, anisotropy: float) -> float:
    """The nodes in μ that keep P0, P2 and P4 to 0.02% up to k, in 1/Mpc; the constants are fitted.

    ``virial`` is f avir and ``smearing`` is √(σ_r² + f²σv²), in observed Mpc; ``anisotropy`` is q∥/q⊥.
    """
    damping = 4 + k * math.sqrt((2.1 * virial) ** 2 + (1.35 * smearing) ** 2)
    return max(damping, 5 + 45 * k * abs(math.log(anisotropy)))


def too_sharp(nodes: float) -> OutOfRange:
    """The error for damping that ``MAX_NODES`` cannot resolve."""
    return OutOfRange(
        "nodes in mu", nodes, 1, MAX_NODES, "the galaxy model: k times avir or sigma_z is too large"
    )


@cache
def angular_rule(ells: tuple[int, ...], *, nodes: int = 6) -> Array:
    """Gauss–Legendre nodes μ in row 0, then the weights that turn P(μ) into each multipole.

    ``nodes`` is for ℓ ≤ 4; higher multipoles get more.
    """
    if not ells or any(ell not in range(0, MAX_ELL + 1, 2) for ell in ells):
        raise ValueError(f"multipoles must be even, from 0 to {MAX_ELL}, not {ells}")
    count = nodes + max(0, int(max(ells)) - 4)
    mu, weights = (half[count:] for half in np.polynomial.legendre.leggauss(2 * count))
    return np.array([mu, *((2 * ell + 1) * weights * np.polynomial.Legendre.basis(ell)(mu) for ell in ells)])


@inline
def _block_weights(b1: float, b2: float, g2: float, f: float, mu2: float, vdg: bool) -> tuple[float, ...]:
    """What multiplies each block in P_loop, less VDG∞'s ΔP (COMET v2, Eq. 23), at g21 = 0."""
    t = 1 - mu2
    m, n = f * mu2, f * f * mu2 * t
    z1 = b1 + m
    a = (1 + m) * z1
    g = 2 * b1 / 7 + g2 + 4 * m / 7 + f * m * (1 + mu2) / 4
    r1 = z1 * (10 * b1 / 21 - 24 * g2 / 7 + (12 * b1 * m - 2 * m - 6 * n) / 7)
    d = f * m if vdg else 0.0
    l4, l5_mu = ((35 * mu2 - 30) * mu2 + 3) / 8, ((63 * mu2 - 70) * mu2 + 15) * mu2 / 8
    l6 = (((231 * mu2 - 315) * mu2 + 105) * mu2 - 5) / 16
    return (
        b2 * b2 / 2,
        2 * b2 * g - d * (m * m * (17 * mu2 - 15) / 2 - 6 * b1 * m * t - b1 * b1 * (1 + mu2) / 2),
        2 * g * g + n * n / 16 - d * n * (7 * mu2 - 3) / 2,
        2 * b2 * a + d * 2 * mu2 * z1 * z1,
        4 * a * g - d * 4 * m * t * z1,
        2 * a * a - d * 2 * mu2 * z1 * z1,
        (n - d * t) * z1 * z1 / 2,
        r1,
        6 / 7 * z1 * z1 * (1 + 2 * m),
        -d * (2 * b1 * f * l4 + 3 * f * f * l5_mu),
        d * f * f * l6,
    )


@kernel
def _resum(table: Array, model: int, bias: Array, f: float, mu2: float, out: Array) -> None:
    """Write, for the leading nodes at one μ: tree level plus loops, the g21 term, and P_LO."""
    header, x, z1 = table[0], layout.nodes_of(table[0]), bias[0] + f * mu2
    weights = np.array((z1 * z1, *_block_weights(bias[0], bias[1], bias[2], f, mu2, model == VDG)))
    damping = (1 + f * mu2 * (2 + f)) * header[layout.SIGMA2]
    damping = (damping + f * f * mu2 * (mu2 - 1) * header[layout.DELTA_SIGMA2]) / header[layout.STRETCH] ** 2
    out[:] = 0.0
    main, third, leading = out[0], out[1], out[2]
    add_rows(weights, table[layout.SMOOTH : layout.FULL], main)
    add_rows(weights, table[layout.FULL :], third)
    # Loops over few arrays at a time, since those are the ones that the compiler vectorises.
    for i in range(main.size):
        leading[i] = exp(-damping * x[i] ** 2)
    for i in range(main.size):
        wiggles = table[layout.FULL, i] - table[layout.SMOOTH, i]
        main[i] += leading[i] * (third[i] - main[i] + z1 * z1 * damping * x[i] ** 2 * wiggles)
    for i in range(main.size):
        smooth = table[layout.SMOOTH + 1 + _R1, i]
        third[i] = 4 * z1 * (smooth + leading[i] * (table[layout.FULL + 1 + _R1, i] - smooth))
    for i in range(main.size):
        smooth = table[layout.SMOOTH, i]
        leading[i] = smooth + leading[i] * (table[layout.FULL, i] - smooth)


@inline
def _combine(
    term: Array, parts: Array, k: Array, to_true2: float, mu2: float, nlo: float, out: Array
) -> None:
    """One term's clustering from the ``parts`` of ``_resum``, at true wavenumbers k √``to_true2``."""
    l2, l4 = (3 * mu2 - 1) / 2, ((35 * mu2 - 30) * mu2 + 3) / 8
    base, g21 = term[0], term[1]
    counter2, counter4 = -2 * to_true2 * (term[2] + term[3] * l2 + term[4] * l4), term[5] * nlo * to_true2**2
    for i in range(out.size):
        k2 = k[i] * k[i]
        out[i] = base * parts[0, i] + g21 * parts[1, i] + k2 * (counter2 + counter4 * k2) * parts[2, i]


@kernel
def project(
    table: Array,
    model: int,
    bias: Array,
    terms: Array,
    k: Array,
    unit: float,
    q_par: float,
    q_perp: float,
    angles: Array,
    out: Array,
) -> float:
    """Write the multipoles [term, ell, k] at observed wavenumbers k ≥ 0 (COMET v2, Eqs. 16–32).

    ``bias`` holds ``NONLINEAR``, ``terms`` is [term, 1 + ``LINEAR``] and ``angles`` is an
    ``angular_rule``. Lengths are in Mpc/``unit``, so ``unit`` is 1 or h. Returns 0, or the largest
    true k in 1/Mpc if the table does not reach it.
    """
    header = table[0]
    stretch, f = header[layout.STRETCH], 0.0 if model == REAL else header[layout.RATE]
    reach = 0.0
    for i in range(k.size):
        reach = max(reach, k[i])
    reach *= unit / min(q_par, q_perp)
    if not reach <= header[layout.K_MAX] * (1 + 1e-12):
        return reach
    x, density = layout.nodes_of(header), header[layout.DENSITY]
    count = min((int(density * grid.position(reach * stretch)) + 11) // 8 * 8, table.shape[1])

    on_nodes, on_k, summed = np.empty((3, count)), np.zeros((3, k.size)), np.empty(count)
    first, weights = np.empty(k.size, np.uint32), np.empty((grid.TAPS, k.size))
    power, factor = np.empty(k.size), np.empty(k.size)
    streaming = f * f if model == VDG else 0.0
    out[:] = 0.0
    for node in range(angles.shape[1]):
        observed = angles[0, node] ** 2
        dilation2 = observed / q_par**2 + (1 - observed) / q_perp**2
        mu2 = observed / (q_par**2 * dilation2)
        to_grid, nlo = math.sqrt(dilation2) * unit * stretch, (f * f * mu2 * (bias[0] + f * mu2)) ** 2
        _resum(table, model, bias, f, mu2, on_nodes)
        grid.locate(k, to_grid, density, first, weights)
        for i in range(k.size):  # below the grid the spectrum is proportional to k
            factor[i] = unit**3 * min(1.0, k[i] * (to_grid / grid.X[2]))
        _damp(factor, k, header[layout.SIGMA_V2] * unit**2, bias, streaming, mu2 * dilation2)

        # Interpolation is the costly step: a whole model takes one, and all its templates share two.
        interpolated = False
        for t in range(len(terms)):
            if terms[t, 0]:
                _combine(terms[t], on_nodes, x, (unit * stretch) ** -2, mu2, nlo, summed)
                grid.interpolate(summed, first, weights, power)
            else:
                if not interpolated:
                    grid.interpolate(on_nodes[1], first, weights, on_k[1])
                    grid.interpolate(on_nodes[2], first, weights, on_k[2])
                    interpolated = True
                _combine(terms[t], on_k, k, dilation2, mu2, nlo, power)
            noise0, noise2 = terms[t, 6], dilation2 * (terms[t, 7] + terms[t, 8] * (3 * mu2 - 1) / 2)
            for i in range(k.size):
                power[i] = factor[i] * power[i] + noise0 + noise2 * k[i] * k[i]
            for ell in range(len(angles) - 1):
                weight = angles[1 + ell, node] / (q_par * q_perp**2)
                for i in range(k.size):
                    out[t, ell, i] += weight * power[i]
    return 0.0


@inline
def _damp(factor: Array, k: Array, sigma_v2: float, bias: Array, f2: float, parallel2: float) -> None:
    """Apply W∞ (COMET v2, Eq. 16) and redshift errors; ``parallel2`` is (true k∥ / observed k)²."""
    if f2 or bias[4]:
        virial, dispersion = f2 * parallel2 * bias[3] ** 2, f2 * parallel2 * sigma_v2
        smearing = parallel2 * bias[4] ** 2
        for i in range(k.size):
            k2 = k[i] * k[i]
            kurtosis = 1 / (1 + k2 * virial)
            factor[i] *= math.sqrt(kurtosis) * exp(-k2 * (dispersion * kurtosis + smearing))


@inline
def distortion(header: Array, hubble_fid: float, distance_fid: float, unit: float) -> tuple[float, float]:
    """q∥ and q⊥ (COMET v2, Eqs. 30, 31), for a fiducial H and D_M in lengths of Mpc/unit."""
    q_par = hubble_fid * unit / header[layout.HUBBLE]
    return q_par, header[layout.DISTANCE] * unit / distance_fid if distance_fid > 0 else q_par


@inline
def set_term(term: Array, base: float, linear: Array, clustering: float, noise: float) -> None:
    """Fill one row of ``terms`` from the values of ``LINEAR``, weighting its clustering and noise parts."""
    term[0] = base * clustering
    for i in range(len(LINEAR)):
        term[1 + i] = linear[i] * (noise if i >= len(LINEAR) - 3 else clustering)


def beyond_table(k: float, k_max: float) -> OutOfRange:
    """The error for a true wavenumber, in 1/Mpc, that a table does not reach."""
    return OutOfRange("k", k, 0, k_max, "the galaxy model, in 1/Mpc and after the AP distortion")
