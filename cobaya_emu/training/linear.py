"""Training the linear emulator."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy.interpolate import make_interp_spline

from cobaya_emu.cosmology import background as bg
from cobaya_emu.cosmology import grid, linear, mapping
from cobaya_emu.emulation.domain import Ranges
from cobaya_emu.emulation.kernels import Array
from cobaya_emu.emulation.process import Process
from cobaya_emu.emulation.weights import Weights
from cobaya_emu.galaxy.wiggles import dst_split, sound_horizon_ratio
from cobaya_emu.training import design, streaming
from cobaya_emu.training.fitting import fit_jointly, fit_process, thinned

Run = tuple[Mapping[str, Any], Mapping[str, Any]]  # a task of ``transfer_functions`` and its result

# How much an error at each node matters. Galaxy clustering needs the most, from 0.005 to 1/Mpc.
_IMPORTANCE = np.exp(
    np.interp(grid.LN_X, np.log([1e-3, 0.01, 0.4, 10, 300]), np.log([0.15, 1, 1, 0.2, 0.02]))
)
_SHAPE_COMPONENTS = 40
_BASIS_SIZES = 32, 8, 24  # of the cb, total and wiggle tables
_DARK_ENERGY_BASIS = 16


def log_transfer(k: Array, transfer: Array, at: Array) -> Array:
    """ln T² [z, k] at other wavenumbers. Beyond the horizon it is linear in k², past the last k in ln k."""
    values = 2 * np.log(np.abs(transfer))
    spline = make_interp_spline(np.log(k), values, k=5, axis=1)
    inside = np.log(np.clip(at, k[0], k[-1]))
    slope = (values[:, 3:4] - values[:, :1]) / (k[3] ** 2 - k[0] ** 2)
    below = slope * np.minimum(at**2 - k[0] ** 2, 0)
    return spline(inside) + below + spline(inside, 1) * np.maximum(np.log(at) - inside, 0)


def _basis(spectra: Array, size: int) -> tuple[Array, Array]:
    """Coefficients [..., size] and basis [size, node] that best give ``spectra`` [..., node]."""
    flat = spectra.reshape(-1, grid.SIZE)
    directions = np.linalg.svd(flat * _IMPORTANCE, full_matrices=False)[2][:size]
    return (spectra * _IMPORTANCE) @ directions.T, (directions / _IMPORTANCE).astype(np.float32)


def _in_time(time: Array, spectra: Array) -> Array:
    """The Chebyshev coefficients [order, node] of ``spectra`` [time, node]."""
    return np.linalg.lstsq(chebvander(time, linear.ORDERS - 1), spectra, rcond=None)[0]


def _shape_tables(task: Mapping[str, Any], result: Mapping[str, Any]) -> tuple[Array, ...]:
    """One reference run as inputs, ln(stretch), and its cb, total and wiggle tables."""
    row, z = design.unit_cosmology(task["params"]).rows[0], np.array(task["z"])
    history, stretch = bg.solve_history(row), result["rdrag"] / grid.RDRAG
    growth = np.array([bg.growth_factor(history, each) for each in z])
    lag = np.array([mapping.growth_lag(row, history, each) for each in z]) + mapping.early_lag(row, history)
    k = grid.X / stretch
    cb, total = (log_transfer(result["k"], result[species], k) for species in ("cb", "total"))
    total += np.array([[bg.thermal_dilution(row, each)] for each in z])
    time = np.array([[mapping.mapped_time(t) for t in ln_a] for ln_a in (-np.log1p(z) - lag, -np.log1p(z))])

    fine = np.geomspace(k[0], k[-1], 3000)
    power = fine**0.96 * np.exp(log_transfer(result["k"], result["cb"][[np.abs(z - 1).argmin()]], fine)[0])
    smooth = dst_split(fine, power, sound_horizon_ratio(row[bg.OMBH2], row[bg.OMCH2]))
    wiggles = make_interp_spline(np.log(fine), np.log(power / smooth))(np.log(k))
    cb_table = _in_time(time[0], cb - 2 * np.log(growth)[:, None])
    return mapping.shape_inputs(row), np.log(stretch), cb_table, _in_time(time[1], total - cb), wiggles


def fit_shape(runs: Sequence[Run]) -> tuple[Process, dict[str, Array]]:
    """The process over the shape parameters, and its basis spectra."""
    x, ln_stretch, *tables = map(np.array, zip(*(_shape_tables(*run) for run in runs), strict=True))
    fitted = [_basis(table, size) for table, size in zip(tables, _BASIS_SIZES, strict=True)]
    parts = [ln_stretch[:, None], *(coefficients.reshape(len(x), -1) for coefficients, _ in fitted)]
    y = np.hstack(parts)
    importance = np.repeat([10, 1, 0.3, 0.5], [part.shape[1] for part in parts])
    nodes = np.searchsorted(grid.X, np.geomspace(0.012, 0.4, 18))
    probes = np.hstack([tables[0][:, :2, nodes].sum(axis=1), tables[1][:, :2, nodes[::2]].sum(axis=1)])
    process = thinned(fit_jointly(x, y, probes, _SHAPE_COMPONENTS, importance=importance)[0], len(x) * 2 // 3)
    return process, dict(zip(linear.BASES, (basis for _, basis in fitted), strict=False))


def fit_streaming(shapes: Ranges, count: int, seed: int) -> Process:
    """The corrections to the cb and then the total spectrum, for what the mapping misses of neutrinos."""
    samples = [
        streaming.residuals(params, z, 1 / sound_horizon_ratio(params["ombh2"], params["omch2"]))
        for params, z in design.streaming_design(count, shapes, seed)
    ]
    x, cb, total = map(np.array, zip(*samples, strict=True))
    y, nodes = np.hstack([cb, total]), np.searchsorted(grid.X, np.geomspace(0.01, 2, 8))
    return thinned(fit_jointly(x, y, 10 * y[:, np.append(nodes, grid.SIZE + nodes)], 16)[0], 128)


def _fit_sound_horizon(runs: Sequence[Run], model: linear.LinearModel) -> Process:
    x, y = [], []
    for task, result in runs:
        rows = design.unit_cosmology(task["params"]).rows
        share, inputs = mapping.sound_horizon_inputs(rows[0])
        mapped = linear.summaries(rows, model.packed)[0, linear.SUMMARY.index("rdrag")]
        if share > 2e-3:  # below this the change drowns in the shape emulator's error
            x.append(inputs)
            y.append([np.log(result["rdrag"] / mapped) / share])
    return thinned(fit_process(np.array(x), np.array(y), (1,))[0], 64)


def _missed(run: Run, model: linear.LinearModel) -> tuple[Array, float, Array]:
    """One run as its cosmology's row, its stretch, and ln(CAMB's P / the mapped P) as [z, node]."""
    task, result = run
    rows, z = design.unit_cosmology(task["params"]).rows, np.array(task["z"])
    (mapped,), (stretch,) = linear.log_tables(rows, model.packed, z)
    k = grid.X / stretch
    ratio = np.log(2e-9 * np.pi**2 * k) + log_transfer(result["k"], result["cb"], k) - mapped[:, 0]
    # Past the run's last k both transfer functions grow as ln k, so their ratio settles as 1/ln k.
    beyond, settling = k > result["k"][-1], np.vander(1 / np.log(np.maximum(k, 0.1) / 0.004), 2)
    fitted = (k > 0.6) & ~beyond
    ratio[:, beyond] = (
        settling[beyond] @ np.linalg.lstsq(settling[fitted], ratio[:, fitted].T, rcond=None)[0]
    ).T
    return rows[0], stretch, ratio


def _dark_energy_table(run: Run, model: linear.LinearModel) -> tuple[Array, float, Array]:
    """One run as inputs, ρ_DE/ρ_m at z = 1000, and the table of what the mapping misses."""
    row, stretch, ratio = _missed(run, model)
    table = _in_time(np.array([mapping.late_time(each) for each in run[0]["z"]]), ratio)
    return mapping.dark_energy_inputs(row, stretch), row[bg.DE_AT_1000], table


def _fit_dark_energy(runs: Sequence[Run], model: linear.LinearModel) -> tuple[Process, Process, Array]:
    """The processes for late and for early dark energy, and their basis spectra."""
    x, amount, tables = map(np.array, zip(*(_dark_energy_table(run, model) for run in runs), strict=True))
    late, early = amount < 2 * mapping.EARLY[1], amount > mapping.EARLY[0] / 2
    constants = x[late][::4].copy()  # a cosmological constant needs no run: its correction is zero
    for inputs in constants:
        mapping.make_constant(inputs)
    late_x = np.vstack([x[late], constants])[:, : mapping.LATE_INPUTS]
    spectra = np.concatenate([tables[late], np.zeros_like(tables[late][::4]), tables[early]])
    coefficients, basis = _basis(spectra, _DARK_ENERGY_BASIS)
    nodes = np.searchsorted(grid.X, np.geomspace(1e-3, 0.1, 8))
    # Small probes give long length scales, which curved models need: no run here is curved.
    probes, y = 0.2 * (spectra.sum(axis=1) * _IMPORTANCE)[:, nodes], coefficients.reshape(len(spectra), -1)
    split = len(late_x)
    late_process = thinned(fit_jointly(late_x, y[:split], probes[:split], 24)[0], 128)
    return late_process, fit_jointly(x[early], y[split:], probes[split:], 28)[0], basis


def _nothing(inputs: int, outputs: int) -> Process:
    """A process that predicts zero, standing in for a correction while that is being fitted."""
    empty, ones = np.empty((0, 0)), np.ones(inputs)
    points, basis = np.empty((inputs, 0)), np.empty((0, outputs))
    return Process(ones, ones, points, ones[None], np.empty(0), empty, empty, basis, np.zeros(outputs))


def fit_mapping(runs: Sequence[Run], ranges: Ranges, settings: Mapping[str, Any]) -> Weights:
    """The emulator before ``add_dark_energy`` and ``add_curvature``, from ``design.reference_run``."""
    shape, bases = fit_shape(runs)
    shapes = {name: ranges[name] for name in design.SHAPE_RANGES}
    free_streaming = fit_streaming(shapes, settings["streaming_samples"], settings["seed"])
    row = design.unit_cosmology(runs[0][0]["params"]).rows[0]
    dark_energy = _nothing(mapping.dark_energy_inputs(row, 1.0).size, linear.ORDERS)
    sound_horizon = _nothing(mapping.sound_horizon_inputs(row)[1].size, 1)
    fitted = shape, free_streaming, dark_energy, dark_energy, sound_horizon
    settings = {**settings, "early_dark_energy_domain": design.EARLY_RANGES}
    processes = dict(zip(linear.PROCESSES, fitted, strict=True))
    bases |= {"dark_energy": np.zeros((1, grid.SIZE)), "curvature": np.zeros((2, grid.SIZE))}
    return Weights("linear", {**ranges, **design.EVOLUTION_RANGES}, settings, processes, bases)


def add_dark_energy(weights: Weights, runs: Sequence[Run]) -> Weights:
    """``weights`` from ``fit_mapping``, corrected by the runs of ``design.dark_energy_design``."""
    sound_horizon = _fit_sound_horizon(runs, linear.LinearModel(weights))
    weights = replace(weights, processes={**weights.processes, "sound_horizon": sound_horizon})
    late, early, basis = _fit_dark_energy(runs, linear.LinearModel(weights))
    processes = {**weights.processes, "late_energy": late, "early_energy": early}
    return replace(weights, processes=processes, arrays={**weights.arrays, "dark_energy": basis})


def add_curvature(weights: Weights, runs: Sequence[Run]) -> Weights:
    """``weights`` from ``fit_mapping``, corrected by the runs of ``design.curvature_design``.

    The correction does not evolve. In the difference within a pair, the shape emulator's errors cancel.
    """
    model = linear.LinearModel(weights)
    rows, _, ratios = zip(*(_missed(run, model) for run in runs), strict=True)
    x, y = np.array([mapping.curvature_terms(row) for row in rows]), np.mean(ratios, axis=1)
    basis = np.linalg.lstsq(x[::2] - x[1::2], y[::2] - y[1::2], rcond=None)[0]
    first = np.searchsorted(grid.X, 1e-3)  # a closed universe has no modes much below this
    basis[:, :first] = basis[:, first, None]
    return replace(weights, arrays={**weights.arrays, "curvature": basis.astype(np.float32)})


def correction_run(params: Mapping[str, float]) -> dict[str, Any]:
    """The CAMB task of one cosmology with dark energy or curvature."""
    a = (1 + mapping.Z_MAX * (0.5 - 0.5 * np.cos(np.linspace(0, np.pi, 9)))) / (1 + mapping.Z_MAX)
    return {"params": params, "z": np.round(1 / a - 1, 6).tolist(), "kmax": 2.0}
