"""The matter spectra against the Mira-Titan simulations, EuclidEmulator2, HMcode-2020 and CAMB."""

from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from cobaya_emu.cosmology import background as bg
from cobaya_emu.cosmology.model import Cosmology
from cobaya_emu.emulation.domain import Domain, OutOfRange, Ranges
from cobaya_emu.emulation.kernels import Array
from cobaya_emu.matter.cosmicemu import BOX, Release
from cobaya_emu.matter.power import MatterPower, named_weights
from cobaya_emu.training import matter, suite_standin
from cobaya_emu.training.boltzmann import run_camb
from cobaya_emu.training.jobs import run_jobs
from cobaya_emu.training.matter_halo import halo_part
from cobaya_emu.training.validation import Case

_SEED = 2027
_K_FROM = 0.01  # 1/Mpc; on larger scales the released spectra are less accurate than linear theory
_UNIFORM = {
    **{name: BOX[name] for name in ("ombh2", "ommh2", "H0", "ns", "w", "sigma8")},
    **{"mnu": (0.0, 0.93), "root": (0.3, 1.29)},  # "root" is (−w − wa)^¼, as in the paper's design
}
# EuclidEmulator2's box (arXiv:2010.11288) where it is the narrower, in its own names.
_EUCLID = {
    **{"Omb": (0.04, 0.06), "Omm": (0.24, 0.40), "mnu": (0.0, 0.15), "ns": (0.92, 1.0)},
    **{"h": (0.61, 0.73), "wa": (-0.7, 0.5), "As": (1.7e-9, 2.5e-9)},
}


def _in_box(ranges: Ranges) -> Iterator[dict[str, Any]]:
    """Cosmologies drawn uniformly from ``ranges``, as far as they are in the Mira-Titan box."""
    random, box = np.random.default_rng(_SEED), Domain("the box", BOX, bg.COLUMNS)
    while True:
        params: dict[str, Any] = {name: random.uniform(*span) for name, span in ranges.items()}
        if "root" in params:
            params["wa"] = -params["w"] - params.pop("root") ** 4
        params["omch2"] = params.pop("ommh2") - params["ombh2"] - params["mnu"] / 93
        params = {name: round(value, 6) for name, value in params.items()} | {"num_massive_neutrinos": 3}
        try:
            box.check(Cosmology(**params).rows)
        except OutOfRange:
            continue
        yield params


def linear_cases(work: Path, workers: int | None = None, count: int = 50) -> list[Case]:
    """CAMB runs across the box, with one or three massive species."""
    tasks: list[dict[str, Any]] = []
    for index, params in enumerate(islice(_in_box(_UNIFORM), count)):
        del params["sigma8"]  # the spectrum is proportional to the amplitude
        params |= {"As": 2e-9, "num_massive_neutrinos": 1 if index % 3 == 0 else 3}
        tasks.append({"params": params, "z": [0.0, 0.5, 1.0, 2.02, 6.0], "kmax": 6.0})
    results = run_camb(tasks, work, "CAMB, Mira-Titan box", workers)
    return [
        Case(task["params"], np.array(task["z"]), done) for task, done in zip(tasks, results, strict=True)
    ]


def left_out_errors() -> dict[tuple[str, str], Array]:
    """Relative errors [simulation, z, k] when each simulation is left out, by source and species."""
    total = Release("total")
    cosmo = matter.mira_titan_cosmologies(total.design)
    predicted = {"total": np.log(matter.fit_mira_titan(halo_part(named_weights("boost")))[1])}
    predicted["cb"] = matter.convert_species(cosmo, total.z, total.k, predicted["total"], to="cb")
    errors = {}
    for species, release in ("total", total), ("cb", Release("cb")):
        errors["boost", species] = np.expm1(predicted[species] - release.log_spectra())
        errors["cosmicemu", species] = np.expm1(release.log_spectra(left_out=True) - release.log_spectra())
    return errors


def euclid_boost(params: Mapping[str, float], z: Array, k: Array) -> dict[str, Array]:
    """EuclidEmulator2's ``boost`` [z, k], for ``params`` in its names and k in 1/Mpc."""
    import euclidemu2

    boosts = euclidemu2.PyEuclidEmulator().get_boost(dict(params), list(z), k / params["h"])[1]
    return {"boost": np.array([boosts[i] for i in range(len(z))])}


