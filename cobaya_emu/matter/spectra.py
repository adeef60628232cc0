"""Matter spectra at any z and k: the compiled part.

The nonlinear spectrum is made at a few fixed redshifts, the epochs, and interpolated between them in ln D.
At an epoch it is the linear spectrum times an emulated boost, both on the grid. An emulator of the
spectrum itself then replaces that product on its own wavenumbers, so the boost only continues it.
"""

import math
from collections.abc import Sequence

import numpy as np

from cobaya_emu.cosmology import background as bg
from cobaya_emu.cosmology import grid, linear, mapping
from cobaya_emu.cosmology.variance import sigma
from cobaya_emu.emulation.domain import first_beyond
from cobaya_emu.emulation.interpolation import lagrange
from cobaya_emu.emulation.kernels import Array, add_rows, exp, inline, kernel, log, pack, vector
from cobaya_emu.emulation.process import output_size, predict
from cobaya_emu.emulation.weights import Weights
from cobaya_emu.matter import features

NO_BARYONS, AMOD, FEEDBACK = range(3)
_BARYONS, _SIGMA8_RANGE, _EPOCHS, _BOOSTS, _FEEDBACK, _FEEDBACK_TIMES = range(6)
_OWN_K, _OWN_TOTAL, _OWN_CB, _WEIGHTED_CB = range(6, 10)
FEEDBACK_EPOCH = 1.0  # the redshift whose features the feedback model takes
_ORDER = 4  # nodes per interpolated value, in time and on an emulator's own wavenumbers


def pack_model(weights: Weights, baryons: int, sigma8_range: Sequence[float]) -> Array:
    """Matter weights and a choice of baryon model, as ``log_nonlinear`` takes them."""

    def packed(name: str, inputs: str, outputs: int) -> Array:
        process, chosen = weights.processes[name], features.indices(weights.settings["inputs"][inputs])
        if (process.centre.size, process.mean.size) != (chosen.size, outputs):
            raise ValueError(f"its process {name} has the wrong size")
        return pack([chosen, process.packed])

    epochs, times = weights.arrays["z"], np.log1p(weights.settings["feedback_z"])
    boosts = pack([packed(f"boost_{i}", "boost", grid.SIZE) for i in range(epochs.size)])
    feedback = packed("feedback", "feedback", times.size * grid.SIZE)
    own = [np.empty(0)] * 3
    if weights.kind == "spectrum":
        k, simulated = weights.arrays["k"], (epochs <= weights.settings["continued_past"][1]).sum()
        own = [k, *(packed(species, "spectrum", simulated * k.size) for species in ("total", "cb"))]
    weighted = weights.settings.get("weighted_cb", False)  # by (ω_cb/ω_m)²
    return pack([baryons, sigma8_range, epochs, boosts, feedback, times, *own, weighted])


@kernel
def _predict(packed: Array, all_features: Array, out: Array) -> None:
    """``predict``, for a process that is packed with the indices of its inputs."""
    chosen = vector(packed, 0)
    inputs = np.empty(chosen.size)
    for i in range(chosen.size):
        inputs[i] = all_features[int(chosen[i])]
    predict(vector(packed, 1), inputs, out)


@kernel
def _epochs_around(
    s: linear.Solution, epochs: Array, times: Array, z: float, shares: Array
) -> tuple[int, int]:
    """The slice of the epochs, at ``times`` = −ln D, that gives z. Fills their leading ``shares``."""
    for epoch in range(epochs.size):
        if abs(z - epochs[epoch]) < 1e-8:
            shares[0] = 1.0
            return epoch, epoch + 1
    start = lagrange(times, -features.log_growth(s, z), shares)
    return start, start + shares.size


@inline
def _cold_share(row: Array) -> float:
    return 1 - row[bg.OMNUH2] / row[bg.OMMH2]


@inline
def cb_boost(total_boost: float, total_over_cb: float, cold_share: float) -> float:
    """ln boost of cold matter and baryons, from that of all matter and the ln ratio of their linear spectra.

    Neutrinos stay linear, so √P_total gains ``cold_share`` = ω_cb/ω_m of what √P_cb gains.
    """
    return 2 * log(1 + (exp(total_boost / 2) - 1) * exp(total_over_cb / 2) / cold_share)


