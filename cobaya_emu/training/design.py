"""Where in parameter space the emulators are trained and tested."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np
from scipy.stats import qmc

from cobaya_emu.cosmology import background as bg
from cobaya_emu.cosmology.mapping import Z_MAX
from cobaya_emu.cosmology.model import Cosmology
from cobaya_emu.emulation.domain import Domain, OutOfRange, Ranges

SHAPE_RANGES = {"ombh2": (0.018, 0.027), "omch2": (0.06, 0.20), "mnu": (0.0, 1.0), "nnu": (2.0, 4.5)}
RANGES = {**SHAPE_RANGES, "ns": (0.8, 1.1)}
# Wide enough for the whole Mira-Titan box, whose corner has much early dark energy.
EVOLUTION_RANGES = {
    "omegam": (0.05, 1.1),
    "w": (-3.0, 0.5),
    "w + wa": (-6.0, 0.0),
    "rho_de/rho_m at z = 1000": (0.0, 0.6),
    "rho_de/rho_m at z = 3": (0.0, 1.2),
}
GALAXY_EVOLUTION_RANGES = {**EVOLUTION_RANGES, "rho_de/rho_m at z = 1000": (0.0, 1e-3)}

# Boxes of evolution parameters; "root" is (−w − wa)^¼, which spreads out early dark energy.
USUAL = {"H0": (55.0, 85.0), "w": (-1.5, -0.5), "root": (0.6, 1.29)}
WIDE = {"H0": (40.0, 110.0), "w": (-3.0, 0.5), "root": (0.2, 6**0.25)}
_MIRA_TITAN = {"H0": (54.0, 86.0), "w": (-1.32, -0.68), "root": (0.28, 1.3)}
_EARLY = _MIRA_TITAN | {"root": (0.28, 0.65)}
_EARLIEST = {"H0": (68.0, 86.0), "w": (-0.92, -0.68), "root": (0.28, 0.47)}
_MIRA_TITAN_SHAPE = {"ombh2": (0.021, 0.024), "omch2": (0.085, 0.135), "mnu": (0.0, 0.95), "nnu": (3.0, 3.1)}
# Strong early dark energy is learnt well only here, around the Mira-Titan box.
EARLY_RANGES = {**_MIRA_TITAN_SHAPE, "H0": _MIRA_TITAN["H0"], "w": _MIRA_TITAN["w"], "omk": (0.0, 0.0)}


def shape_design(count: int, ranges: Ranges, seed: int) -> list[dict[str, float]]:
    """A Sobol sequence in ωb, ln ωc, √Mν and Neff, denser towards the edges and reaching them.

    Half have one massive species and half three. A longer design extends a shorter one.
    """
    sobol = qmc.Sobol(5, seed=seed).random_base2(int(np.ceil(np.log2(count))))[:count]
    unit = np.clip(0.5 + 0.52 * np.sin(0.8 * np.pi * (sobol - 0.5)) / np.sin(0.4 * np.pi), 0, 1)

    def spread(column: int, low: float, high: float) -> np.ndarray:
        return low + (high - low) * unit[:, column]

    columns = {
        "ombh2": spread(0, *ranges["ombh2"]),
        "omch2": np.exp(spread(1, *np.log(ranges["omch2"]))),
        "mnu": spread(2, *np.sqrt(ranges["mnu"])) ** 2,
        "nnu": spread(3, *ranges["nnu"]),
        "num_massive_neutrinos": np.where(sobol[:, 4] < 0.5, 1, 3),
    }
    return [{name: round(float(values[i]), 8) for name, values in columns.items()} for i in range(count)]


def _matter(shape: Mapping[str, float]) -> float:
    """Roughly ωm, and never less."""
    return shape["ombh2"] + shape["omch2"] + shape["mnu"] / 93.04


def reference_run(shape: Mapping[str, float]) -> dict[str, Any]:
    """The CAMB task of one shape: flat, with next to no dark energy, so that it reaches every growth."""
    z = np.round(20 ** (0.5 + 0.5 * np.cos(np.linspace(0, np.pi, 10))) - 1, 6)
    params = {**shape, "H0": round(100 * float(np.sqrt(_matter(shape) + 6e-5)), 6)}
    return {"params": params, "z": z.tolist(), "kmax": 105.0}


def draw(count: int, box: Ranges, seed: int, limits: Ranges = EVOLUTION_RANGES) -> list[dict[str, float]]:
    """``count`` cosmologies, uniform in ``box`` and inside ``limits``, with one or three massive species."""
    return list(islice(_draws(box, seed, Domain("the design", limits, bg.COLUMNS)), count))


def _draws(box: Ranges, seed: int, domain: Domain) -> Iterator[dict[str, float]]:
    sequence = qmc.Halton(len(box) + 1, seed=seed)
    while True:
        *unit, species = sequence.random()[0]
        params = {
            name: low + (high - low) * u for (name, (low, high)), u in zip(box.items(), unit, strict=True)
        }
        if "root" in params:
            params["wa"] = -(params.pop("root") ** 4) - params["w"]
        params = {name: float(f"{value:.8g}") for name, value in params.items()}
        params["num_massive_neutrinos"] = 1 if species < 0.5 else 3
        try:
            domain.check(unit_cosmology(params).rows)
        except OutOfRange:
            continue
        yield params


def unit_cosmology(params: Mapping[str, Any], weights: Any = None) -> Cosmology:
    """``params`` as a ``Cosmology``, with ns = 1 and As = 1e-9 unless it has its own."""
    return Cosmology(**{"ns": 1.0, "As": 1e-9, **params}, weights=weights)


def dark_energy_design(count: int, shapes: Ranges, seed: int) -> list[dict[str, float]]:
    """Flat w0-wa models: densest at usual values, and for early dark energy in the Mira-Titan box."""
    near = _near_mira_titan(shapes)
    shares = [
        (1 / 12, near | _MIRA_TITAN),
        (1 / 6, near | _EARLY),
        (4 / 9, {**shapes, **USUAL}),
        (7 / 36, {**shapes, **WIDE}),
        (1 / 9, near | _EARLIEST),
    ]
    return [p for i, (share, box) in enumerate(shares) for p in draw(round(share * count), box, seed + i)]


def curvature_design(shapes: Ranges, seed: int) -> list[dict[str, float]]:
    """Pairs of an open and a closed universe, with a cosmological constant and Ωm near 0.3."""
    return [
        {**shape, "H0": round(100 * float(np.sqrt(_matter(shape) / 0.3)), 6), "omk": omk}
        for shape in shape_design(16, shapes, seed)
        for omk in (0.1, -0.1)
    ]


def reshaped(params: Mapping[str, float], shape: Mapping[str, float]) -> dict[str, float]:
    """``params`` with other values of the ``shape`` parameters, and the H0 that nearly keeps its Ωm."""
    changed = {**params, **shape}
    return changed | {"H0": params["H0"] * (1.001 * np.sqrt(_matter(changed) / _matter(params)))}


def streaming_design(count: int, shapes: Ranges, seed: int) -> list[tuple[dict[str, float], float]]:
    """Cosmologies with massive neutrinos and any expansion history, each with a redshift."""
    curved, share = {**shapes, "omk": (-0.1, 0.1)}, 3 * count // 8
    cosmologies = draw(share, curved | USUAL, seed) + draw(share, curved | WIDE, seed)
    edges = zip(cosmologies, shape_design(2 * share, shapes, seed), strict=True)  # where fν is largest
    cosmologies = [
        reshaped(params, {name: edge[name] for name in ("omch2", "mnu")}) for params, edge in edges
    ]
    cosmologies += draw(count - 2 * share, _near_mira_titan(shapes) | _EARLY, seed)
    redshifts = Z_MAX * np.random.default_rng(seed).uniform(-0.3, 1, count).clip(0) ** 3
    return [
        (p | {"mnu": max(p["mnu"], 1e-3)}, z) for p, z in zip(cosmologies, redshifts.tolist(), strict=True)
    ]


def _near_mira_titan(shapes: Ranges) -> dict[str, tuple[float, float]]:
    return {
        name: (float(np.clip(low, *shapes[name])), float(np.clip(high, *shapes[name])))
        for name, (low, high) in _MIRA_TITAN_SHAPE.items()
    }
