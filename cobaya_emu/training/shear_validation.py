"""Cosmic shear against pyccl, CosmoSIS and Cobaya's DES Y1, and how it depends on the continuation of P."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline, RectBivariateSpline

from cobaya_emu.cosmology.model import Cosmology
from cobaya_emu.emulation.kernels import Array, kernel
from cobaya_emu.likelihoods.shear import ShearLikelihood, theory_of
from cobaya_emu.likelihoods.shear_angles import RADIAN
from cobaya_emu.likelihoods.shear_limber import ALIGNMENT
from cobaya_emu.matter.power import MatterPower
from cobaya_emu.surveys.shear import ShearData
from cobaya_emu.training.jobs import camb_folder, run_jobs

Power = Callable[[Array, Array], Array]  # P [z, k]
SURVEYS = ("kids1000", "des_y3", "des_y1")
LIMBER_STEP = 0.006  # in ln k; pyccl's own 0.025 steps over the spikes of a measured n(z)
_PLANCK: dict[str, Any] = {"ombh2": 0.02237, "omch2": 0.12, "H0": 67.36, "ns": 0.9649, "As": 2.1e-9}
# A cosmology, then A_IA, eta_IA and a shift whose sign alternates from bin to bin.
_CASES = (
    (_PLANCK, 0.0, 0.0, 0.0),
    (_PLANCK, 1.0, 1.0, 0.02),
    (_PLANCK | {"omk": 0.08, "w": -0.8, "H0": 72.0}, -2.0, -2.0, -0.03),
    (_PLANCK | {"omk": -0.08, "omch2": 0.1}, 2.0, 0.0, 0.03),
)


@kernel
def wigner(theta: float, sign: int, count: int) -> Array:
    """d^ℓ_{2,±2}(θ) for the first ``count`` multipoles from ℓ = 2, by the exact recurrence."""
    d, cosine = np.empty(count), math.cos(theta)
    below, d[0] = 0.0, (math.cos(theta / 2) if sign > 0 else math.sin(theta / 2)) ** 4
    for i in range(count - 1):
        ell = i + 2.0
        step = (2 * ell + 1) * (ell * (ell + 1) * cosine - 4 * sign) * d[i] - (ell + 1) * (ell**2 - 4) * below
        below, d[i + 1] = d[i], step / (ell * ((ell + 1) ** 2 - 4))
    return d


def finely_sampled(z: Array, n: Array, shift: float = 0.0) -> tuple[Array, Array]:
    """n(z − shift) on a grid that is fine enough for pyccl."""
    padded = np.r_[0, z[z > 0], 2 * z[-1] - z[-2]], np.r_[n[0] * (z[0] == 0), n[z > 0], 0]
    fine = np.arange(0, min(z[-1] + 0.1, 5.99), 0.0025)
    return fine, np.nan_to_num(CubicSpline(*padded, extrapolate=False)(fine - shift))


def pyccl_spectra(
    cosmo: Cosmology, power: Power, data: ShearData, amplitude: float, eta: float, shifts: Array
) -> tuple[Any, Array, Array]:
    """pyccl's cosmology, multipoles, and its C_ℓ [bin, bin, ℓ], with its own distances and growth."""
    import pyccl

    z, k = np.expm1(np.linspace(math.log(7) - 1e-9, 0, 60)), np.geomspace(1e-4, 100, 600)
    theirs = pyccl.CosmologyCalculator(
        Omega_b=cosmo.ombh2 / cosmo.h**2,
        Omega_c=cosmo.omegam - cosmo.ombh2 / cosmo.h**2,
        **{"h": cosmo.h, "n_s": cosmo.ns, "sigma8": 0.8, "Omega_k": cosmo.omk, "w0": cosmo.w, "wa": cosmo.wa},
        pk_nonlin={"a": 1 / (1 + z), "k": k, "delta_matter:delta_matter": power(z[::-1], k)[::-1]},
    )
    theirs.cosmo.spline_params.DLOGK_INTEGRATION = LIMBER_STEP
    tracers = []
    for source, shift in zip(data.sources, shifts, strict=True):
        fine, shifted = finely_sampled(*source, shift)
        alignments = fine, amplitude * ((1 + fine) / 1.62) ** eta
        tracers.append(
            pyccl.WeakLensingTracer(theirs, dndz=(fine, shifted), ia_bias=alignments, n_samples=1024)
        )
    ell = np.r_[2:60, np.geomspace(60, 1e6, 300)]
    spectra = np.zeros((len(tracers), len(tracers), ell.size))
    for i, j in np.unique(data.pair, axis=0):
        spectra[i, j] = pyccl.angular_cl(
            theirs, tracers[i], tracers[j], ell, limber_integration_method="spline"
        )
    return theirs, ell, spectra


