"""The tests of the COMET v2 paper (Pezzotta et al. 2025), repeated for this package."""

from pathlib import Path
from typing import Any

import numpy as np

from cobaya_emu.cosmology.background import neutrino_density
from cobaya_emu.cosmology.model import Cosmology
from cobaya_emu.emulation.kernels import Array
from cobaya_emu.galaxy import table as layout
from cobaya_emu.galaxy.covariance import gaussian_covariance, survey_volume
from cobaya_emu.galaxy.direct import continue_spectrum, direct_table
from cobaya_emu.galaxy.power import GalaxyPower, GalaxySpectrum
from cobaya_emu.galaxy.wiggles import dst_split, gaussian_split, sound_horizon_ratio
from cobaya_emu.matter.power import MatterPower
from cobaya_emu.training.boltzmann import run_camb
from cobaya_emu.training.validation import Case, cases, converged_multipoles

_ELLS = (0, 2, 4)
_EDGES = np.linspace(0, 0.5, 101)  # 1/Mpc
_K_MAX = {0.3: "-", 0.5: "--"}
_NEAR = 0.5  # the paper tests at z = 1; a cosmology is used if CAMB ran it this close to that
_NBAR = 1e-4  # 1/Mpc³, about that of BOSS
# The best fits to the four samples of BOSS DR12 at Planck's cosmology.
_BIASES = (
    {"b1": 1.88, "b2": -1.48, "g2": 0.05, "g21": 0.50},
    {"b1": 1.96, "b2": -0.52, "g2": 0.20, "g21": -0.06},
    {"b1": 1.95, "b2": -2.93, "g2": 0.18, "g21": 0.36},
    {"b1": 2.06, "b2": -0.66, "g2": 0.07, "g21": 0.05},
)
_AVIR = 5.0  # Mpc
# The paper's Table 1.
_OMBH2, _OMMH2, _NS = 0.0219961, 0.1431991, 0.97
_EVOLUTIONS = {
    "C0": {"H0": 67.0, "As": 2.1e-9, "w": -1.0},
    "C1": {"H0": 90.0, "As": 6.3e-9, "w": -1.1},
    "C2": {"H0": 50.0, "As": 0.693e-9, "w": -0.9},
}
_NEUTRINOS = ((0.0, 1), (0.1, 1), (0.5, 1), (1.0, 1), (1.0, 3))  # Mν in eV, and the species that share it
_REDSHIFTS = np.arange(0.5, 4.1, 0.5)  # of C0
# Per panel: its figure in the paper, the neutrinos and the species of matter.
_PANELS = ((3, 1, "cb"), (3, 2, "cb"), (3, 3, "cb"), (4, 3, "total"), (5, 4, "cb"))


def validate(out: Path, work: Path, workers: int | None = None) -> None:
    """Print and plot the accuracy of each model, the neutrino mapping and the two wiggle splits."""
    _accuracy(cases("comet", work, workers), out / "paper_accuracy.png")
    runs = _table_1_runs(work, workers)
    _neutrino_mapping(runs, out / "paper_neutrino_mapping.png")
    _wiggle_splits(runs["C0", 0], out / "paper_wiggle_splits.png")


def _figure(rows: int, columns: int, **shared: Any) -> tuple[Any, Any]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(3 * columns + 1, 3 * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, **shared)


def _distances(case: Case, bias: dict[str, float]) -> dict[str, Array]:
    """Per model, Eq. 41 in per cent and Eq. 42, before their maximum over k, as [equation, ell, bin].

    The redshift is the case's nearest to 1. The errors are those of ten times 15,000 deg² at 0.9 < z < 1.1.
    """
    table = list(case.direct_tables())[abs(case.z - 1).argmin()]
    k, volume = (_EDGES[1:] + _EDGES[:-1]) / 2, 10 * survey_volume(case.cosmo, 15000, 0.9, 1.1)
    found = {}
    for model in ("eft", "vdg", "real"):
        params: dict[str, Any] = bias | ({"avir": _AVIR} if model == "vdg" else {})
        ells = (0,) if model == "real" else _ELLS
        direct = GalaxySpectrum(table, model)
        exact = converged_multipoles(direct, k, **params)[: len(ells)]
        emulated = GalaxyPower(model).multipoles(case.cosmo, direct.z, k, ells, **params)
        variance = gaussian_covariance(exact, ells, _EDGES, volume, _NBAR).diagonal().reshape(exact.shape)
        found[model] = abs(emulated - exact) / [abs(emulated + exact) / 200, np.sqrt(variance)]
    return found


