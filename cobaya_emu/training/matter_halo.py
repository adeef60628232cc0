"""What the matter emulator learns from HMcode-2020 (Mead et al., arXiv:2009.01858), as run by CAMB."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.stats import qmc

from cobaya_emu.cosmology import background as bg
from cobaya_emu.cosmology import grid, linear
from cobaya_emu.cosmology.model import Cosmology
from cobaya_emu.emulation.domain import OutOfRange
from cobaya_emu.emulation.kernels import Array
from cobaya_emu.emulation.process import Process
from cobaya_emu.emulation.weights import Weights
from cobaya_emu.matter import features, spectra
from cobaya_emu.training import design
from cobaya_emu.training.fitting import fit_process
from cobaya_emu.training.jobs import camb_folder, run_jobs

_REDSHIFTS = (6.0, 4.3, 3.0, 2.0, 1.3, 0.7, 0.3, 0.0)
_K = np.geomspace(1e-3, 100, 400)  # 1/Mpc
# A margin around the Mira-Titan box. "root" is (−w − wa)^¼.
_TRANSFERS = {
    **{"ombh2": (0.0205, 0.0245), "omch2": (0.08, 0.145), "mnu": (0.0, 1.0)},
    **{"H0": (53.0, 87.0), "w": (-1.35, -0.65), "root": (0.28, 1.3)},
}
# The box itself, where dark energy is early enough to change the haloes.
_EARLY = {
    **{"ombh2": (0.0213, 0.0237), "omch2": (0.087, 0.134), "mnu": (0.0, 0.94)},
    **{"H0": (54.5, 85.5), "w": (-1.3, -0.7), "root": (0.29, 0.9)},
}
_VARIANTS = {"sigma8": (0.64, 0.96), "ns": (0.84, 1.06), "logT_AGN": (7.0, 8.6)}
_RUNS, _VARIANTS_PER_RUN = ((48, _TRANSFERS), (16, _EARLY)), 4
_SHARED_INPUTS = (
    *("ommh2", "ombh2", "omnuh2", "ns"),
    *("amplitude", "ln omegam(z)", "recent growth", "earlier growth"),
)
_INPUTS = {"hmcode": (*_SHARED_INPUTS, "slope", "root"), "feedback": (*_SHARED_INPUTS, "root", "logT_AGN")}


def hmcode_ratios(params: Mapping[str, float], variants: Sequence[Mapping[str, float]]) -> dict[str, Any]:
    """ln of the ``boost`` and of the ``feedback`` factor of total matter, as [variant, z, k].

    The variants share the transfer function of ``params``, and each has its own sigma8, ns and logT_AGN.
    """
    import camb

    from cobaya_emu.training.boltzmann import camb_parameters

    settings = camb_parameters(params)
    settings.set_matter_power(redshifts=_REDSHIFTS, kmax=_K[-1], nonlinear=True, silent=True)
    settings.Transfer.high_precision = False
    results = camb.get_transfer_functions(settings)

    def log_power(model: str | None, **options: float) -> Array:
        results.Params.NonLinear = "NonLinear_pk" if model else "NonLinear_none"
        results.Params.NonLinearModel.set_params(model or "mead2020", **options)
        results.calc_power_spectra()
        k, _, power = results.get_linear_matter_power_spectrum(
            hubble_units=False, k_hunit=False, nonlinear=bool(model)
        )
        return CubicSpline(np.log(k), np.log(power[::-1]), axis=1)(np.log(_K))

    boost, feedback = [], []
    for variant in variants:
        results.Params.InitPower.ns = variant["ns"]
        log_power(None)
        results.Params.InitPower.As *= (variant["sigma8"] / results.get_sigma8_0()) ** 2
        gravity = log_power("mead2020")
        boost.append(gravity - log_power(None))
        feedback.append(log_power("mead2020_feedback", HMCode_logT_AGN=variant["logT_AGN"]) - gravity)
    return {"boost": boost, "feedback": feedback}


def halo_runs(work: Path, workers: int | None = None) -> list[tuple[dict[str, float], Array, Array]]:
    """For each cosmology of the design: its parameters with logT_AGN, ln boost and ln feedback [z, k]."""
    transfers = [
        params
        for seed, (count, box) in enumerate(_RUNS)
        for params in design.draw(count, box, seed, {"w + wa": (-3.0, 0.0)})
    ]
    unit = qmc.Halton(len(_VARIANTS), seed=1).random(len(transfers) * _VARIANTS_PER_RUN)
    table = qmc.scale(unit, *zip(*_VARIANTS.values(), strict=True)).round(4)
    variants = [dict(zip(_VARIANTS, row, strict=True)) for row in table.tolist()]
    tasks: list[dict[str, Any]] = [
        {"params": params, "variants": variants[n * _VARIANTS_PER_RUN : (n + 1) * _VARIANTS_PER_RUN]}
        for n, params in enumerate(transfers)
    ]
    results = run_jobs(hmcode_ratios, tasks, camb_folder(work), "HMcode", workers)
    return [
        (task["params"] | variant, boost, feedback)
        for task, result in zip(tasks, results, strict=True)
        for variant, boost, feedback in zip(
            task["variants"], result["boost"], result["feedback"], strict=True
        )
    ]


def fit_halo(
    work: Path, linear_model: linear.LinearModel | None = None, workers: int | None = None
) -> Weights:
    """Processes of HMcode-2020's ln boost, one per redshift, and of its ln feedback factor, on the grid."""
    x, y = [], []
    for params, *ratios in halo_runs(work, workers):
        heating = params.pop("logT_AGN")
        cosmo = Cosmology(**params, weights=linear_model)
        try:
            packed = cosmo.linear_model.packed
        except OutOfRange:  # with early dark energy, the linear emulator's margin is narrower than this one
            continue
        x.append(features.tabulate(cosmo.rows, packed, np.array([*_REDSHIFTS, spectra.FEEDBACK_EPOCH]))[0])
        x[-1][:, features.HEATING] = heating
        ln_k = np.log(grid.X * grid.RDRAG / cosmo.rdrag)
        spline, inside = CubicSpline(np.log(_K), ratios, axis=2), np.clip(ln_k, *np.log(_K[[0, -1]]))
        table = spline(inside) + spline(inside, 1) * np.maximum(ln_k - inside, 0)
        y.append(table * np.exp(2 * np.minimum(ln_k - inside, 0)))
    inputs, (boost, feedback) = np.array(x), np.stack(y, axis=1)
    importance = np.sqrt(grid.LN_X_STEP) / (1 + grid.X / 10)

    def fit(name: str, table: Array, outputs: Array, groups: tuple[int, ...]) -> Process:
        chosen, repeats = table[:, features.indices(_INPUTS[name])], outputs.shape[1] // grid.SIZE
        return fit_process(chosen, outputs, groups, importance=np.tile(importance, repeats), degree=2)[0]

    processes = {
        f"hmcode_{i}": fit("hmcode", inputs[:, i], boost[:, i], (3, 6)) for i in range(len(_REDSHIFTS))
    }
    processes["feedback"] = fit(
        "feedback", inputs[:, -1], feedback[:, ::-1].reshape(len(x), -1), (2, 4, 6, 12)
    )
    domain = {name: span for name, span in (_TRANSFERS | _VARIANTS).items() if name in bg.COLUMNS}
    settings = {"inputs": _INPUTS, "feedback_domain": domain, "feedback_z": _REDSHIFTS[::-1]}
    return Weights("hmcode", {}, settings, processes)


def halo_part(weights: Weights) -> Weights:
    """What ``fit_halo`` gave, out of any matter weights."""
    settings = {name: weights.settings[name] for name in ("feedback_domain", "feedback_z")}
    names = [name for name in weights.processes if name.startswith(tuple(_INPUTS))]
    inputs = {name: weights.settings["inputs"][name] for name in _INPUTS}
    return Weights(
        "hmcode", {}, {**settings, "inputs": inputs}, {name: weights.processes[name] for name in names}
    )


def hmcode_boost(halo: Weights, cosmo: Cosmology, z: Array) -> Array:
    """HMcode-2020's ln boost of a batch, as [cosmology, z, node]."""
    table = features.tabulate(cosmo.rows, cosmo.linear_model.packed, np.array(_REDSHIFTS))
    inputs = table[..., features.indices(halo.settings["inputs"]["hmcode"])]
    boosts = [halo.processes[f"hmcode_{i}"](inputs[:, i]) for i in range(len(_REDSHIFTS))]
    return CubicSpline(-np.log1p(_REDSHIFTS), boosts)(-np.log1p(z)).swapaxes(0, 1)