def pyccl_correlations(theirs: Any, ell: Array, spectra: Array, data: ShearData, flat_sky: bool) -> Array:
    """ξ± from ``pyccl_spectra``: by pyccl's transform, which is flat-sky, or else by the sum over every ℓ."""
    nodes, weights = np.polynomial.legendre.leggauss(5)
    theta = RADIAN * (data.edges[:, :1] + np.diff(data.edges) * (nodes + 1) / 2)
    xi = np.empty(theta.shape)
    if flat_sky:
        for i, j, statistic in np.unique(np.c_[data.pair, data.statistic], axis=0):
            chosen = (data.pair == (i, j)).all(1) & (data.statistic == statistic)
            angles, kind = np.degrees(theta[chosen]).ravel(), "GG" + "+-"[statistic]
            values = theirs.correlation(ell=ell, C_ell=spectra[i, j], theta=angles, type=kind)
            xi[chosen] = values.reshape(-1, nodes.size)
    else:
        every = np.arange(2, 130 / theta.min())
        terms = CubicSpline(np.log(ell), spectra, axis=2)(np.log(every)) * (2 * every + 1) / (4 * np.pi)
        for angle in np.unique(theta):
            used = every[every < 130 / angle]
            for statistic, sign in enumerate((1, -1)):
                factors = wigner(angle, sign, used.size) * np.exp(-((used * angle / 90) ** 8))
                point, node = np.nonzero((theta == angle) & (data.statistic == statistic)[:, None])
                xi[point, node] = (terms[..., : used.size] @ factors)[*data.pair[point].T]
    return np.average(xi, 1, weights * np.sin(theta))


def correlations(
    likelihood: ShearLikelihood, cosmo: Cosmology, power: Power, amplitude: float, eta: float, shifts: Array
) -> Array:
    """Our ξ± for the same inputs as ``pyccl_spectra``."""
    limber = likelihood.limber
    sky = limber.sky(theory_of(cosmo, power(limber.z, limber.k), limber.z))
    return limber.model(sky, np.r_[amplitude, eta, 0, 0, 0, 0, shifts, 0 * shifts])


def misses(xi: Array, reference: Array, data: ShearData) -> tuple[float, float]:
    """The largest difference over the larger of 0.2% and 0.03σ, and the χ² of the whole difference."""
    allowed = np.maximum(0.002 * np.abs(reference), 0.03 * np.sqrt(data.covariance.diagonal()))
    return np.abs((xi - reference) / allowed).max(), _chi2(xi - reference, data)


def _chi2(residual: Array, data: ShearData) -> float:
    return float(residual @ np.linalg.solve(data.covariance, residual))


def hmcode_spectrum(params: Mapping[str, float], z: Sequence[float]) -> dict[str, Array]:
    """CAMB's HMcode-2020 spectrum to k = 100/Mpc."""
    from cobaya_emu.training.boltzmann import camb, camb_parameters

    settings = camb_parameters(params)
    settings.set_matter_power(redshifts=z, kmax=100, nonlinear=True, silent=True)
    table = camb.get_results(settings).get_nonlinear_matter_power_spectrum(hubble_units=False, k_hunit=False)
    return dict(zip(("k", "z", "power"), table, strict=True))


def _interpolated(table: Mapping[str, Array]) -> Power:
    spline = RectBivariateSpline(table["z"], np.log(table["k"]), np.log(table["power"]))
    return lambda z, k: np.exp(spline(z, np.log(k)))


def _against_pyccl(work: Path, workers: int | None) -> None:
    z = np.expm1(np.linspace(math.log(7), 0, 30)).tolist()
    tasks = [{"params": case[0], "z": z} for case in _CASES]
    tables = run_jobs(hmcode_spectrum, tasks, camb_folder(work), "HMcode", workers)
    print(f"\nAgainst pyccl: worst difference over max(0.2%, 0.03σ), and its χ², in {len(_CASES)} cases")
    print(f"{'':10}{'full sky':>18}{'flat sky':>18}{'full against flat':>20}")
    for name in SURVEYS:
        full, flat = (ShearLikelihood(dataset=name, flat_sky=choice) for choice in (False, True))
        data, found = full.dataset, []
        for (params, amplitude, eta, shift), table in zip(_CASES, tables, strict=True):
            cosmo, power = Cosmology(**params), _interpolated(table)
            nuisance = amplitude, eta, shift * (-1.0) ** np.arange(len(data.sources))
            spectra = pyccl_spectra(cosmo, power, data, *nuisance)
            ours = [correlations(each, cosmo, power, *nuisance) for each in (full, flat)]
            theirs = [pyccl_correlations(*spectra, data, choice) for choice in (False, True)]
            found.append([misses(ours[i], theirs[j], data) for i, j in ((0, 0), (1, 1), (0, 1))])
        print(f"{name:10}" + "".join(f"{worst:10.2f}{chi2:9.4f}" for worst, chi2 in np.max(found, 0)))


