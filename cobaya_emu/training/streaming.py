"""What evolution mapping misses of neutrino free streaming, from linear response.

The mapping takes a spectrum from a universe without dark energy, at equal growth. But how far neutrinos
stream depends on the expansion too. The difference arises late, when neutrinos are slow and gravity is
Newtonian, so it follows from Gilbert's equation in a few milliseconds, with no CAMB run. In superconformal
time s = ∫dt/a², with the source S = (3/2) ωm a δm,

    δcb(s) = ∫ds′ (s − s′) S(s′)        δν(s) = ∫ds′ (s − s′) F(k v (s − s′)) S(s′)

where F is the Fourier transform of the Fermi–Dirac distribution and v = T/m.
"""

from collections.abc import Mapping

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import CubicSpline

from cobaya_emu.cosmology import background as bg
from cobaya_emu.cosmology import grid, mapping
from cobaya_emu.emulation.kernels import Array
from cobaya_emu.training.design import reference_run, unit_cosmology

_LN_A = np.linspace(np.log(0.01), 0, 140)
_LN_X = np.linspace(grid.LN_X[0], grid.LN_X[-1], 56)
_PHASE = np.append(0, np.geomspace(1e-3, 1e3, 1500))
_ORDER = np.arange(1, 400)[:, None]
_TERMS = (-1) ** (_ORDER + 1) * _ORDER / (_ORDER**2 + _PHASE**2) ** 2
_TRANSFORM = _TERMS.sum(axis=0) - _TERMS[-1] / 2  # an alternating sum, stopped half-way through a term
_TRANSFORM /= _TRANSFORM[0]


def residuals(params: Mapping[str, float], z: float, stretch: float) -> tuple[Array, Array, Array]:
    """The inputs of the correction, and on the grid, per unit fν, its ln P_cb and ln(P_total/P_cb)."""
    row = unit_cosmology(params).rows[0]
    shape = {name: params[name] for name in ("ombh2", "omch2", "mnu", "nnu", "num_massive_neutrinos")}
    reference = unit_cosmology(reference_run(shape)["params"]).rows[0]
    history, ln_a = bg.solve_history(row), -np.log1p(z)
    lag = mapping.growth_lag(row, history, z)
    # The reference lags a little too, through its radiation.
    own_lag = mapping.growth_lag(reference, bg.solve_history(reference), max(np.expm1(lag - ln_a), 0.0))
    equal_growth = ln_a - lag + own_lag
    (cb, total), (mapped_cb, mapped_total) = (_evolve(r, np.exp(_LN_X) / stretch) for r in (row, reference))
    excess = np.array([cb(ln_a) - mapped_cb(equal_growth), total(ln_a) - mapped_total(ln_a)])
    on_grid = CubicSpline(_LN_X, excess, axis=1)(grid.LN_X) / mapping.neutrino_fraction(row)
    return mapping.streaming_inputs(row, history, stretch, z, lag), on_grid[0], on_grid[1]


def _evolve(row: Array, k: Array) -> tuple[CubicSpline, CubicSpline]:
    """ln of P_cb over its large-scale limit, and of P_total/P_cb, as functions of ln a to arrays [k]."""
    k, a = np.append(0, k), np.exp(_LN_A)
    background = bg.tabulate(row[None], np.maximum(1 / a - 1, 0))[:, 0]
    pace = 100 / (a**2 * background[bg.HUBBLE])  # ds/dln a
    s = cumulative_trapezoid(pace, _LN_A, initial=0)
    pull = 1.5 * row[bg.OMMH2] * a * pace * np.gradient(_LN_A) * np.append(0.5, np.ones(a.size - 1))
    speed = k * bg.SPEED_OF_LIGHT / 100 / row[bg.MASS_OVER_T]
    fraction = mapping.neutrino_fraction(row)
    caught_up = 1 / (1 + 2.6 * speed**2 / (1.5 * row[bg.OMMH2] * a[0]))  # δν/δcb at the start, roughly
    coasting = 1 + s * background[bg.RATE, 0] / pace[0]
    cold, total = np.empty((2, a.size, k.size))
    for i in range(a.size):
        elapsed = s[i] - s[: i + 1]
        survives = np.interp(elapsed[:, None] * speed, _PHASE, _TRANSFORM, right=0)
        kicks = (elapsed * pull[: i + 1])[:i, None] * total[:i]
        cold[i] = coasting[i] + kicks.sum(axis=0)
        neutrinos = coasting[i] * caught_up * survives[0] + (kicks * survives[:i]).sum(axis=0)
        total[i] = (1 - fraction) * cold[i] + fraction * neutrinos
    suppression, lightening = cold[:, 1:] / cold[:, :1], total[:, 1:] / cold[:, 1:]
    return CubicSpline(_LN_A, 2 * np.log(suppression)), CubicSpline(_LN_A, 2 * np.log(lightening))