@kernel
def _fill_epoch(s: linear.Solution, model: Array, epoch: int, cb: bool, inputs: Array, tables: Array) -> None:
    """Write ln P on the grid to ``tables`` [(linear, nonlinear, spare), node]."""
    z, boost = vector(model, _EPOCHS)[epoch], tables[1]
    cold, total = (tables[0], tables[2]) if cb else (tables[2], tables[0])
    if z == 0:
        linear.log_power_today(s, cold, total)
    else:
        linear.log_power(s, z, cold, total)
    features.set_epoch(s, z, cold, inputs)
    _predict(vector(vector(model, _BOOSTS), epoch), inputs, boost)
    if cb and s.row[bg.MNU] > 0:
        share = _cold_share(s.row)
        for i in range(grid.SIZE):
            boost[i] = cb_boost(boost[i], total[i] - cold[i], share)
    for i in range(grid.SIZE):
        boost[i] += tables[0, i]


@kernel
def _add_own(own_k: Array, residual: Array, scale: float, k: Array, out: Array) -> None:
    """out += scale · ``residual`` [own k] at ``k``. It holds past the last k, and fades below the first."""
    weights = np.empty(_ORDER)
    for i in range(k.size):
        first = lagrange(own_k, min(max(k[i], own_k[0]), own_k[-1]), weights)
        fade = scale * min(k[i] / own_k[0], 1.0) ** 2
        for tap in range(_ORDER):
            out[i] += fade * weights[tap] * residual[first + tap]


