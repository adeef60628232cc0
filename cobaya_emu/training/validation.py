"""The linear and galaxy emulators against CAMB and direct loops, on cosmologies not used in training."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cobaya_emu.cosmology import grid, linear
from cobaya_emu.cosmology.background import DE_AT_1000
from cobaya_emu.cosmology.mapping import EARLY
from cobaya_emu.cosmology.model import Cosmology
from cobaya_emu.emulation.kernels import Array
from cobaya_emu.galaxy import table as layout
from cobaya_emu.galaxy.direct import direct_table
from cobaya_emu.galaxy.power import GalaxyPower, GalaxySpectrum
from cobaya_emu.galaxy.projection import angular_rule
from cobaya_emu.galaxy.wiggles import dst_split, sound_horizon_ratio
from cobaya_emu.training import design
from cobaya_emu.training.boltzmann import run_camb
from cobaya_emu.training.linear import log_transfer

_EVOLUTION = {**design.USUAL, "omk": (-0.1, 0.1), "As": (1.2e-9, 3e-9)}
_COMET_SHAPE = {"ombh2": (0.0193, 0.02535), "omch2": (0.08, 0.16), "ns": (0.9, 1.03), "mnu": (0.0, 1.0)}
# Per test set: the box, what is fixed, and the highest redshift.
SETS: dict[str, tuple[dict[str, tuple[float, float]], dict[str, float], float]] = {
    "comet": ({**_COMET_SHAPE, **_EVOLUTION}, {"num_massive_neutrinos": 1}, 3.0),
    "whole": ({**design.RANGES, **_EVOLUTION}, {}, 6.0),
}
_BIASES = {"b1": (1.2, 2.6), "b2": (-1.0, 1.0), "g2": (-0.6, 0.6), "g21": (-0.6, 0.6)}
_SEED = 2027
_K = np.geomspace(1e-5, 100, 3000)  # 1/Mpc


@dataclass(frozen=True, eq=False)
class Case:
    """One test cosmology, and what ``transfer_functions`` gave at its redshifts ``z``; the first is 0."""

    params: Mapping[str, Any]
    z: Array
    camb: Mapping[str, Any]

    @property
    def cosmo(self) -> Cosmology:
        """The same cosmology for the emulators."""
        return Cosmology(**self.params)

    def power(self, k: Array, species: str = "cb") -> Array:
        """CAMB's linear spectrum [z, k] in Mpc³."""
        primordial = 2 * np.pi**2 * self.params["As"] * k * (k / linear.PIVOT) ** (self.params["ns"] - 1)
        return primordial * np.exp(log_transfer(self.camb["k"], self.camb[species], k))

    def direct_tables(self) -> Iterator[Array]:
        """The galaxy table at each redshift, from CAMB's spectrum and direct loops."""
        cosmo, ratio = self.cosmo, sound_horizon_ratio(self.params["ombh2"], self.params["omch2"])
        for z, power, hubble, distance in zip(
            self.z, self.power(_K), self.camb["H"], self.camb["DM"], strict=True
        ):
            epoch = {
                "z": z,
                "rate": cosmo.growth_rate(z),
                "hubble": hubble,
                "distance": distance,
                "h": cosmo.h,
            }
            yield direct_table(_K, power, dst_split(_K, power, ratio), **epoch)


def cases(
    name: str, work: Path, workers: int | None = None, count: int = 100, seed: int = _SEED
) -> list[Case]:
    """The cosmologies of one of ``SETS``, at z = 0 and three random redshifts. A fifth are flat ΛCDM."""
    box, fixed, z_max = SETS[name]
    random = np.random.default_rng(seed)
    tasks: list[dict[str, Any]] = []
    for index, params in enumerate(design.draw(2 * count, box, seed, design.GALAXY_EVOLUTION_RANGES)):
        params |= fixed | ({"w": -1.0, "wa": 0.0, "omk": 0.0} if index % 5 == 0 else {})
        params["mnu"] *= (1.0, 1.0, 0.2, 1.0, 1.0, 0.0, 1.0)[index % 7]  # light neutrinos matter most
        z = [0.0, *np.round(z_max * np.sort(random.uniform(0.1, 1, 3)) ** 2, 5).tolist()]
        if len(tasks) < count and design.unit_cosmology(params).rows[0, DE_AT_1000] <= EARLY[0]:
            tasks.append({"params": params, "z": z, "kmax": 26.0})
    results = run_camb(tasks, work, f"CAMB, {name} set", workers)
    return [
        Case(task["params"], np.array(task["z"]), done) for task, done in zip(tasks, results, strict=True)
    ]


