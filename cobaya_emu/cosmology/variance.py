"""The variance of the linear density field in spheres."""

import math

from cobaya_emu.cosmology import grid
from cobaya_emu.emulation.kernels import Array, exp, inline, kernel, polynomial

R_RANGE = 0.5, 200.0  # Mpc; the grid resolves the window for these radii
_MEASURE = grid.X**3 * grid.LN_X_STEP / (2 * math.pi**2)
_SINC_SERIES = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(9))


@inline
def _window_squared(y: float) -> float:
    """W²(y), fading into its average over an oscillation where the grid would alias it."""
    # A series at y/16, doubled four times, vectorises where sin and cos do not.
    near = min(max(y, 1e-2), 22.0)
    sine = near / 16 * polynomial(_SINC_SERIES, (near / 16) ** 2)
    cosine = math.sqrt(1 - sine * sine)
    for _ in range(4):
        sine, cosine = 2 * sine * cosine, 1 - 2 * sine * sine
    resolved = exp(-((y / 14) ** 6))
    ratio = 9 * (sine - near * cosine) ** 2 * resolved + (
        4.5 * (1 + y * y) * (1 - resolved) if y > 1 else 0.0
    )
    return ratio / max(y, 1e-2) ** 6


@kernel
def sigma(power: Array, stretch: float, radius: float) -> float:
    """σ(R) for R in Mpc, from P in Mpc³ on the whole grid (COMET v2, Eq. 4)."""
    total = 0.0
    for i in range(grid.SIZE):
        total += _MEASURE[i] * power[i] * _window_squared(grid.X[i] * radius / stretch)
    return math.sqrt(total / stretch**3)