@kernel
def _own_residuals(s: linear.Solution, model: Array, cb: bool, inputs: Array) -> Array:
    """ln P of an emulator of the spectrum itself, less the boosted one, as [its epoch, its k]."""
    own_k, process = vector(model, _OWN_K), vector(model, _OWN_CB if cb else _OWN_TOTAL)
    flat = np.empty(output_size(vector(process, 1)))
    _predict(process, inputs, flat)
    residuals = flat.reshape((flat.size // own_k.size, own_k.size))
    first, weights = grid.stencil(own_k, s.stretch)
    tables, boosted = np.empty((3, grid.SIZE)), np.empty(own_k.size)
    weight = 2 * math.log(_cold_share(s.row)) if cb and vector(model, _WEIGHTED_CB)[0] else 0.0
    for epoch in range(len(residuals)):
        _fill_epoch(s, model, epoch, cb, inputs, tables)
        grid.interpolate(tables[1], first, weights, boosted)
        for i in range(own_k.size):
            residuals[epoch, i] -= boosted[i] + weight
    return residuals


@kernel
def _add_feedback(
    s: linear.Solution, model: Array, inputs: Array, z: Array, first: Array, weights: Array, out: Array
) -> None:
    """Add ln of the factor by which feedback changes P to ``out`` [z, k], for a ``grid.stencil`` of k."""
    times = vector(model, _FEEDBACK_TIMES)
    flat, tables = np.empty(times.size * grid.SIZE), np.empty((times.size, first.size))
    linear.log_power(s, FEEDBACK_EPOCH, flat[: grid.SIZE], flat[:0])
    features.set_epoch(s, FEEDBACK_EPOCH, flat, inputs)
    _predict(vector(model, _FEEDBACK), inputs, flat)
    for i in range(times.size):
        grid.interpolate(flat[i * grid.SIZE :], first, weights, tables[i])
    shares = np.empty(_ORDER)
    for n in range(z.size):
        start = lagrange(times, math.log1p(z[n]), shares)
        add_rows(shares, tables[start : start + _ORDER], out[n])


@kernel
def log_nonlinear(
    s: linear.Solution, model: Array, cb: bool, baryon: float, z: Array, k: Array, out: Array
) -> float:
    """Write the nonlinear ln P to ``out`` [z, k], for all matter or, with ``cb``, without neutrinos.

    ``model`` is ``MatterPower.packed_for`` the cosmology, and ``baryon`` the value of its baryon parameter,
    if any. z and k must be within ``z_range`` and ``k_range``. Returns 0, or σ8 if that is out of range.
    """
    inputs = features.of_cosmology(s, baryon)
    if not vector(model, _SIGMA8_RANGE)[0] <= inputs[features.SIGMA8] <= vector(model, _SIGMA8_RANGE)[1]:
        return inputs[features.SIGMA8]
    epochs, baryons, own_k = vector(model, _EPOCHS), vector(model, _BARYONS)[0], vector(model, _OWN_K)
    times = np.empty(epochs.size)
    for epoch in range(epochs.size):
        times[epoch] = -features.log_growth(s, epochs[epoch])
    residuals = _own_residuals(s, model, cb, inputs) if own_k.size else np.empty((0, 0))
    first, weights = grid.stencil(k, s.stretch)
    tables, shares = np.empty((3, grid.SIZE)), np.empty(min(_ORDER, epochs.size))
    made, nonlinear = np.zeros(epochs.size, np.bool_), np.empty((epochs.size, k.size))
    unboosted = np.empty((epochs.size, k.size if baryons == AMOD else 0))
    plain = np.empty(unboosted.shape[1])

    for n in range(z.size):
        start, stop = _epochs_around(s, epochs, times, z[n], shares)
        for epoch in range(start, stop):
            if not made[epoch]:
                made[epoch] = True
                _fill_epoch(s, model, epoch, cb, inputs, tables)
                grid.interpolate(tables[0], first, weights, unboosted[epoch])
                grid.interpolate(tables[1], first, weights, nonlinear[epoch])
                if own_k.size:
                    last = min(epoch, len(residuals) - 1)
                    fade = math.exp(2 * (times[last] - times[epoch]))
                    _add_own(own_k, residuals[last], fade, k, nonlinear[epoch])
        row = out[n]
        row[:] = 0.0
        add_rows(shares[: stop - start], nonlinear[start:stop], row)
        if baryons == AMOD:
            plain[:] = 0.0
            add_rows(shares[: stop - start], unboosted[start:stop], plain)
            for i in range(k.size):
                row[i] = plain[i] + log(1 + baryon * (exp(row[i] - plain[i]) - 1))
    if baryons == FEEDBACK:
        _add_feedback(s, model, inputs, z, first, weights, out)
    return 0.0


@kernel
def _linear_table(s: linear.Solution, cb: bool, z: float, tables: Array) -> Array:
    """The linear ln P on the grid: one row of the workspace ``tables`` [2, node]."""
    linear.log_power(s, z, tables[0], tables[1][: 0 if cb else grid.SIZE])
    return tables[0 if cb else 1]


@kernel
def log_linear(s: linear.Solution, cb: bool, z: Array, k: Array, out: Array) -> None:
    """Write the linear ln P to ``out`` [z, k], for all matter or, with ``cb``, without neutrinos."""
    first, weights = grid.stencil(k, s.stretch)
    tables = np.empty((2, grid.SIZE))
    for n in range(z.size):
        grid.interpolate(_linear_table(s, cb, z[n], tables), first, weights, out[n])


@kernel
def first_outside(rows: Array, z: Array, z_min: float, k: Array) -> tuple[int, int, float]:
    """``first_beyond`` for z and for k, and the smallest k in 1/Mpc that suits all these cosmologies."""
    lowest = 0.0
    for row in rows:
        lowest = max(lowest, linear.lowest_k(row))
    return first_beyond(z, z_min, mapping.Z_MAX), first_beyond(k, lowest, linear.K_RANGE[1]), lowest


@kernel
def linear_spectra(rows: Array, weights: Array, cb: bool, z: Array, k: Array) -> Array:
    """The linear P as [cosmology, z, k], for the packed linear emulator ``weights``."""
    out = np.empty((len(rows), z.size, k.size))
    for n in range(len(rows)):
        log_linear(linear.solve(rows[n], weights), cb, z, k, out[n])
    linear.exponentiate(out.ravel())
    return out


@kernel
def nonlinear_spectra(
    rows: Array, weights: Array, model: Array, cb: bool, baryon: Array, z: Array, k: Array, out: Array
) -> float:
    """Write P to ``out`` [batch, z, k], and return as ``log_nonlinear``. A batch of 1 is repeated."""
    for n in range(len(out)):
        s = linear.solve(rows[min(n, len(rows) - 1)], weights)
        outside = log_nonlinear(s, model, cb, baryon[min(n, baryon.size - 1)], z, k, out[n])
        if outside:
            return outside
        linear.exponentiate(out[n].ravel())
    return 0.0


@kernel
def sigmas(rows: Array, weights: Array, cb: bool, z: Array, radii: Array) -> Array:
    """The linear σ(R) as [cosmology, z, R], for R in Mpc."""
    out, tables = np.empty((len(rows), z.size, radii.size)), np.empty((2, grid.SIZE))
    for n in range(len(rows)):
        s = linear.solve(rows[n], weights)
        for i in range(z.size):
            power = _linear_table(s, cb, z[i], tables)
            linear.exponentiate(power)
            for j in range(radii.size):
                out[n, i, j] = sigma(power, s.stretch, radii[j])
    return out