def euclid_distances(
    z: Array, k: Array, work: Path, workers: int | None, count: int = 80
) -> dict[str, Array]:
    """Each source over EuclidEmulator2's boost times our linear spectrum, less 1, as [cosmology, z, k]."""

    def shared() -> Iterator[tuple[Cosmology, dict[str, float]]]:
        narrower = {name: _EUCLID[name] for name in ("mnu", "ns", "wa")} | {"H0": (61.0, 73.0)}
        for params in _in_box({name: span for name, span in _UNIFORM.items() if name != "root"} | narrower):
            cosmo = Cosmology(**params)
            theirs = {name: params[name] for name in ("mnu", "ns", "w", "wa")}
            theirs |= {"Omb": cosmo.ombh2 / cosmo.h**2, "Omm": cosmo.omegam, "h": cosmo.h, "As": cosmo.As}
            if all(low < theirs[name] < high for name, (low, high) in _EUCLID.items()):
                yield cosmo, {name: float(f"{value:.4g}") for name, value in theirs.items()}

    chosen = list(islice(shared(), count))
    tasks = [{"params": theirs, "z": z, "k": k} for _, theirs in chosen]
    runs = run_jobs(euclid_boost, tasks, work / "euclid", "EuclidEmulator2", workers)
    reference = np.array([run["boost"] for run in runs]) * [MatterPower().linear(c, z, k) for c, _ in chosen]
    powers = {source: MatterPower(source) for source in ("boost", "cosmicemu")}
    return {
        name: [power.nonlinear(c, z, k) for c, _ in chosen] / reference - 1 for name, power in powers.items()
    }


def _report(label: str, errors: Array) -> float:
    rms = float(np.sqrt(np.mean(errors**2)))
    print(f"  {label:<44}{rms:8.3%}{np.abs(errors).max():9.3%}")
    return rms


def _draw(plot: Any, title: str, k: Array, errors: Array) -> None:
    """The range of ``errors`` [..., k], and their rms."""
    percent = 100 * errors.reshape(-1, k.size)
    plot.fill_between(k, percent.min(axis=0), percent.max(axis=0), alpha=0.25, label="range")
    plot.plot(k, np.sqrt((percent**2).mean(axis=0)), label="rms")
    plot.set(title=title, xscale="log", xlabel="k [1/Mpc]", ylabel="difference [%]")


def validate(out: Path, work: Path, workers: int | None = None) -> None:
    """Print the rms and the worst of each comparison, and plot them against k."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 14), layout="constrained")
    rows, release = figure.subplots(5, 2, sharey="row"), Release("total")
    z, wanted = release.z, release.k >= _K_FROM
    k = release.k[wanted]
    print(f"\n{'Leaving out each of 111 simulations, k > 0.01':<46}{'rms':>8}{'worst':>9}")
    for plot, ((source, species), errors) in zip(rows[:2].flat, left_out_errors().items(), strict=True):
        _report(f"{source}, {species}", errors[..., wanted])
        _draw(plot, f"{source}, {species}: left-out simulations", k, errors[..., wanted])
    rows[0, 0].legend()

    print("The paper's six test cosmologies, k > 0.01")
    tests: list[dict[str, Any]] = [suite_standin.native(*row) for row in suite_standin.TEST_MODELS.values()]
    fine = suite_standin.K[suite_standin.K >= _K_FROM]
    ours, published = (
        np.array([MatterPower(source).nonlinear(Cosmology(**params), z, fine) for params in tests])
        for source in ("boost", "cosmicemu")
    )
    hmcode = suite_standin.true_spectra(tests, work / "hmcode", workers)[..., -fine.size :]
    for plot, (name, other) in zip(
        rows[2], {"cosmicemu": published, "HMcode-2020": hmcode}.items(), strict=True
    ):
        _report(f"boost against {name}", ours / other - 1)
        for model, ratio in zip(suite_standin.TEST_MODELS, 100 * (ours / other - 1), strict=True):
            line = plot.semilogx(fine, ratio[0], label=model)[0]
            plot.semilogx(fine, ratio[-1], ":", c=line.get_color())
        plot.set(title=f"boost against {name}, z = 0 and (dotted) 2.02", xlabel="k [1/Mpc]", ylabel="[%]")
    _report("cosmicemu against HMcode-2020", published / hmcode - 1)
    rows[2, 0].legend(ncols=3)

    if find_spec("euclidemu2"):
        distances, rms = euclid_distances(z, k, work, workers), {}
        print(f"EuclidEmulator2 on {len(distances['boost'])} cosmologies in both boxes, k > 0.01")
        for plot, (source, errors) in zip(rows[3], distances.items(), strict=True):
            rms[source] = _report(source, errors)
            _draw(plot, f"{source} against EuclidEmulator2", k, errors)
        print(f"  {'ratio':<44}{rms['boost'] / rms['cosmicemu']:8.3f}")
    else:
        print("EuclidEmulator2 was left out: pip install euclidemu2")

    cases, k = linear_cases(work, workers), np.geomspace(1e-3, 5, 600)
    print(f"The linear spectrum against CAMB on {len(cases)} cosmologies, z up to 6")
    for plot, species in zip(rows[4], ("total", "cb"), strict=True):
        errors = np.array(
            [MatterPower().linear(c.cosmo, c.z, k, species) / c.power(k, species) - 1 for c in cases]
        )
        _report(f"{species}, 0.01 < k < 5", errors[..., k >= _K_FROM])
        _report(f"{species}, 0.001 < k < 0.01", errors[..., k < _K_FROM])
        _draw(plot, f"linear {species} against CAMB", k, errors)
    figure.savefig(out / "matter_accuracy.png", dpi=110)
