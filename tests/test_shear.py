"""The shear model against independent calculations, its likelihood, and its Cobaya class."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest
from cobaya.log import LoggedError
from cobaya.model import get_model
from cobaya.post import post
from cobaya.run import run
from scipy.special import eval_jacobi, logsumexp
from scipy.stats import norm
from shear_files import SPEC, TRUTH

from cobaya_emu import Cosmology, Emulator, MatterPower, OutOfRange
from cobaya_emu.likelihoods import shear_angles
from cobaya_emu.likelihoods.shear import ShearLikelihood, theory_of
from cobaya_emu.likelihoods.shear_limber import Limber
from cobaya_emu.likelihoods.shear_mock import write_mock
from cobaya_emu.training import shear_validation as reference

COSMO = Cosmology(**TRUTH)
SHEAR = "cobaya_emu.CosmicShear"
CORRELATED = {
    "mean": [0.01, 0, -0.02],
    "covariance": [[4e-4, 1e-4, 0], [1e-4, 2e-4, -1e-4], [0, -1e-4, 3e-4]],
}


def normal(scale, loc=0.0):
    return {"dist": "norm", "loc": loc, "scale": scale}


@pytest.fixture(scope="module")
def mock(tmp_path_factory):
    return str(write_mock(SPEC | {"seed": 2}, tmp_path_factory.mktemp("shear") / "mock"))


def model_of(mock, theory=None, params=None, **options):
    likelihood = {SHEAR: {"dataset": mock, **options}}
    theory = theory or {"cobaya_emu.Emulator": None}
    return get_model({"theory": theory, "likelihood": likelihood, "params": TRUTH | (params or {})})


@pytest.mark.parametrize(("statistic", "edges"), [*product((0, 1), ((3, 3), (150, 300), (900, 1200)))])
def test_angular_factors_are_wigner_functions(statistic, edges):
    ell = np.unique(np.geomspace(2, 15 / (edges[1] * shear_angles.RADIAN), 30).astype(int))
    nodes, weights = np.polynomial.legendre.leggauss(20)
    theta = (edges[0] + np.diff(edges) * (nodes[:, None] + 1) / 2) * shear_angles.RADIAN
    half = np.sin(theta / 2) if statistic else np.cos(theta / 2)
    exact = half**4 * eval_jacobi(ell - 2, 4 * statistic, 4 - 4 * statistic, np.cos(theta))
    found = shear_angles.summand(np.array([statistic]), np.array([edges]), ell)[0] * 4 * np.pi / (2 * ell + 1)
    averaged = np.average(exact, 0, weights * np.sin(theta[:, 0]))
    np.testing.assert_allclose(found, averaged, atol=1e-3 if edges[1] > 300 else 5e-5)
    np.testing.assert_allclose(
        reference.wigner(theta[0, 0], 1 - 2 * statistic, ell[-1])[ell - 2], exact[0], atol=1e-7
    )


def assert_agrees_with_pyccl(options, cosmo, amplitude, eta, shift):
    pytest.importorskip("pyccl")

    def power(z, k):  # it grows as ``cosmo`` does, which is what pyccl's alignments assume
        rescaled = (cosmo.growth_factor(z) / COSMO.growth_factor(z)) ** 2
        return MatterPower().nonlinear(COSMO, z, k) * rescaled[:, None]

    spectra = None
    for flat_sky in False, True:
        likelihood = ShearLikelihood(**options, flat_sky=flat_sky)
        data = likelihood.dataset
        nuisance = amplitude, eta, shift * (-1.0) ** np.arange(len(data.sources))
        spectra = spectra or reference.pyccl_spectra(cosmo, power, data, *nuisance)
        ours = reference.correlations(likelihood, cosmo, power, *nuisance)
        worst, chi2 = reference.misses(ours, reference.pyccl_correlations(*spectra, data, flat_sky), data)
        assert worst < 1 and chi2 < 0.01


@pytest.mark.parametrize(("changes", "nuisance"), [({}, (1.5, 2, 0.03)), ({"w": -0.8}, (-1, -1, -0.05))])
def test_a_mock_agrees_with_pyccl(mock, changes, nuisance):
    assert_agrees_with_pyccl({"dataset": mock}, Cosmology(**TRUTH | changes), *nuisance)


@pytest.mark.parametrize("omk", [-0.1, 0.1])
def test_curved_spectra_match_a_direct_integral(mock, omk):
    cosmo, limber = Cosmology(**TRUTH | {"omk": omk}), ShearLikelihood(dataset=mock).limber
    z = np.arange(0.002, 2.7, 0.004)
    chi, hubble, growth = cosmo.comoving_distance(z), cosmo.hubble(z) / 299792.458, cosmo.growth_factor(z)
    root = np.sqrt(omk + 0j) * cosmo.H0 / 299792.458
    distance, between = ((np.sinh(root * x) / root).real for x in (chi, np.maximum(chi - chi[:, None], 0)))
    weights = []
    for source, shift in zip(SPEC["sources"][1:], (0.03, -0.02), strict=True):
        n = np.exp(-(((z - shift - source["z"]) / source["width"]) ** 2) / 2) * (z > shift)
        n /= n.sum()
        lensing = 1.5 * (cosmo.H0 / 299792.458) ** 2 * (1 + z) * distance * (between @ (n / distance))
        weights.append(
            cosmo.omegam * (lensing - 2 * 0.0138768 * (1 + z) / 1.62 / growth * n * hubble / 0.004)
        )

    def power(k, growth):
        return growth**2 * 1e6 * k / (1 + (k / 0.02) ** 2) ** 1.5

    ell = limber.ell[::100]
    integrand = power((ell[:, None] + 0.5) / distance, growth) * np.prod(weights, 0) / distance**2
    expected = integrand @ (0.004 / hubble) * (ell - 1) * ell * (ell + 1) * (ell + 2) / (ell + 0.5) ** 4
    theory = theory_of(cosmo, power(limber.k, cosmo.growth_factor(limber.z)[:, None]), limber.z)
    found = limber.spectra(theory, np.array([2, 1, 0, 0, 0, 0, 0, 0.03, -0.02, 0, 0, 0]))[4, ::100]
    np.testing.assert_allclose(found, expected, rtol=5e-4)


@pytest.mark.parametrize("name", ["kids1000", "des_y3"])
def test_surveys_agree_with_pyccl(packages, name):
    assert_agrees_with_pyccl({"dataset": name, "packages_path": packages(name)}, COSMO, 1, 1, 0.02)


def test_des_y1_agrees_with_cobayas_likelihood(packages):
    chi2 = reference.against_stock({"cobaya_emu.Emulator": None}, 5, packages("des_data"))
    assert np.abs(chi2[:, 1:] - chi2[:, :1]).max() < 1


def test_marginalising_equals_integrating_the_sampled_likelihood(mock):
    priors = {"m1": 0.01, "m2": normal(0.02, -0.01), "m3": normal(0.01), "offset": normal(3e-7, 1e-7)}
    analytic, sampled = (ShearLikelihood(dataset=mock, priors=priors, marginalise=on) for on in (True, False))
    assert list(analytic.marginalised) == ["offset_mock", "m2_mock", "m3_mock"]
    fit, *draws = (analytic.fit(COSMO, {"A_IA_mock": 0.4}, noise) for noise in (None, *np.eye(3)))
    centre, *ends = (np.array(list(each.parameters.values())) for each in (fit, *draws))
    steps = np.array(ends) - centre  # the conditional posterior's axes, along which the grid is laid
    grid = np.array(list(product(range(-5, 6), repeat=3)))
    values, (mean, width) = (
        centre + grid @ steps,
        np.array([p.normal for p in analytic.marginalised.values()]).T,
    )
    posterior = sampled.loglike(
        COSMO, A_IA_mock=0.4, **dict(zip(analytic.marginalised, values.T, strict=True))
    )
    posterior += norm.logpdf(values, mean, width).sum(1)
    integral = logsumexp(posterior) + np.linalg.slogdet(steps)[1]
    assert analytic.loglike(COSMO, A_IA_mock=0.4) == pytest.approx(integral, abs=0.02)
    np.testing.assert_allclose(np.cov(grid.T, aweights=np.exp(posterior), ddof=0), np.eye(3), atol=0.03)

    best = -2 * sampled.loglike(COSMO, A_IA_mock=0.4, **fit.parameters)
    assert fit.chi2 == {"mock": (pytest.approx(best), 72)}
    assert analytic.evaluate(COSMO, np.array([[0.4]]))[0, 1] == pytest.approx(best, abs=0.02)
    assert [curve.x.size for curve in fit.curves] == [6] * 12


def test_a_wide_prior_on_m_is_sampled(mock):
    likelihood = ShearLikelihood(
        dataset=mock, priors={"m": [normal(0.1), normal(0.01), {"min": -1, "max": 1}]}
    )
    assert list(likelihood.parameters) == ["A_IA_mock", "m1_mock", "m3_mock"]


def test_correlated_shifts_have_their_prior_and_are_reported(mock):
    likelihood = ShearLikelihood(dataset=mock, priors={"dz": CORRELATED, "A_IA": 0.5})
    assert [p.normal for p in likelihood.parameters.values()] == [(0, 1)] * 3
    results = np.array([likelihood.evaluate(COSMO, u[None])[0] for u in np.r_[np.zeros((1, 3)), np.eye(3)]])
    mean, steps = results[0, -3:], results[1:, -3:] - results[0, -3:]
    np.testing.assert_allclose(mean, CORRELATED["mean"])
    np.testing.assert_allclose(steps.T @ steps, CORRELATED["covariance"], atol=1e-15)
    fixed = ShearLikelihood(dataset=mock, priors={"dz": results[2, -3:].tolist(), "A_IA": 0.5})
    assert fixed.loglike(COSMO) == pytest.approx(results[2, 0])


def test_batches_and_baryons(mock):
    likelihood = ShearLikelihood(dataset=mock, matter=MatterPower(baryons="amod"))
    assert list(likelihood.parameters) == ["A_IA_mock", "A_mod"]
    sigma8, a_mod = [0.78, 0.8, 0.8], [1.0, 1.0, 0.7]
    batch = likelihood.loglike(Cosmology(**TRUTH | {"sigma8": sigma8}), A_IA_mock=0.7, A_mod=a_mod)
    plain = ShearLikelihood(dataset=mock)
    singles = [plain.loglike(Cosmology(**TRUTH | {"sigma8": s}), A_IA_mock=0.7) for s in sigma8]
    np.testing.assert_allclose(batch[:2], singles[:2])
    assert abs(batch[2] - singles[2]) > 5


def test_a_covariance_from_mocks_is_corrected(mock, tmp_path):
    described = tmp_path / "mock.yaml"
    described.write_text(Path(mock).read_text() + "mocks: 200\n")
    chi2 = -2 * ShearLikelihood(dataset=mock).loglike(COSMO, A_IA_mock=0.7)
    expected = {"hartlap": chi2 * 126 / 199, "sellentin_heavens": 200 * np.log1p(chi2 / 199), "none": chi2}
    for correction, value in expected.items():
        likelihood = ShearLikelihood(dataset=described, path=Path(mock).parent, correction=correction)
        assert -2 * likelihood.loglike(COSMO, A_IA_mock=0.7) == pytest.approx(value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"theta_mn": 3}, "did you mean 'theta_min'"),
        ({"k_max": 500}, "k_max"),
        ({"priors": {"dz4": 0}}, "unknown parameter"),
        ({"priors": {"m": [0, 0]}}, "each of 3 bins"),
        ({"priors": {"dz": CORRELATED, "dz1": 0}}, "correlated prior"),
        ({"priors": {"dz": {"covariance": np.ones((3, 3)).tolist()}}}, "positive definite"),
        ({"priors": {"dz": CORRELATED | {"mean": [0, 0]}}}, "mean of 3 values"),
        ({"priors": {"m": {"min": -1, "max": 1}}, "marginalise": ["m"]}, "only under a Gaussian"),
        ({"marginalise": ["A_IA"]}, "'m' or 'offset'"),
    ],
)
def test_mistaken_options(mock, options, message):
    with pytest.raises(ValueError, match=message):
        ShearLikelihood(dataset=mock, **options)


def test_points_out_of_range(mock):
    likelihood = ShearLikelihood(dataset=mock, priors={"dz2": normal(0.2)})
    with pytest.raises(OutOfRange, match=r"dz2_mock = -0\.4 is outside"):
        likelihood.loglike(COSMO, A_IA_mock=0, dz2_mock=-0.4)
    with pytest.raises(OutOfRange, match=r"sigma8 = 0\.6"):
        likelihood.loglike(Cosmology(**TRUTH | {"sigma8": 0.6}), A_IA_mock=0, dz2_mock=0)
    z, data = np.linspace(0, 9, 50), likelihood.dataset
    with pytest.raises(ValueError, match="beyond z = 6"):
        Limber([(z, z)] * 3, data.pair, data.statistic, data.edges, z_pivot=0.62, k_max=30)


class Standard(Emulator):
    """Not our own class, so the likelihood has to use the standard products."""


def test_both_routes_match_the_library_and_keep_p_over_nuisance_steps(mock, monkeypatch):
    options = {"priors": {"dz": CORRELATED, "m": normal(0.01)}}
    params = {"sigma8": {"prior": {"min": 0.7, "max": 0.9}}, "logT_AGN": 7.9}
    library = ShearLikelihood(dataset=mock, matter=MatterPower(baryons="hmcode"), **options)
    point = dict(zip(library.nuisance.parameters, (0.3, 1.0, -0.5, 0.2), strict=True))
    expected = library.evaluate(COSMO, np.array([[*point.values(), 7.9]]))[0]
    skies, project = [], Limber.sky
    monkeypatch.setattr(Limber, "sky", lambda *arguments: skies.append(1) or project(*arguments))
    for theory, tolerance in (Emulator, 1e-9), (Standard, 2e-3):
        model = model_of(mock, {"theory": {"external": theory, "baryons": "hmcode"}}, params, **options)
        assert ("Pk_interpolator" in model.provider.requirement_providers) == (theory is Standard)
        skies.clear()
        for changes in {"sigma8": 0.8, "A_IA_mock": 1}, {"sigma8": 0.75}, {"sigma8": 0.8}:
            (loglike,), derived = model.loglikes(point | changes)
        assert len(skies) == 2
        found = dict(zip(model.parameterization.derived_params(), derived, strict=True))
        np.testing.assert_allclose([loglike, *map(found.get, library.derived)], expected, atol=tolerance)
        assert model.likelihood[SHEAR].fit(point).chi2["mock"][0] == pytest.approx(expected[1], abs=0.02)


def test_a_curved_model_runs_on_camb(mock):
    pytest.importorskip("camb")
    params = {"ombh2": 0.0224, "omch2": 0.118, "H0": 68.0, "ns": 0.96, "As": 2e-9, "omk": 0.05, "mnu": 0.0}
    likelihood = {SHEAR: {"dataset": mock, "k_max": 2}}
    model = get_model({"theory": {"camb": None}, "likelihood": likelihood, "params": params})
    loglike = model.loglike({"A_IA_mock": 0.7}, return_derived=False)
    core, cosmo = model.likelihood[SHEAR].core, Cosmology(**params)
    xi = reference.correlations(core, cosmo, model.provider.get_Pk_interpolator().P, 0.7, 0, np.zeros(3))
    residual = xi - core.dataset.data
    assert -2 * loglike == pytest.approx(
        residual @ np.linalg.solve(core.dataset.covariance, residual), abs=0.01
    )


def test_the_params_block_overrides_and_two_surveys_share_a_run(mock):
    first = {"class": SHEAR, "dataset": mock, "priors": {"m": normal(0.01)}}
    params = {"m1_mock": 0.02, "A_IA_mock": 0.5, "eta_IA_other": {"prior": {"min": -1, "max": 1}}}
    likelihood = {"first": first, "second": first | {"label": "other"}}
    model = get_model(
        {"theory": {"cobaya_emu.Emulator": None}, "likelihood": likelihood, "params": TRUTH | params}
    )
    assert set(model.parameterization.sampled_params()) == {"A_IA_other", "eta_IA_other"}
    found = model.loglikes({"A_IA_other": 0.1, "eta_IA_other": 0.9}, return_derived=False)
    for loglike, priors in zip(found, ({"m1": 0.02, "A_IA": 0.5}, {"A_IA": 0.1, "eta_IA": 0.9}), strict=True):
        assert loglike == pytest.approx(
            ShearLikelihood(dataset=mock, priors=first["priors"] | priors).loglike(COSMO)
        )


def test_a_chain_with_correlated_shifts_can_be_reweighted(mock):
    like = {"dataset": mock, "priors": {"dz": CORRELATED}}
    info = {"theory": {"cobaya_emu.Emulator": None}, "likelihood": {SHEAR: like}, "params": TRUTH}
    updated, sampler = run(
        info | {"sampler": {"mcmc": {"max_samples": 20, "seed": 1, "measure_speeds": False}}}
    )
    before = sampler.products()["sample"]
    change = {"remove": {"likelihood": SHEAR}, "add": {"likelihood": {SHEAR: like | {"theta_min": 10}}}}
    (after,) = post(updated | {"post": change}, before)[1].products()["sample"]
    np.testing.assert_allclose(after["dz2_mock"], before["dz2_mock"])
    assert (after[f"chi2__{SHEAR}"] < before[f"chi2__{SHEAR}"]).all()


def test_cobaya_stops_at_mistakes_and_rejects_far_shifts(mock):
    with pytest.raises(LoggedError, match="correlated prior"):
        model_of(mock, params={"dz1_mock": 0.0}, priors={"dz": CORRELATED})
    model = model_of(mock, priors={"dz1": normal(0.2)})
    assert model.loglike({"A_IA_mock": 0, "dz1_mock": 0.5}, return_derived=False) == -np.inf
