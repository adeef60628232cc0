"""The Theory beside camb or classy: one cosmology for both, and the exact mode."""

import numpy as np
import pytest
from cobaya.likelihood import Likelihood
from cobaya.log import LoggedError
from cobaya.model import get_model
from cobaya.run import run
from cobaya.theory import Theory

from cobaya_emu import Cosmology, GalaxyPower, MatterPower
from cobaya_emu.galaxy import direct
from cobaya_emu.galaxy.table import FINE_X, SMOOTH
from cobaya_emu.galaxy.wiggles import gaussian_split

EMULATOR = "cobaya_emu.Emulator"
GALAXIES = {"galaxy_power": {"z": [0.5]}}
NONLINEAR = {"Pk_interpolator": {"z": [0, 1], "k_max": 2}}
CAMB = {"ombh2": 0.02237, "omch2": 0.12, "H0": 67.36, "ns": 0.9649, "As": 2.1e-9}
CLASS = {"omega_b": 0.02237, "omega_cdm": 0.12, "H0": 67.36, "n_s": 0.9649, "A_s": 2.1e-9}
ONE_MASSIVE = {"N_ncdm": 1, "m_ncdm": 0.06, "N_ur": 2.0308}
K = np.linspace(0.01, 0.25, 25)


def flat(low, high, **more):
    return {"prior": {"min": low, "max": high}, **more}


def without(params, *names):
    return {name: value for name, value in params.items() if name not in names}


def beside(code, params, requires, extra_args=None, theirs=None, **options):
    pytest.importorskip(code)
    theory = {EMULATOR: options, code: {"extra_args": extra_args, **(theirs or {})}}
    likelihood = {"user": {"external": lambda _self=None: 0.0, "requires": requires}}
    return get_model({"theory": theory, "likelihood": likelihood, "params": params})


@pytest.mark.parametrize(
    ("code", "params", "extra_args"),
    [
        ("camb", {"H0": flat(60, 80)}, None),
        (
            "camb",
            without(CAMB, "H0") | {"cosmomc_theta": flat(0.0103, 0.0105), "tau": 0.05, "mnu": 0.4, "w": -0.9},
            {"num_massive_neutrinos": 3, "nnu": 3.3, "dark_energy_model": "ppf", "nrun": 0, "lmax": 100},
        ),
        ("camb", without(CAMB, "ombh2") | {"omegabh2": flat(0.02, 0.024), "omegak": 0.02}, None),
        ("classy", {"h": flat(0.6, 0.8)}, None),
        (
            "classy",
            CLASS | {"omega_b": flat(0.019, 0.021)},
            {"N_ncdm": 1, "m_ncdm": 0.2, "tol_ncdm_bg": 1e-6},
        ),
        (
            "classy",
            without(CLASS, "H0") | {"theta_s_100": flat(1.03, 1.05), "m_ncdm": 0.1, "w": -0.9},
            {"N_ncdm": 1, "deg_ncdm": 3, "N_ur": 0.00441, "Omega_Lambda": 0},
        ),
    ],
)
def test_the_cosmology_is_the_boltzmann_codes(code, params, extra_args):
    z = np.array([0, 1, 1000])
    model = beside(code, params, {"cosmology": None, "Hubble": {"z": z}, "rdrag": None}, extra_args)
    assert model.provider.requirement_providers["Hubble"] is model.theory[code]
    ((low, high),) = model.prior.bounds()
    rates = []
    for value in (0.7 * low + 0.3 * high, 0.3 * low + 0.7 * high):
        assert np.isfinite(model.logpost([value]))
        cosmo = model.provider.get_cosmology()
        np.testing.assert_allclose(cosmo.hubble(z), model.provider.get_Hubble(z), rtol=1e-4)
        assert cosmo.rdrag == pytest.approx(model.provider.get_param("rdrag"), rel=3e-4)
        rates.append(model.provider.get_Hubble(1))
    assert rates[0] != rates[1]


