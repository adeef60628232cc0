"""``Cosmology`` and the linear emulator, against CAMB."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

from cobaya_emu import Cosmology, MatterPower, OutOfRange

MODELS = [
    {"ombh2": 0.0229, "omch2": 0.111, "H0": 71.0, "ns": 0.95, "As": 2.2e-9, "mnu": 0.06, "nnu": 3.044},
    {"ombh2": 0.02, "omch2": 0.15, "H0": 62.0, "ns": 1.02, "As": 1.8e-9, "mnu": 0.8, "nnu": 2.6}
    | {"num_massive_neutrinos": 3, "w": -0.8, "wa": -0.6, "omk": 0.06},
    {"ombh2": 0.025, "omch2": 0.085, "H0": 75.0, "ns": 0.88, "As": 2.6e-9, "mnu": 0.0, "nnu": 3.9}
    | {"w": -1.3, "wa": 0.7, "omk": -0.07},
]


@pytest.mark.parametrize("params", MODELS)
def test_background_linear_spectrum_and_multipoles_match_camb(params):
    validation = pytest.importorskip("cobaya_emu.training.validation")
    boltzmann = pytest.importorskip("cobaya_emu.training.boltzmann")
    z = np.array([0.0, 0.6, 2.5, 6.0])
    case = validation.Case(params, z, boltzmann.transfer_functions(params, z, 26.0))
    limits = {
        "H(z)": 5e-5,
        "D_M(z)": 5e-5,
        "rdrag": 2e-4,
        "sigma8": 5e-4,
        "linear total, 0.001 < k < 0.01": 4e-3,
    }
    for name, error in validation.linear_errors(case).items():
        assert error < limits.get(name, 7e-4), name
    for model in ("eft", "vdg"):
        k = np.linspace(0.01, 0.3, 59)
        over_monopole = validation.multipole_errors(case, model, np.random.default_rng(0), k)[1]
        assert over_monopole.max() < 7e-4


@pytest.mark.parametrize("omk", [-0.1, 0.1])
def test_a_curved_spectrum_matches_camb_from_its_lowest_k(planck, omk):
    boltzmann = pytest.importorskip("cobaya_emu.training.boltzmann")
    params = planck | {"omk": omk, "mnu": 0.06}
    found = boltzmann.transfer_functions(params, [0.5], 0.1)
    chosen = (found["k"] > 3.001 * abs(omk) ** 0.5 * planck["H0"] / 299792.458) & (found["k"] < 0.1)
    k, transfer = found["k"][chosen], found["total"][0, chosen]
    expected = 2 * np.pi**2 * planck["As"] * (k / 0.05) ** (planck["ns"] - 1) * k * transfer**2
    error = np.abs(MatterPower().linear(Cosmology(**params), 0.5, k) / expected - 1)
    assert k[0] < 3e-4 and error.max() < 0.004 and error[k > 0.002].max() < 2e-4


def test_the_linear_spectrum_matches_class_at_high_precision(planck):
    code = pytest.importorskip("classy").Class()
    code.set(
        {"omega_b": planck["ombh2"], "omega_cdm": planck["omch2"], "H0": planck["H0"], "N_ur": 3.044}
        | {"n_s": planck["ns"], "A_s": planck["As"], "YHe": 0.24566, "recombination": "recfast"}
        | {"output": "mPk", "P_k_max_1/Mpc": 0.6, "z_pk": 0.8, "reio_parametrization": "reio_none"}
        | {"l_max_g": 40, "l_max_pol_g": 30, "l_max_ur": 80, "tol_perturbations_integration": 1e-7}
        | {
            "radiation_streaming_trigger_tau_over_tau_k": 240,
            "radiation_streaming_trigger_tau_c_over_tau": 100,
        }
        | {"tight_coupling_trigger_tau_c_over_tau_h": 0.005, "tight_coupling_trigger_tau_c_over_tau_k": 0.008}
        | {"ur_fluid_trigger_tau_over_tau_k": 70, "k_per_decade_for_bao": 250, "k_per_decade_for_pk": 60}
    )
    code.compute()
    k = np.geomspace(0.005, 0.4, 400)
    expected = code.get_pk_array(k, np.array([0.8]), k.size, 1, False)
    error = np.abs(MatterPower().linear(Cosmology(**planck, mnu=0), 0.8, k) / expected - 1).max()
    print(f"within {error:.1e} of CLASS")
    assert error < 2e-4


def test_sigma8_and_densities_are_cambs_own():
    camb = pytest.importorskip("camb")
    params = camb.set_params(**MODELS[0], redshifts=[0.0], kmax=2.0, WantCls=False)
    params.Transfer.high_precision = True
    cosmo = Cosmology(**MODELS[0])
    assert cosmo.sigma8 == pytest.approx(camb.get_results(params).get_sigma8_0(), rel=5e-4)
    assert cosmo.omegam == pytest.approx(params.omegam, rel=1e-7)


@pytest.mark.parametrize("params", MODELS)
def test_growth_solves_its_equation(params):
    cosmo = Cosmology(**params)

    def slopes(ln_a, state):
        z = np.expm1(-ln_a + np.array([0, 1e-4]))
        hubble, earlier = cosmo.hubble(z.clip(0))
        matter = cosmo.omegam * (1 + z[0]) ** 3 * (cosmo.H0 / hubble) ** 2
        return state[1], 1.5 * matter * state[0] - (2 + np.log(hubble / earlier) / 1e-4) * state[1]

    z = np.array([5.0, 2.0, 0.7, 0.0])
    ln_a, start = -np.log1p(z), cosmo.growth_factor(5.0) * np.array([1, cosmo.growth_rate(5.0)])
    growth, slope = solve_ivp(slopes, ln_a[[0, -1]], start, t_eval=ln_a, rtol=1e-8, atol=1e-10).y
    assert cosmo.growth_factor(z) == pytest.approx(growth, rel=5e-5)
    assert cosmo.growth_rate(z) == pytest.approx(slope / growth, rel=5e-5)


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.floats(0.06, 0.2), st.floats(0, 1), st.floats(-1.5, -0.6), st.floats(0.3, 1.5))
def test_amplitudes_convert_into_each_other_exactly(omch2, mnu, w, sigma8):
    shape = {"ombh2": 0.022, "omch2": omch2, "H0": 68, "ns": 0.96, "mnu": mnu, "w": w}
    assert Cosmology(**shape, As=Cosmology(**shape, sigma8=sigma8).As).sigma8 == pytest.approx(
        sigma8, rel=1e-13
    )


@pytest.mark.parametrize(
    ("here", "nearby"),
    [
        ({"mnu": 0.0}, {"mnu": 1e-3}),
        ({"mnu": 0.0}, {"mnu": 0.0, "num_massive_neutrinos": 0}),
        ({"w": -1.0}, {"w": -1.0001}),
        ({"omk": 0.0}, {"omk": 1e-5}),
        ({"nnu": 3.0435, "num_massive_neutrinos": 3}, {"nnu": 3.0445, "num_massive_neutrinos": 3}),
    ],
)
def test_special_values_join_smoothly(planck, here, nearby):
    first, second = Cosmology(**planck, **here), Cosmology(**planck, **nearby)
    assert (first.sigma8, first.rdrag) == pytest.approx((second.sigma8, second.rdrag), rel=2e-4)


def test_class_names_mean_the_same(planck):
    theirs = {"omega_b": 0.02237, "Omega_cdm": 0.12 / 0.6736**2, "h": 0.6736, "n_s": 0.9649}
    theirs |= {"ln10^{10}A_s": np.log(21), "m_ncdm": "0.1,0.1,0.1", "N_ncdm": 3, "N_ur": 0.00441}
    theirs |= {"w0_fld": -0.9, "wa_fld": -0.2, "Omega_k": 0.01}
    ours = Cosmology(**planck, mnu=0.3, num_massive_neutrinos=3, w=-0.9, wa=-0.2, omk=0.01)
    assert Cosmology(**theirs).rows == pytest.approx(ours.rows, rel=1e-5, nan_ok=True)


def test_a_batch_is_its_members_and_z_keeps_its_order(planck):
    h0, z = np.array([62.0, 70.0, 77.0]), [2.0, 0.0, 0.5, 2.0]
    batch = Cosmology(**planck | {"H0": h0})
    members = [Cosmology(**planck | {"H0": each}) for each in h0]
    assert np.array_equal(batch.sigma8, [each.sigma8 for each in members])
    assert np.array_equal(batch.hubble(z), [[each.hubble(one) for one in z] for each in members])
    assert batch[1].rdrag == members[1].rdrag
    assert Cosmology(**planck | {"H0": [70.0]}).sigma8.shape == (1,)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"omch2": 0.25}, r"omch2 = 0.25 is outside \[0.06, 0.2\]"),
        ({"ns": np.nan}, "ns = nan"),
        ({"As": -1e-9}, "As = -1e-09"),
        ({"H0": np.inf}, "H0 = inf"),
        ({"mnu": [0.1, 1.5]}, "mnu = 1.5"),
        ({"nnu": 5}, "nnu = 5"),
        ({"omk": 0.2}, "omk = 0.2"),
        ({"w": -0.8, "wa": 0.9}, r"w \+ wa = 0.1"),
        ({"w": -0.5, "wa": 0.4}, "w = -0.5 .* z = 1000"),
        ({"num_massive_neutrinos": 2}, "num_massive_neutrinos = 2"),
        ({"num_massive_neutrinos": 1.5}, "num_massive_neutrinos = 1.5"),
        ({"num_massive_neutrinos": 0}, "num_massive_neutrinos = 0"),
        ({"H0": 30}, "Omega_de"),
    ],
)
def test_the_domain_is_enforced_by_name(planck, change, message):
    with pytest.raises(OutOfRange, match=message):
        _ = Cosmology(**planck | change).rdrag


def test_distances_do_not_need_the_emulators_domain(planck):
    assert Cosmology(**planck | {"omch2": 0.3}).hubble(0) == pytest.approx(67.36)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sigma8": 0.8}, "never both"),
        ({"As": None}, "either As or sigma8"),
        ({"h": 0.7}, "H0 and h both set H0"),
        ({"omegac": 0.1}, "unknown cosmological parameter 'omegac'"),
        ({"m_ncdm": "0.01,0.05"}, "unequal"),
        ({"H0": [60, 70], "ns": [1, 1, 1]}, "one length"),
        ({"H0": "fast"}, "fast"),
    ],
)
def test_mistakes_are_named(planck, change, message):
    with pytest.raises(ValueError, match=message):
        Cosmology(**planck | change)
