"""All that the galaxy model needs from a cosmology at one redshift, as one array on the k grid.

A table is [row, node]. Row 0 is a header of scalars. Then come the linear cb spectrum and its eleven
loop blocks (``loops.BLOCKS``), first without wiggles and then with. Units are Mpc.

An emulated table has the grid's own nodes. A direct one has ``FINE_X``, since its spectrum may have any
small features, and the loops magnify those up to fiftyfold in P4.
"""

import math

import numpy as np

from cobaya_emu.cosmology import grid
from cobaya_emu.cosmology.variance import sigma
from cobaya_emu.emulation.kernels import Array, dot, inline, kernel

NODES = 136  # reaches k = 0.5/Mpc for the largest sound horizon
FINE_DENSITY = 2
FINE_X = grid.at_positions(np.arange(FINE_DENSITY * grid.SIZE) / FINE_DENSITY)
BLOCK_COUNT = 11
SMOOTH, FULL, ROWS = 1, 2 + BLOCK_COUNT, 3 + 2 * BLOCK_COUNT
# The header. DENSITY is the nodes per step of the grid. SIGMA8 and SIGMA12 are of the cb spectrum at Z.
STRETCH, DENSITY, K_MAX, RATE, SIGMA2, DELTA_SIGMA2, SIGMA_V2 = range(7)
Z, HUBBLE, DISTANCE, H, SIGMA8, SIGMA12 = range(7, 13)

_SEPARATION, _BAO_SCALE = 0.14, 158.0  # ks in 1/Mpc and rB in Mpc, of the infrared resummation


def _infrared_rule(count: int) -> tuple[Array, Array, Array]:
    """Nodes q, and the weights that turn P_nw(q) into Σ² and δΣ²."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    q, dq = _SEPARATION * (nodes + 1) / 2, _SEPARATION * weights / 2
    y = q * _BAO_SCALE
    j0 = np.sin(y) / y
    j2 = 3 * (j0 - np.cos(y)) / y**2 - j0
    return q, dq * (1 - j0 + 2 * j2) / (6 * math.pi**2), dq * j2 / (2 * math.pi**2)


_Q, _SIGMA2_WEIGHTS, _DELTA_SIGMA2_WEIGHTS = _infrared_rule(24)
_SIGMA_V2_WEIGHTS = grid.X * grid.LN_X_STEP / (6 * math.pi**2)


@inline
def nodes_of(header: Array) -> Array:
    """k · stretch at the nodes of the table with this ``header``, and beyond them."""
    return grid.X if header[DENSITY] == 1 else FINE_X


@kernel
def start_header(
    table: Array, smooth: Array, full: Array, stretch: float, density: int, rate: float, k_max: float
) -> None:
    """Fill the header up to ``SIGMA_V2``, from P_nw and P on the whole grid.

    Σ² and δΣ² damp the BAO across and along the line of sight; σv² is COMET v2's Eq. 17.
    """
    header = table[0]
    header[:] = np.nan
    first, weights = grid.stencil(_Q, stretch)
    soft = np.empty(_Q.size)
    grid.interpolate(smooth, first, weights, soft)
    header[STRETCH], header[DENSITY], header[K_MAX], header[RATE] = stretch, density, k_max, rate
    header[SIGMA2], header[DELTA_SIGMA2] = dot(soft, _SIGMA2_WEIGHTS), dot(soft, _DELTA_SIGMA2_WEIGHTS)
    header[SIGMA_V2] = dot(full, _SIGMA_V2_WEIGHTS) / stretch


@kernel
def set_epoch(table: Array, z: float, hubble: float, distance: float, h: float) -> None:
    """Add the background to the header, with H(z) in km/s/Mpc and D_M(z) in Mpc."""
    header = table[0]
    header[Z], header[HUBBLE], header[DISTANCE], header[H] = z, hubble, distance, h


@kernel
def set_amplitudes(table: Array, full: Array) -> None:
    """Complete the header with σ8 and σ12, from P on the whole grid. Multipoles do not need them."""
    header, stretch = table[0], table[0, STRETCH]
    header[SIGMA8], header[SIGMA12] = sigma(full, stretch, 8 / header[H]), sigma(full, stretch, 12.0)