@pytest.mark.parametrize("code", ["camb", "classy"])
def test_default_primordial_spectrum_and_derived_parameters_stay_the_codes(code):
    requires = GALAXIES | {"cosmology": None, "sigma8_z": {"z": [0]}}
    model = beside(code, {"H0": 70, "sigma8": None, "omegam": None, "S8": None}, requires)
    derived = model.loglikes([], as_dict=True)[1]
    assert model.theory[EMULATOR].output_params == ["S8"]
    assert derived["sigma8"] == model.theory[code].get_param("sigma8")
    assert derived["S8"] == pytest.approx(derived["sigma8"] * np.sqrt(derived["omegam"] / 0.3), rel=1e-12)
    assert model.provider.get_cosmology().sigma8 == pytest.approx(derived["sigma8"], rel=1e-3)


def test_who_serves_the_matter_spectrum():
    model = beside("camb", CAMB | {"rdrag": None, "sigma8": None}, NONLINEAR, provides=["sigma8"])
    derived = model.loglikes([], as_dict=True)[1]
    expected = MatterPower().nonlinear(Cosmology(**CAMB), 1, 1)
    assert model.provider.get_Pk_interpolator().P(1, 1) == pytest.approx(expected, rel=1e-3)
    assert derived["sigma8"] == Cosmology(**CAMB).sigma8
    model = beside("camb", CAMB, NONLINEAR | GALAXIES, theirs={"provides": "Pk_interpolator"})
    assert model.provider.requirement_providers["Pk_interpolator"] is model.theory["camb"]


@pytest.mark.parametrize(
    ("code", "changes", "extra_args", "message"),
    [
        ("camb", {"nrun": flat(-0.1, 0.1)}, None, "nrun.*exact: true"),
        ("camb", {"nrun": 0.01}, None, "nrun = 0.01"),
        ("camb", {"meffsterile": 0.3}, None, "meffsterile"),
        ("camb", {"YHe": flat(0.2, 0.3)}, None, "YHe"),
        ("camb", {}, {"pivot_scalar": 0.002}, "pivot_scalar"),
        ("camb", {}, {"neutrino_hierarchy": "normal"}, "neutrino_hierarchy"),
        ("camb", {}, {"dark_energy_model": "EarlyQuintessence"}, "dark_energy_model"),
        ("camb", {}, {"InitPower.nrun": 0.1}, "InitPower.nrun"),
        ("camb", {"HMCode_logT_AGN": 8}, None, "HMCode_logT_AGN.*baryons"),
        ("classy", {"alpha_s": flat(-0.1, 0.1)}, None, "alpha_s"),
        ("classy", {"Omega_Lambda": 0.3}, None, "Omega_Lambda = 0.3"),
        ("classy", {}, {"k_pivot": 0.002}, "k_pivot"),
        ("classy", {}, {"T_cmb": 2.8}, "T_cmb"),
        ("classy", {}, {"f_idm": 0.1}, "f_idm"),
        ("classy", {}, {"N_ncdm": 2, "m_ncdm": "0.01, 0.05"}, "exact mode"),
    ],
)
def test_what_the_emulator_cannot_follow_is_an_error(code, changes, extra_args, message):
    with pytest.raises(LoggedError, match=message):
        beside(code, (CAMB if code == "camb" else CLASS) | changes, NONLINEAR, extra_args)


def test_a_setting_can_be_ignored_on_request():
    model = beside("camb", CAMB | {"YHe": 0.245}, GALAXIES, ignore_boltzmann=["YHe"])
    assert model.logpost([]) == 0


def test_a_parameter_that_a_likelihood_takes_from_classy_is_an_error():
    pytest.importorskip("classy")
    likelihood = {"bbn": "lambda omega_b: -((omega_b - 0.022) / 0.001) ** 2 / 2"}
    likelihood["user"] = {"external": lambda _self=None: 0.0, "requires": GALAXIES}
    info = {"theory": {EMULATOR: None, "classy": None}, "likelihood": likelihood, "params": CLASS}
    with pytest.raises(LoggedError, match="omega_b does not reach classy"):
        get_model(info)