def against_stock(theory: Mapping[str, Any], count: int, packages_path: str | None = None) -> Array:
    """χ² of des_y1.shear, ours, and ours at single angles on a flat sky, as [nuisance draw, which]."""
    from cobaya.model import get_model

    ours = {"class": "cobaya_emu.CosmicShear", "dataset": "des_y1", "marginalise": False}
    like_theirs = {**ours, "label": "flat", "flat_sky": True, "bin_average": False}
    likelihood = {"des_y1.shear": None, "ours": {**ours, "label": "full"}, "like_theirs": like_theirs}
    info: Any = {
        "theory": theory,
        "likelihood": likelihood,
        "params": _PLANCK,
        "packages_path": packages_path,
    }
    names = {"AIA": "A_IA", "alphaIA": "eta_IA"}
    names |= {f"{theirs}{n}": f"{own}{n}" for theirs, own in (("DzS", "dz"), ("m", "m")) for n in range(1, 5)}
    found, random = [], np.random.default_rng(0)
    with get_model(info, debug=40) as model:
        for _ in range(count):
            drawn = model.prior.reference(random_state=random)
            point = dict(zip(model.parameterization.sampled_params(), drawn, strict=True))
            for theirs, own in names.items():
                scale = 0.0134 / ALIGNMENT if own == "A_IA" else 1  # their value of C₁ρ_crit
                point[f"{own}_full"] = point[f"{own}_flat"] = point[f"DES_{theirs}"] * scale
            found.append(-2 * model.loglikes(point, return_derived=False))
    return np.array(found)


def _against_cosmosis() -> None:
    """DES Y3 at the starting point of the CosmoSIS standard library's examples/des-y3_and_kids-1000.ini.

    That library's tests give ln L = −199.40 for both surveys there, and −47.6 for KiDS-1000 alone.
    """
    from cobaya.model import get_model

    params: Any = {"ombh2": 0.0259394, "omch2": 0.1181297, "H0": 76.66551, "ns": 0.9007698, "mnu": 0.0774074}
    params["sigma8"] = 0.7567465 / math.sqrt(Cosmology(**params, sigma8=1).omegam / 0.3)
    cuts = {
        "xip": [2.475, 2.475, 3.116, 2.475, 3.923, 4.938, 4.938, 3.923, 4.938, 3.923],
        "xim": [24.75, 19.66, 24.75, 19.66, 31.158, 39.226, 39.226, 49.383, 49.383, 39.226],
    }
    options = {
        "dataset": "des_y3",
        "theta_min": cuts,
        "priors": dict.fromkeys(("A_IA", "eta_IA", "dz", "m"), 0),
    }
    theory = {"camb": {"extra_args": {"halofit_version": "mead2020_feedback", "HMCode_logT_AGN": 7.8}}}
    info: Any = {"theory": theory, "likelihood": {"cobaya_emu.CosmicShear": options}, "params": params}
    with get_model(info, debug=40) as model:
        print(f"\nDES Y3 on camb: ln L = {model.loglike({}, return_derived=False):.2f}; CosmoSIS has -151.8")


def _continuation() -> None:
    matter = MatterPower()
    edge = matter.continuation.k
    cosmo = Cosmology(ombh2=0.0224, omch2=0.115, H0=70, ns=0.96, sigma8=0.78)

    def shipped(z: Array, k: Array) -> Array:
        return matter.nonlinear(cosmo, z, k)

    def frozen(z: Array, k: Array) -> Array:
        inside = np.minimum(k, edge)
        return shipped(z, inside) * matter.linear(cosmo, z, k) / matter.linear(cosmo, z, inside)

    choices: dict[str, tuple[Power, dict[str, Any]]] = {
        "shipped": (shipped, {}),
        "k_max: 100": (shipped, {"k_max": 100}),
        f"power law from {edge:g}": (shipped, {"k_max": edge}),
        f"boost frozen at {edge:g}": (frozen, {}),
        f"times (k/{edge:g})^0.2": (lambda z, k: shipped(z, k) * np.maximum(k / edge, 1) ** 0.2, {}),
    }
    print("\nP beyond the simulations: the change in the data's χ², and the χ² of the change in the model")
    print(f"{'':20}" + "".join(f"{name:>18}" for name in SURVEYS))
    first: dict[str, Array] = {}
    for title, (power, options) in choices.items():
        print(f"{title:20}", end="")
        for name in SURVEYS:
            likelihood = ShearLikelihood(dataset=name, **options)
            data = likelihood.dataset
            xi = correlations(likelihood, cosmo, power, 0.5, 0, np.zeros(len(data.sources)))
            base = first.setdefault(name, xi)
            change = _chi2(xi - data.data, data) - _chi2(base - data.data, data)
            print(f"{change:9.3f}{_chi2(xi - base, data):9.4f}", end="")
        print()


def validate(out: Path, work: Path, workers: int | None = None) -> None:
    """Print each comparison. The surveys must be installed under ``COBAYA_PACKAGES_PATH``."""
    _against_pyccl(work, workers)
    chi2 = against_stock({"camb": None}, 20)
    full, flat = np.abs(chi2[:, 1:] - chi2[:, :1]).max(0)
    print(
        f"\nAgainst des_y1.shear on camb, at {len(chi2)} points with χ² of {chi2.min():.0f}–{chi2.max():.0f}"
    )
    print(f"largest difference: {full:.2f}; at single angles on a flat sky: {flat:.2f}")
    _against_cosmosis()
    _continuation()