def _accuracy(tested: list[Case], path: Path) -> None:
    """Fig. 10."""
    tested = [case for case in tested if abs(case.z - 1).min() <= _NEAR]
    found = [_distances(case, _BIASES[n % len(_BIASES)]) for n, case in enumerate(tested)]
    massive = np.array([case.params["mnu"] > 0 for case in tested])
    figure, axes = _figure(2, 2 * len(found[0]), sharex=True, sharey="row")
    columns = iter(axes.T)
    print(f"\nEqs. 41 and 42, {len(tested)} cosmologies: the median, and the 95th percentile")
    for model in found[0]:
        each = np.array([entry[model] for entry in found])
        worst = {k_max: each[..., _EDGES[1:] <= k_max + 1e-9].max(axis=-1) for k_max in _K_MAX}
        for k_max, values in worst.items():
            for ell, (percent, sigma) in zip(_ELLS, np.percentile(values, [50, 95], axis=0).T, strict=False):
                print(
                    f"  {model:<5} P{ell}, k < {k_max}/Mpc: {percent[0]:7.3f}% {percent[1]:7.3f}%"
                    f"  {sigma[0]:7.3f}σ {sigma[1]:7.3f}σ"
                )
        for label, chosen in ("massless", ~massive), ("massive", massive):
            plots, share = next(columns), np.linspace(0, 1, chosen.sum())
            plots[0].set(title=f"{model}, {label} neutrinos", yscale="log")
            plots[1].set(xlabel="fraction of the sample", yscale="log")
            for k_max, values in worst.items():
                for equation, i in np.ndindex(values.shape[1:]):
                    style = {"ls": _K_MAX[k_max], "c": f"C{i}", "label": f"$P_{_ELLS[i]}$, k < {k_max}"}
                    plots[equation].plot(share, np.sort(values[chosen, equation, i]), **style)
    axes[0, 0].set_ylabel("largest difference [%]")
    axes[1, 0].set_ylabel(r"largest difference [$\sigma$]")
    axes[0, 0].legend(fontsize="small")
    figure.savefig(path, dpi=110)


def _table_1_runs(work: Path, workers: int | None) -> dict[tuple[str, int], Case]:
    """Per cosmology and entry of ``_NEUTRINOS``, CAMB at the redshifts that give C0's σ12*/√As."""

    def parameters(name: str, mnu: float, species: int) -> dict[str, Any]:
        cold = round(float(_OMMH2 - _OMBH2 - neutrino_density(mnu, species, 3.044)), 8)
        shape = {"ombh2": _OMBH2, "omch2": cold, "ns": _NS, "mnu": mnu, "num_massive_neutrinos": species}
        return shape | _EVOLUTIONS[name]

    def growth(name: str, z: Array) -> Array:
        cosmo = Cosmology(**parameters(name, 0.0, 1))
        return cosmo.growth_factor(z) / cosmo.growth_factor(200.0)

    grid, tasks = np.linspace(6, 0, 1201), {}
    for name in _EVOLUTIONS:
        z = np.interp(growth("C0", _REDSHIFTS), growth(name, grid), grid).round(4).tolist()
        for n, neutrinos in enumerate(_NEUTRINOS):
            tasks[name, n] = {"params": parameters(name, *neutrinos), "z": z, "kmax": 2.0}
    done = run_camb(list(tasks.values()), work, "CAMB, Table 1", workers)
    return {
        key: Case(task["params"], np.array(task["z"]), result)
        for (key, task), result in zip(tasks.items(), done, strict=True)
    }