class Converter(Theory):
    params = {"total": None, "omch2": {"derived": True}}  # noqa: RUF012

    def calculate(self, state, want_derived=True, **params):
        state["derived"] = {"omch2": params["total"] - 0.02}


@pytest.mark.parametrize("taker", [EMULATOR, "camb"])
def test_a_parameter_may_come_from_another_theory(taker):
    pytest.importorskip("camb")
    theory = {EMULATOR: None, "converter": Converter, taker: {"requires": "omch2"}}
    likelihood = {"user": {"external": lambda _self=None: 0.0, "requires": ["cosmology", "rdrag"]}}
    params = without(CAMB, "omch2") | {"total": flat(0.1, 0.2)}
    model = get_model({"theory": theory, "likelihood": likelihood, "params": params})
    for total in (0.13, 0.16):
        model.logposterior([total])
        assert model.provider.get_cosmology().omch2 == total - 0.02


def exact_spectrum(code, params, extra_args=None, **options):
    model = beside(code, params, GALAXIES, extra_args, exact=True, **options)
    assert model.logpost([]) == 0
    return model.provider.get_galaxy_power(0.5)


@pytest.mark.parametrize("code", ["camb", "classy"])
def test_the_exact_mode_agrees_with_the_emulator(code):
    changes = {"w": -0.9, "wa": -0.3, "omegak": 0.04}
    if code == "camb":
        exact = exact_spectrum(code, CAMB | changes | {"mnu": 0.3}, {"dark_energy_model": "ppf"})
    else:
        exact = exact_spectrum(code, CLASS | changes, ONE_MASSIVE | {"m_ncdm": 0.3, "Omega_Lambda": 0})
    emulated = GalaxyPower().at(Cosmology(**CAMB, w=-0.9, wa=-0.3, omk=0.04, mnu=0.3), 0.5)
    assert exact.f == pytest.approx(emulated.f, rel=1e-4)
    bias = {"b1": 2, "b2": -0.5, "g2": 0.3, "fiducial": Cosmology.background(omegam=0.31)}
    expected = emulated.multipoles(K, **bias)
    assert np.abs((exact.multipoles(K, **bias) - expected) / expected[0]).max() < (
        3e-4 if code == "camb" else 1.5e-3
    )


def test_the_gaussian_split_gets_the_runs_parameters():
    params = CAMB | {"ns": 0.85, "omch2": 0.15}
    table = exact_spectrum("camb", params, wiggle_split="gaussian").table
    cosmo, k, nodes = Cosmology(**params), np.geomspace(1e-5, 100, 2000), slice(60, 280)
    power = MatterPower().linear(cosmo, 0.5, k, "cb")
    smooth = gaussian_split(k, power, cosmo.ombh2, cosmo.omegam * cosmo.h**2, cosmo.ns)
    np.testing.assert_allclose(table[SMOOTH, nodes], np.interp(FINE_X[nodes], k, smooth), rtol=1e-3)


def test_the_exact_mode_serves_models_beyond_the_emulator():
    camb = pytest.importorskip("camb")
    beyond = CAMB | {"nrun": -0.05, "mnu": 1.5}
    spectrum = exact_spectrum("camb", beyond, {"neutrino_hierarchy": "normal"})
    settings = camb.set_params(**beyond, neutrino_hierarchy="normal", redshifts=[0.5], WantCls=False)
    sigma12 = camb.get_results(settings).get_sigmaR(12.0, 0, "delta_nonu", "delta_nonu", hubble_units=False)
    assert spectrum.sigma12 == pytest.approx(sigma12, rel=1e-3)


