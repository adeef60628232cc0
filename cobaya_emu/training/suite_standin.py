"""A stand-in for the Mira-Titan runs, which are not public: HMcode-2020 spectra with the runs' noise."""

from collections.abc import Mapping, Sequence
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from scipy.interpolate import CubicSpline

from cobaya_emu.cosmology.background import neutrino_density
from cobaya_emu.cosmology.model import Cosmology
from cobaya_emu.emulation.kernels import Array
from cobaya_emu.training.jobs import camb_folder, run_jobs

REDSHIFTS = (0.0, 0.101, 0.242, 0.434, 0.656, 1.006, 1.61, 2.02)
K = np.geomspace(1e-3, 5.0, 700)  # 1/Mpc; where the truth is tabulated
# Table 1 of Moran et al. (arXiv:2207.12345), as ωm, ωb, σ8, h, ns, w0, wa, ων.
TEST_MODELS = {
    "T001": (0.1433, 0.02228, 0.8389, 0.7822, 0.9667, -0.8000, -0.0111, 0.008078),
    "T002": (0.1333, 0.02170, 0.8233, 0.7444, 0.9778, -1.1560, -1.1220, 0.005311),
    "T003": (0.1450, 0.02184, 0.8078, 0.6689, 0.9000, -0.9333, -0.5667, 0.003467),
    "T004": (0.1417, 0.02300, 0.7767, 0.7256, 0.9222, -0.8444, 0.8222, 0.004389),
    "T005": (0.1317, 0.02242, 0.7611, 0.6878, 0.9333, -1.2000, -0.2889, 0.001622),
    "M000": (0.1335, 0.02258, 0.8000, 0.7100, 0.9630, -1.0000, 0.0000, 0.0),
}
_NEUTRINOS = {"num_massive_neutrinos": 3, "nnu": 3.04}
# The box's side in Mpc, the number of runs, the last k, and the mean and scatter of the offset in ln P.
_SIMULATIONS = {
    "low_resolution": (1300.0, 16, 0.3, -0.001, 0.001),
    "high_resolution": (2100.0, 1, 5.0, 0.002, 0.003),
}


def paper_design() -> list[dict[str, float]]:
    """The paper's 111 cosmologies, from the release that pyccl ships, in the names of ``Cosmology``."""
    path = distribution("pyccl").locate_file("pyccl/emulators/data/CosmicEmu_MTIV_2022_Ptot.npz")
    with np.load(str(path)) as release:
        design = release["xmin"] + release["xrange"] * release["x"]
    design[:, 6] = -design[:, 5] - design[:, 6] ** 4
    return [native(*row) for row in design]


def native(*row: float) -> dict[str, float]:
    """A row of the paper's tables, in the names of ``Cosmology``."""
    matter, baryons, sigma8, h, ns, w, wa, neutrinos = row
    mnu = neutrinos / neutrino_density(1.0, *_NEUTRINOS.values())
    params: dict[str, Any] = {
        "ombh2": baryons,
        "omch2": matter - baryons - neutrinos,
        "H0": 100 * h,
        "ns": ns,
    }
    params |= {"sigma8": sigma8, "mnu": mnu, "w": w, "wa": wa}
    return {name: round(float(value), 6) for name, value in params.items()} | _NEUTRINOS


def true_spectra(design: Sequence[Mapping[str, float]], work: Path, workers: int | None = None) -> Array:
    """HMcode-2020's total-matter spectra in Mpc³, as [cosmology, ``REDSHIFTS``, ``K``]."""
    tasks = [{"params": params, "z": REDSHIFTS, "k": K.round(10)} for params in design]
    return np.array(
        [run["nonlinear"] for run in run_jobs(hmcode, tasks, camb_folder(work), "HMcode", workers)]
    )


def hmcode(params: Mapping[str, float], z: Sequence[float], k: Array) -> dict[str, Any]:
    """``linear`` and ``nonlinear`` spectra [z, k] from CAMB, for a cosmology given with ``sigma8``."""
    import camb

    from cobaya_emu.training.boltzmann import camb_parameters

    settings = camb_parameters({name: value for name, value in params.items() if name != "sigma8"})
    settings.set_matter_power(redshifts=sorted(z, reverse=True), kmax=2 * k[-1], nonlinear=True, silent=True)
    settings.NonLinearModel.set_params("mead2020")
    results = camb.get_transfer_functions(settings)
    results.calc_power_spectra()
    results.Params.InitPower.As *= (params["sigma8"] / results.get_sigma8_0()) ** 2
    results.calc_power_spectra()
    spectra = {}
    for name in ("linear", "nonlinear"):
        nodes, rising, power = results.get_linear_matter_power_spectrum(
            hubble_units=False, k_hunit=False, nonlinear=name == "nonlinear"
        )
        rows = [np.abs(rising - redshift).argmin() for redshift in z]
        spectra[name] = np.exp(CubicSpline(np.log(nodes), np.log(power[rows]), axis=1)(np.log(k)))
    return spectra


def write_suite(
    folder: Path,
    design: Sequence[Mapping[str, float]],
    truth: Array,
    redshifts: Sequence[float] = REDSHIFTS,
    seed: int = 0,
) -> Path:
    """Write noisy runs of ``truth`` [cosmology, z, ``K``] and their description, and return its path.

    A bin is one fundamental mode wide, so bin n holds 4πn² modes and its power is a χ² variate of that
    many degrees of freedom. A run keeps its modes and its offset at all redshifts, so that nothing is
    gained by averaging over them. Perturbation theory is exact.
    """
    random = np.random.default_rng(seed)
    header = "k " + " ".join(f"z={z:g}" for z in redshifts)
    for series in ("perturbation", *_SIMULATIONS):
        (folder / series).mkdir(parents=True, exist_ok=True)
    for model, power in enumerate(truth):
        name = f"M{model:03d}"
        table = np.column_stack([K, power.T])[K < 0.1][::3]
        np.savetxt(folder / "perturbation" / f"{name}.txt", table, "%.7g", header=header)
        ln_power = CubicSpline(np.log(K), np.log(power.T))
        for series, (side, runs, kmax, mean, scatter) in _SIMULATIONS.items():
            bins = np.arange(1, kmax * side / (2 * np.pi))
            k, modes = 2 * np.pi / side * bins, 4 * np.pi * bins**2
            expected = np.exp(ln_power(np.log(k)) + random.normal(mean, scatter))
            for run in range(runs):
                table = np.column_stack([k, expected * (random.chisquare(modes) / modes)[:, None]])
                np.savetxt(folder / series / f"{name}_{run:02d}.txt", table, "%.7g", header=header)

    batch: dict[str, Any] = {name: [params[name] for params in design] for name in design[0]}
    cosmo = Cosmology(**batch)
    columns = {"model": range(len(design)), "omega_m": cosmo.omegam * cosmo.h**2}
    columns |= {name: getattr(cosmo, name) for name in design[0] if name != "omch2"}
    np.savetxt(folder / "design.txt", np.transpose([*columns.values()]), "%.10g", header=" ".join(columns))
    description = {
        "design": "design.txt",
        "redshifts": list(redshifts),
        "units": "Mpc",
        "perturbation": "perturbation/M{model:03d}.txt",
        **{series: f"{series}/M{{model:03d}}_*.txt" for series in _SIMULATIONS},
    }
    (folder / "suite.yaml").write_text(yaml.safe_dump(description, sort_keys=False))
    return folder / "suite.yaml"
