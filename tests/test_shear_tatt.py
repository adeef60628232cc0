"""TATT alignments against FAST-PT and pyccl, and through each interface."""

import numpy as np
import pytest
from cobaya.model import get_model
from shear_files import SPEC, TRUTH

from cobaya_emu import Cosmology, Emulator, MatterPower
from cobaya_emu.likelihoods.shear import ShearLikelihood
from cobaya_emu.likelihoods.shear_mock import write_mock
from cobaya_emu.likelihoods.shear_tidal import loop_weights, tidal_spectra
from cobaya_emu.training import shear_validation as reference

COSMO = Cosmology(**TRUTH | {"mnu": 0.0})
TATT = {"A_IA": 0.7, "eta_IA": -1.7, "A2_IA": -1.4, "eta2_IA": -2.5, "b_TA": 1.0}
WIDE = {name: {"min": -5, "max": 5} for name in TATT}


@pytest.fixture(scope="module")
def mock(tmp_path_factory):
    return str(write_mock(SPEC | {"nuisance": TATT}, tmp_path_factory.mktemp("tatt") / "mock"))


def test_the_loops_match_fast_pt():
    fastpt = pytest.importorskip("fastpt")
    fine, k = np.geomspace(1e-5, 100, 1400), 30 * np.exp(-0.11 * np.arange(93, -1, -1))
    theirs = fastpt.FASTPT(fine, low_extrap=-6, high_extrap=4, n_pad=fine.size)
    power = MatterPower().linear(COSMO, 0, fine)
    ta, mixed, tt = (terms(power, C_window=0.75) for terms in (theirs.IA_ta, theirs.IA_mix, theirs.IA_tt))
    expected = [ta[0] + ta[1], mixed[0] + mixed[1], ta[2], mixed[2], tt[0], 0 * fine, 0 * fine]
    expected += [ta[3], mixed[3], tt[1]]
    found = tidal_spectra(loop_weights(0.11), np.log(k), MatterPower().linear(COSMO, 0, k), 0, k.size)
    chosen = (k > 0.003) & (k < 2)
    for ours, each in zip(found.reshape(-1, k.size), expected, strict=True):
        np.testing.assert_allclose(ours[chosen], np.interp(k[chosen], fine, each), rtol=0.01)


def pyccl_correlations(data, a1, eta1, a2, eta2, b_ta):
    """NLA from pyccl's tracers, plus the rest of TATT from its perturbation theory."""
    ccl, pt = pytest.importorskip("pyccl"), pytest.importorskip("pyccl.nl_pt")
    pytest.importorskip("fastpt")
    matter, no_shifts = MatterPower(), np.zeros(len(data.sources))
    plain, ell, nla = reference.pyccl_spectra(
        COSMO, lambda z, k: matter.nonlinear(COSMO, z, k), data, a1, eta1, no_shifts
    )
    z, k = np.expm1(np.linspace(np.log(6.9), 0, 60)), np.geomspace(1e-5, 100, 900)
    tables = {
        name: {"a": 1 / (1 + z), "k": k, "delta_matter:delta_matter": power(COSMO, z, k)}
        for name, power in (("pk_linear", matter.linear), ("pk_nonlin", matter.nonlinear))
    }
    theirs = ccl.CosmologyCalculator(
        **{name: plain[name] for name in ("Omega_b", "Omega_c", "h", "n_s", "sigma8")}, **tables
    )
    theirs.cosmo.spline_params.DLOGK_INTEGRATION = reference.LIMBER_STEP
    loops = pt.EulerianPTCalculator(
        with_IA=True, log10k_min=-4, log10k_max=3, nk_per_decade=60, a_arr=1 / (1 + z), cosmo=theirs
    )
    z = np.linspace(0, 6, 400)
    first, second = a1 * ((1 + z) / 1.62) ** eta1, a2 * ((1 + z) / 1.62) ** eta2
    c1, c_delta, c2 = pt.translate_IA_norm(theirs, z=z, a1=first, a1delta=b_ta * first, a2=second)
    full = pt.PTIntrinsicAlignmentTracer(c1=(z, c1), c2=(z, c2), cdelta=(z, c_delta))
    linear = pt.PTIntrinsicAlignmentTracer(c1=(z, c1))

    def spectra(tracer):
        cross = loops.get_biased_pk2d(pt.PTMatterTracer(), tracer2=tracer)
        return cross, *(loops.get_biased_pk2d(tracer, return_ia_bb=b_modes) for b_modes in (False, True))

    shapes = {"has_shear": False, "ia_bias": (z, 1 + 0 * z), "use_A_ia": False}
    sources = [reference.finely_sampled(*source) for source in data.sources]
    g, i = (
        [ccl.WeakLensingTracer(theirs, dndz=n, n_samples=1024, **kind) for n in sources]
        for kind in ({}, shapes)
    )
    e, b = nla.copy(), 0 * nla
    for sign, (cross, ee, bb) in (1, spectra(full)), (-1, spectra(linear)):
        for m, n in np.unique(data.pair, axis=0):
            parts = (e, g[m], i[n], cross), (e, i[m], g[n], cross), (e, i[m], i[n], ee), (b, i[m], i[n], bb)
            for total, one, other, power in parts:
                options = {"p_of_k_a": power, "limber_integration_method": "spline"}
                total[m, n] += sign * ccl.angular_cl(theirs, one, other, ell, **options)
    plus, minus = (reference.pyccl_correlations(plain, ell, e + s * b, data, False) for s in (1, -1))
    return np.where(data.statistic == 0, plus, minus)


