"""CAMB runs, at the precision that training and validation need."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import camb
import numpy as np

from cobaya_emu.plugins.exact import CAMB_ACCURACY
from cobaya_emu.training.jobs import Task, camb_folder, run_jobs

_BAO_KMAX = 2.0  # 1/Mpc; dense sampling is needed only below this
# Wavenumbers per e-fold there. CAMB's own choice thins out at 0.45/Mpc, and aliases the last wiggles at 2e-4.
_PER_EFOLD = 80
SETTINGS = {
    "version": camb.__version__,
    "high_precision": True,
    "k_per_logint": _PER_EFOLD,
    **CAMB_ACCURACY,
    "dark_energy_model": "ppf",
    "YHe": "from BBN",
    "TCMB": 2.7255,
}


def camb_parameters(params: Mapping[str, float]) -> Any:
    """CAMB's set-up for a cosmology given in the names of ``Cosmology``, with As as amplitude."""
    return camb.set_params(
        **{**params, "num_massive_neutrinos": int(params.get("num_massive_neutrinos", 1))},
        dark_energy_model="ppf",
        WantCls=False,
    )


def run_camb(tasks: Sequence[Task], work: Path, label: str, workers: int | None) -> list[dict[str, Any]]:
    """``transfer_functions`` of each task, kept under ``work``. Runs at another accuracy are not reused."""
    tasks = [{**task, "accuracy": CAMB_ACCURACY, "per_efold": _PER_EFOLD} for task in tasks]
    return run_jobs(transfer_functions, tasks, camb_folder(work), label, workers)


def transfer_functions(
    params: Mapping[str, float],
    z: Sequence[float],
    kmax: float,
    accuracy: Mapping[str, float] = CAMB_ACCURACY,
    per_efold: int = _PER_EFOLD,
) -> dict[str, Any]:
    """Linear transfer functions and background of one cosmology.

    Returns ``k`` in 1/Mpc; ``cb``, ``total`` and ``weyl`` as [z, k], in CAMB's convention
    P = 2π² As (k/0.05)^(ns−1) k T²; ``H`` in km/s/Mpc and ``DM`` in Mpc at each z; and ``rdrag``
    in Mpc. Redshifts must be distinct. ``accuracy`` has fields of CAMB's ``AccuracyParams``.
    """
    order = np.argsort(z)[::-1]
    descending = np.asarray(z)[order]
    results, k, transfer = _solve(params, descending, min(kmax, _BAO_KMAX), accuracy, per_efold)
    if kmax > _BAO_KMAX:
        results, k_tail, tail = _solve(params, descending, kmax, {**accuracy, "TransferkBoost": 0.6}, 0)
        beyond = k_tail > 1.1 * k[-1]
        k, transfer = np.append(k, k_tail[beyond]), np.append(transfer, tail[..., beyond], axis=-1)
    restore = np.argsort(order)
    cb, total, weyl = transfer[:, restore]
    return {
        "k": k,
        "cb": cb,
        "total": total,
        "weyl": weyl,
        "H": results.hubble_parameter(np.asarray(z)),
        "DM": results.angular_diameter_distance(np.asarray(z)) * (1 + np.asarray(z)),
        "rdrag": results.get_derived_params()["rdrag"],
    }


def _solve(
    params: Mapping[str, float], z: Any, kmax: float, accuracy: Mapping[str, float], per_efold: int
) -> tuple[Any, Any, Any]:
    settings = camb_parameters(params)
    settings.set_matter_power(redshifts=z, kmax=kmax, k_per_logint=per_efold, silent=True)
    settings.Transfer.high_precision = True
    for name, value in accuracy.items():
        setattr(settings.Accuracy, name, value)
    results = camb.get_transfer_functions(settings)
    data = results.get_matter_transfer_data()
    rows = [camb.model.Transfer_nonu - 1, camb.model.Transfer_tot - 1, camb.model.Transfer_Weyl - 1]
    return results, data.q.copy(), data.transfer_data[rows].astype(float).transpose(0, 2, 1)