def linear_errors(case: Case) -> dict[str, float]:
    """The largest relative errors of the background and the linear spectra."""
    cosmo = case.cosmo
    (tables,), (stretch,) = linear.log_tables(cosmo.rows, cosmo.linear_model.packed, case.z)
    k = grid.X / stretch
    exact = np.log(np.stack([case.power(k), case.power(k, "total")], axis=1))
    error = np.abs(tables[:, :2] - exact)
    y = _K * 8 / cosmo.h
    window = 3 * (np.sin(y) - y * np.cos(y)) / y**3
    variance = (_K**3 * case.power(_K, "total")[0] * window**2).sum() * np.log(_K[1] / _K[0]) / (2 * np.pi**2)
    return {
        "H(z)": np.abs(cosmo.hubble(case.z) / case.camb["H"] - 1).max(),
        "D_M(z)": np.abs(cosmo.transverse_distance(case.z[1:]) / case.camb["DM"][1:] - 1).max(),
        "rdrag": abs(cosmo.rdrag / case.camb["rdrag"] - 1),
        "sigma8": abs(cosmo.sigma8 / np.sqrt(variance) - 1),
        "linear cb, 0.01 < k < 25": error[:, 0, (k > 0.01) & (k < 25)].max(),
        "linear total, 0.01 < k < 25": error[:, 1, (k > 0.01) & (k < 25)].max(),
        "linear total, 0.001 < k < 0.01": error[:, 1, (k > 0.001) & (k < 0.01)].max(),
    }


def converged_multipoles(spectrum: GalaxySpectrum, k: Array, **params: Any) -> Array:
    """P0, P2 and P4 as [ell, k], with so many nodes in μ that the library's own rule is tested too."""
    mu, *weights = angular_rule((0, 2, 4), nodes=32)
    return np.array(weights) @ spectrum.pkmu(k, mu, **params)


def multipole_errors(
    case: Case, model: str, random: np.random.Generator, k: Array
) -> tuple[Array, Array, Array]:
    """Errors [z, ell, k] at random biases: over each multipole, and over the monopole.

    Where the tree-level value is the larger, it is the divisor. Also returns which redshifts are inside
    COMET's ranges of σ12 and f (its Table 3).
    """
    galaxies, own, monopole, inside = GalaxyPower(model), [], [], []
    for z, table in zip(case.z, case.direct_tables(), strict=True):
        bias: dict[str, Any] = {name: random.uniform(*limits) for name, limits in _BIASES.items()}
        if model == "vdg":
            bias["avir"] = random.uniform(0, 10)
        exact = converged_multipoles(GalaxySpectrum(table, model), k, **bias)
        b1, f = bias["b1"], table[0, layout.RATE]
        kaiser = b1**2 + 2 * b1 * f / 3 + f**2 / 5, 4 * b1 * f / 3 + 4 * f**2 / 7, 8 * f**2 / 35
        size = np.maximum(np.abs(exact), np.outer(kaiser, case.power(k)[list(case.z).index(z)]))
        error = np.abs(galaxies.multipoles(case.cosmo, z, k, **bias) - exact)
        own.append(error / size)
        monopole.append(error / size[0])
        inside.append(0.2 <= table[0, layout.SIGMA12] <= 1 and 0.5 <= f <= 1.05)
    return np.array(own), np.array(monopole), np.array(inside)


def validate(out: Path, work: Path, workers: int | None = None, seed: int = _SEED) -> None:
    """Print the median and worst error of each quantity, and plot the multipoles' errors against k."""
    from matplotlib.figure import Figure

    k = np.linspace(0.01, 0.3, 146)
    figure = Figure(figsize=(11, 6), layout="constrained")
    for name, axes in zip(SETS, figure.subplots(len(SETS), 3, sharex=True, sharey=True), strict=True):
        tested = cases(name, work, workers, seed=seed)
        rows = [linear_errors(case) for case in tested]
        errors = {key: np.array([row[key] for row in rows]) for key in rows[0]}
        for model in ("eft", "vdg"):
            random = np.random.default_rng(seed)
            found = (multipole_errors(case, model, random, k) for case in tested)
            own, monopole, inside = map(np.concatenate, zip(*found, strict=True))
            chosen, divisor = (own[inside], "itself") if name == "comet" else (monopole, "P0")
            for ell, plot, error in zip((0, 2, 4), axes, chosen.transpose(1, 0, 2), strict=True):
                errors[f"{model} P{ell}, over {divisor}"] = error.max(axis=1)
                line = plot.plot(k, 100 * error.max(axis=0), label=f"{model}, worst")[0]
                plot.plot(k, 100 * np.median(error, axis=0), ":", c=line.get_color(), label="median")
                plot.set(
                    title=f"{name} set: $P_{ell}$", xlabel="k [1/Mpc]", ylabel=f"error over {divisor} [%]"
                )
        print(f"\n{name} set, {len(tested)} cosmologies{'median':>16}{'95%':>10}{'worst':>10}")
        for key, values in errors.items():
            print(f"  {key:<32}" + "".join(f"{x:10.2e}" for x in np.percentile(values, [50, 95, 100])))
    figure.axes[0].legend()
    figure.savefig(out / "galaxy_accuracy.png", dpi=120)