@pytest.mark.parametrize("values", [list(TATT.values()), [-1.0, 2.0, 2.0, 2.0, 2.0]])
@pytest.mark.parametrize("name", ["mock", "des_y3", "kids1000"])
def test_correlations_agree_with_pyccl(mock, packages, name, values):
    source = {"dataset": mock} if name == "mock" else {"dataset": name, "packages_path": packages(name)}
    likelihood = ShearLikelihood(**source, priors=WIDE)
    data = likelihood.dataset
    ours = likelihood.limber.model(likelihood.sky(COSMO), np.r_[values, np.zeros(1 + 2 * len(data.sources))])
    worst, chi2 = reference.misses(ours, pyccl_correlations(data, *values), data)
    print(f"{name}: {worst:.2f} of the larger of 0.2% and 0.03σ; χ² of the difference {chi2:.4f}")
    assert worst < 1 and chi2 < 0.01


def test_the_terms_are_on_unless_both_amplitudes_are_fixed_at_zero(mock):
    cosmo, nla = Cosmology(**TRUTH), {"A_IA": 0.7, "eta_IA": -1.7}
    assert ShearLikelihood(dataset=mock, priors=TATT).loglike(cosmo) == pytest.approx(0, abs=1e-9)
    plain, free = ShearLikelihood(dataset=mock, priors=nla), ShearLikelihood(dataset=mock, priors=WIDE | nla)
    assert "NLA" in plain.summary()[1] and "TATT" in free.summary()[1]
    assert plain.loglike(cosmo) < -10
    assert free.loglike(cosmo, A2_IA_mock=0, eta2_IA_mock=1, b_TA_mock=0) == pytest.approx(
        plain.loglike(cosmo)
    )
    for one in {"A2_IA": 1}, {"b_TA": 1}:
        assert abs(ShearLikelihood(dataset=mock, priors=nla | one).loglike(cosmo) - plain.loglike(cosmo)) > 1


class Standard(Emulator):
    """Not our own class, so the likelihood has to use the standard products."""


@pytest.mark.parametrize(("theory", "most"), [(Emulator, 1e-9), (Standard, 1e-3), ("camb", 3)])
def test_cobaya_finds_the_mocks_truth_on_any_theory(mock, theory, most):
    params = dict(TRUTH)
    if theory == "camb":  # HMcode's spectrum is not the mock's
        pytest.importorskip("camb")
        params["As"] = float(Cosmology(**params, mnu=0.06).As)
        del params["sigma8"]
    model = get_model(
        {
            "theory": {"camb": None} if theory == "camb" else {"theory": {"external": theory}},
            "likelihood": {"cobaya_emu.CosmicShear": {"dataset": mock}},
            "params": params | {f"{name}_mock": value for name, value in TATT.items()},
        }
    )
    assert -2 * model.loglike({}, return_derived=False) < most