@pytest.mark.parametrize("density", [0.05, flat(0, 0.1)])
@pytest.mark.parametrize("exact", [False, True])
def test_warm_dark_matter_is_refused(density, exact):
    with pytest.raises(LoggedError, match=r"cannot (use|follow).* omwdmh2"):
        beside("camb", CAMB | {"omwdmh2": density, "m_wdm": 2.0}, GALAXIES, exact=exact)


def test_a_spectrum_is_continued_as_the_linear_emulator_has_it(planck):
    k, cosmo = np.geomspace(1e-4, 2, 300), Cosmology(**planck)
    wide, power = direct.continue_spectrum(k, MatterPower().linear(cosmo, 0.5, k, "cb"))
    kept = (wide > 1e-5) & (wide < 30)
    error = np.abs(power[kept] / MatterPower().linear(cosmo, 0.5, wide[kept], "cb") - 1)
    assert error[(wide[kept] > 1) & (wide[kept] < direct.K_MAX)].max() < 0.01
    assert error.max() < 0.1


def test_exact_and_emulated_boss_likelihoods_agree(packages):
    pytest.importorskip("camb")
    info = {
        "likelihood": {"cobaya_emu.Multipoles": {"dataset": "boss_dr12"}},
        "packages_path": packages("boss_dr12"),
    }
    info["params"] = CAMB | {"omch2": flat(0.1, 0.15), "H0": flat(60, 80), "As": flat(1e-9, 3e-9)}
    models = [
        get_model(info | {"theory": t}) for t in ({EMULATOR: None}, {EMULATOR: {"exact": True}, "camb": None})
    ]
    names = models[0].parameterization.sampled_params()
    bias = {name: {"b1s": 1.9 if "z1" in name else 2.05}.get(name[:3], 0.0) for name in names}
    for omch2, hubble, amplitude in [(0.1267, 68.8, 1.66e-9), (0.112, 66.5, 2.1e-9), (0.142, 71.3, 1.25e-9)]:
        point = bias | {"omch2": omch2, "H0": hubble, "As": amplitude}
        emulated, exact = (-2 * model.loglike(point, return_derived=False) for model in models)
        print(f"-2 ln L = {emulated:.3f} emulated, {exact:.3f} exact")
        assert exact == pytest.approx(emulated, abs=0.3)


class Monopole(Likelihood):
    def get_requirements(self):
        return GALAXIES

    def logp(self, **_):
        return (
            -0.5 * (self.provider.get_galaxy_power(0.5).multipoles([0.1], ells=[0]).item() / 1000 - 29) ** 2
        )


@pytest.mark.parametrize(
    ("code", "params", "name"), [("camb", CAMB, "omch2"), ("classy", CLASS, "omega_cdm")]
)
def test_post_reweights_an_emulator_chain(code, params, name, tmp_path):
    pytest.importorskip(code)
    likelihood, output = {"monopole": {"class": "test_theory_boltzmann.Monopole"}}, str(tmp_path / "chain")
    params = params | {name: flat(0.09, 0.15, ref=0.1, proposal=0.004), "sigma8": None, "omegam": None}
    info = {"theory": {EMULATOR: None}, "likelihood": likelihood, "params": params, "output": output}
    sampler = {"cobaya_emu.MCMC": {"find_start": False, "max_samples": 2, "seed": 2}}
    chain = run(info | {"sampler": sampler})[1].samples()
    extra_args = ONE_MASSIVE | {"ncdm_fluid_approximation": 2} if code == "classy" else None
    theory = {EMULATOR: {"exact": True}, code: {"extra_args": extra_args}}
    changes = {"remove": {"likelihood": "monopole"}, "add": {"likelihood": likelihood, "theory": theory}}
    reweighted = run({"output": output, "post": {"suffix": "exact", **changes}})[1]["sample"]
    before, after = (np.sqrt(sample["chi2"].to_numpy()) for sample in (chain, reweighted))
    assert (before != after).all()
    np.testing.assert_allclose(after, before, atol=0.1)
    assert (tmp_path / "chain.post.exact.1.txt").exists()