def _neutrino_mapping(runs: dict[tuple[str, int], Case], path: Path) -> None:
    """Figs. 3 to 5: the suppression P/P* of Eq. 7 at equal σ12*/√As, in CAMB, and the emulator's own."""
    k, matter = np.geomspace(1e-3, 1, 200), MatterPower()
    figure, axes = _figure(2, len(_PANELS), sharex=True)
    print("\nNeutrino suppression, 0.001 < k < 1/Mpc and 8 epochs: the largest difference")
    for (number, n, species), (top, bottom) in zip(_PANELS, axes.T, strict=True):
        pairs = [(runs[name, n], runs[name, 0]) for name in _EVOLUTIONS]
        exact = np.array([one.power(k, species) / twin.power(k, species) for one, twin in pairs])
        spectra = [[matter.linear(run.cosmo, run.z, k, species=species) for run in pair] for pair in pairs]
        emulated = np.array([one / twin for one, twin in spectra])
        mapping = 100 * (exact[1:] / exact[0] - 1)
        title = f"Fig. {number}: {_NEUTRINOS[n][0]:g} eV in {_NEUTRINOS[n][1]}, {species}"
        print(
            f"  {title:<28} C1 and C2 from C0: {abs(mapping).max():.3f}%;"
            f"  the emulator from CAMB: {100 * abs(emulated / exact - 1).max():.3f}%"
        )
        top.semilogx(k, exact[0].T, "C0", lw=1)
        for name, curves, colour in zip(list(_EVOLUTIONS)[1:], mapping, ("C1", "C2"), strict=True):
            bottom.plot(k, curves.T, colour, lw=1)[0].set_label(name)
        top.set_title(title)
        bottom.set_xlabel("k [1/Mpc]")
    axes[0, 0].set_ylabel("S(k) of C0")
    axes[1, 0].set_ylabel("difference from C0 [%]")
    axes[1, 0].legend()
    figure.savefig(path, dpi=110)


def _wiggle_splits(case: Case, path: Path) -> None:
    """Figs. 9 and 13: EFT multipoles of Hα galaxies at σ12 = 0.7 and z = 1, with each split."""
    fine = np.geomspace(1e-4, 2, 2500)
    q, power = continue_spectrum(fine, case.power(fine)[1])
    epoch = {"z": 1.0, "rate": case.cosmo.growth_rate(1.0), "hubble": np.nan, "distance": np.nan, "h": 0.67}
    power *= (0.7 / direct_table(q, power, power, **epoch)[0, layout.SIGMA12]) ** 2
    splits = {
        "sine transform": dst_split(q, power, sound_horizon_ratio(_OMBH2, _OMMH2 - _OMBH2)),
        "Gaussian filter": gaussian_split(q, power, _OMBH2, _OMMH2, _NS),
    }
    k, poles = np.linspace(0.005, 0.3, 200), []
    figure, axes = _figure(1, 3)
    for (label, smooth), style in zip(splits.items(), ("-", "--"), strict=True):
        spectrum = GalaxySpectrum(direct_table(q, power, smooth, **epoch), "eft")
        poles.append(spectrum.multipoles(k, b1=1.41, b2=0.7, g2=-0.16, g21=-0.1, c0=31, c2=46, c4=10))
        axes[0].semilogx(q, power / smooth, style, label=label)
        for i, pole in enumerate(poles[-1]):
            axes[1].plot(k, k * pole, style, c=f"C{i}")
    difference = 100 * (poles[1] - poles[0]) / poles[0][0]
    print("\nThe Gaussian filter against the sine transform, k < 0.3/Mpc: the largest difference")
    for ell, over_monopole, own in zip(_ELLS, difference, abs(poles[1] / poles[0] - 1), strict=True):
        print(f"  P{ell}: {100 * own.max():.2f}% of itself, {abs(over_monopole).max():.2f}% of P0")
        axes[2].plot(k, over_monopole, label=f"$P_{ell}$")
    axes[0].set(xlim=(1e-3, 2), xlabel="k [1/Mpc]", ylabel=r"$P/P_\mathrm{nw}$")
    axes[1].set(xlabel="k [1/Mpc]", ylabel=r"$k P_\ell$ [Mpc$^2$]")
    axes[2].set(xlabel="k [1/Mpc]", ylabel="difference [% of $P_0$]")
    axes[0].legend()
    axes[2].legend()
    figure.savefig(path, dpi=110)
