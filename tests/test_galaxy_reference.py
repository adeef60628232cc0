"""The galaxy model against other codes' numbers and against its defining identities."""

import json
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy.special import eval_legendre, spherical_jn

from cobaya_emu import Cosmology, GalaxyPower
from cobaya_emu.cosmology import grid, linear
from cobaya_emu.galaxy import table as layout
from cobaya_emu.galaxy.direct import direct_table
from cobaya_emu.galaxy.power import GalaxySpectrum
from cobaya_emu.galaxy.wiggles import gaussian_split, log_spline

REFERENCE = Path(__file__).parent / "reference"
TUTORIAL = json.loads((REFERENCE / "comet_tutorial.json").read_text())
SHAPE = {"ombh2": 0.0222191, "omch2": 0.11544, "ns": 0.9632, "mnu": 0.0}
SETS = {
    1: {"b1": 1},
    2: {"b1": 2, "b2": -0.6, "g2": -0.3, "g21": 0.4},
    3: {"b1": 1.5, "b2": 0.9, "g2": 0.45, "g21": -0.35, "c0": 6, "c2": 12, "c4": -3, "cnlo": 80},
}
each_cosmology = pytest.mark.parametrize("name", ["planck", "mnu04", "w0waok"])
with_and_without_ir = pytest.mark.parametrize("resummed", [False, True])


def read(name, kind):
    path = REFERENCE / "one_loop" / f"{name}_{kind}.txt"
    header = {key: float(value) for key, value in re.findall(r"(\w+)=(\S+)", path.read_text())}
    return header, np.loadtxt(path)


@cache
def direct(name, resummed=True, amplitude=1.0):
    header, columns = read(name, "linear")
    k, power, smooth = columns.T * [[1], [amplitude], [amplitude]]
    epoch = {"z": header["z"], "rate": header["f"], "hubble": header["H"], "distance": header["DM"]}
    return direct_table(k, power, smooth if resummed else power, **epoch, h=header["h"])


def linear_power(name, k, column=1):
    columns = read(name, "linear")[1].T
    return np.exp(log_spline(columns[0], columns[column], np.log(k)))


def kaiser_poles(name, k, b1):
    f = read(name, "linear")[0]["f"]
    factors = b1**2 + 2 * b1 * f / 3 + f**2 / 5, 4 * b1 * f / 3 + 4 * f**2 / 7, 8 * f**2 / 35
    return np.outer(factors, linear_power(name, k))


def check_poles(label, error):
    worst = abs(error).max(axis=-1).reshape(-1, 3).max(axis=0)
    print(f"{label}: P0, P2, P4 within", *(f"{value:.1e}" for value in worst), "of tree level")
    assert (worst < [5e-4, 5e-4, 1e-3]).all()


@each_cosmology
def test_the_header_holds_the_tabulated_variances(name):
    header, table = read(name, "linear")[0], direct(name)
    found = table[0, [layout.SIGMA2, layout.DELTA_SIGMA2, layout.SIGMA_V2, layout.SIGMA12]]
    np.testing.assert_allclose(
        found, [header[n] for n in ("Sigma2", "dSigma2", "sigmav2", "sigma12_cb")], 2e-4
    )


@each_cosmology
@with_and_without_ir
def test_pkmu_is_pbjs(name, resummed):
    header, rows = read(name, "eft_pkmu")
    spectrum, errors = GalaxySpectrum(direct(name, resummed), "eft"), []
    for which, k, mu, *expected in rows:
        params = SETS[which]
        tree = (params["b1"] + header["f"] * mu**2) ** 2
        errors.append((spectrum.pkmu(k, mu, **params) - expected[resummed]) / tree)
    worst = abs(errors / linear_power(name, rows[:, 1])).max()
    print(f"{name}: P(k, mu) within {worst:.1e} of tree level")
    assert worst < 5e-4


@each_cosmology
@with_and_without_ir
@pytest.mark.parametrize("model", ["eft", "vdg"])
def test_multipoles_match_the_tables(name, resummed, model):
    rows, errors = read(name, f"{model}_poles")[1], []
    spectrum = GalaxySpectrum(direct(name, resummed), model)
    for which, params in SETS.items():
        k, *expected = rows[rows[:, 0] == which, 1:].T
        if model == "vdg":
            params = {**params, "avir": 5.0}
            params.pop("cnlo", None)
        found = np.transpose([spectrum.multipoles(each, **params) for each in k])  # the fewest nodes in μ
        errors.append((found - expected[3 * resummed :][:3]) / kaiser_poles(name, k, params["b1"]))
    check_poles(f"{name}, {model}", np.array(errors))


@each_cosmology
def test_real_space_is_pbj_across_the_line_of_sight(name):
    rows = read(name, "eft_pkmu")[1]
    k, _, _, expected, _ = rows[(rows[:, 0] == 2) & (rows[:, 2] == 0), 1:].T
    found = GalaxySpectrum(direct(name), "real").multipoles(k, **SETS[2])
    assert abs((found - [expected, 0 * k, 0 * k]) / (4 * linear_power(name, k))).max() < 5e-4


@each_cosmology
def test_vdg_is_the_damped_eft_less_the_integrated_correction(name):
    header, rows = read(name, "deltap")
    eft, avir = GalaxySpectrum(direct(name, False), "eft"), 6.0
    for (b1, k, mu, _, correction), power in zip(rows, linear_power(name, rows[:, 1]), strict=True):
        lambda2 = (header["f"] * k * mu) ** 2
        kurtosis = 1 + lambda2 * avir**2
        damping = np.exp(-lambda2 * header["sigmav2"] / kurtosis) / np.sqrt(kurtosis)
        found = eft.pkmu(k, mu, b1=b1) - eft.using(model="vdg").pkmu(k, mu, b1=b1, avir=avir) / damping
        assert abs(found - correction) < 5e-4 * (b1 + header["f"] * mu**2) ** 2 * power


@each_cosmology
def test_vdg_expanded_to_one_loop(name):
    """P_VDG = P_EFT − C − (f k μ avir)² Z² P/2, once a small amplitude has removed the two-loop terms."""
    header, rows = read(name, "deltap")
    small, avir = 1e-5, 6.0
    eft = GalaxySpectrum(direct(name, False, small), "eft")
    for (b1, k, mu, c, _), power in zip(rows, linear_power(name, rows[:, 1]), strict=True):
        tree = (b1 + header["f"] * mu**2) ** 2 * power
        found = eft.using(model="vdg").pkmu(k, mu, b1=b1, avir=avir * small**0.5) - eft.pkmu(k, mu, b1=b1)
        assert abs(found / small**2 + c + (header["f"] * k * mu * avir) ** 2 * tree / 2) < 5e-4 * tree


def test_the_assbaugre_basis_is_pbjs_with_distortion_noise_and_outliers():
    (p, rows), f = read("planck", "pbj_basis"), read("planck", "linear")[0]["f"]
    k, *expected = rows.T
    found = GalaxySpectrum(direct("planck"), GalaxyPower(bias_basis="AssBauGre")).multipoles(
        k,
        **{name: p[name] for name in ("b1", "b2", "bG2", "f_out")},
        bGam3=p["bG3"],
        q_par=p["alpha_par"],
        q_perp=p["alpha_perp"],
        c0=p["c0"] + f * p["c2"] / 3 + f**2 * p["c4"] / 5,
        c2=2 * f * p["c2"] / 3 + 4 * f**2 * p["c4"] / 7,
        c4=8 * f**2 * p["c4"] / 35,
        cnlo=p["ck4"],
        nbar=1 / p["Psn"],
        NP0=1 + p["aP"],
        NP20=p["e0k2"] + p["e2k2"] / 3,
        NP22=2 * p["e2k2"] / 3,
    )
    check_poles("AssBauGre", (found - expected) / kaiser_poles("planck", k, p["b1"]))


def test_leading_orders_are_the_closed_forms():
    """From k = 0.04, past the kinks that CAMB's sparse sampling leaves in the tabulated spectrum."""
    header, k, mu = read("planck", "linear")[0], np.geomspace(0.04, 0.45, 60), np.array([[0], [0.6], [1]])
    f, power, smooth = header["f"], linear_power("planck", k), linear_power("planck", k, 2)
    damping = (1 + f * mu**2 * (2 + f)) * header["Sigma2"] + f**2 * mu**2 * (mu**2 - 1) * header["dSigma2"]
    resummed = smooth + np.exp(-(k**2) * damping) * (power - smooth)
    spectrum = GalaxySpectrum(direct("planck"), "eft")
    np.testing.assert_allclose(spectrum.resummed_linear(k, mu[:, 0]), resummed, 1e-4)
    for order, expected in ("tree", resummed), ("linear", power), ("no_wiggle", smooth):
        found = spectrum.using(order=order).pkmu(k, mu[:, 0], b1=1.7, NP0=50)
        np.testing.assert_allclose(found, (1.7 + f * mu**2) ** 2 * expected + 50, 1e-4)


def with_gaussian_split(template):
    """The same template with COMET v1's split, and so with direct loops."""
    cosmo, k = Cosmology(**SHAPE, H0=67, As=2e-9), np.geomspace(1e-5, 100, 2000)
    (((ln_power, _, _),),), (stretch,) = linear.log_tables(cosmo.rows, cosmo.linear_model.packed, np.ones(1))
    power = np.exp(log_spline(grid.X / stretch, np.exp(ln_power), np.log(k)))
    power *= (template.sigma12 / GalaxyPower().at(cosmo, 1.0).sigma12) ** 2
    smooth = gaussian_split(k, power, SHAPE["ombh2"], SHAPE["ombh2"] + SHAPE["omch2"], SHAPE["ns"])
    return GalaxySpectrum(
        direct_table(k, power, smooth, z=1, rate=template.f, hubble=1, distance=1, h=0.8), "eft"
    )


@pytest.mark.parametrize(("split", "percent"), [("dst", [0.45, 0.7, 1.2]), ("gaussian", [0.85, 0.74, 0.69])])
def test_comets_tutorial_multipoles(split, percent):
    """``percent`` is how far an independent calculation of the same model, by quadrature, is from COMET."""
    printed = TUTORIAL["v1_eft_multipoles"]
    p, errors = printed["params"], []
    spectrum = GalaxyPower().template(**SHAPE, sigma12=p["s12"], f=p["f"], h=printed["h_units"]["h"])
    spectrum = spectrum if split == "dst" else with_gaussian_split(spectrum)
    for units, key in ("Mpc", "Mpc_units"), ("Mpc/h", "h_units"):
        found = spectrum.using(units=units).multipoles(
            printed["k"], b1=p["b1"], b2=p["b2"], q_par=p["q_lo"], q_perp=p["q_tr"]
        )
        errors.append(100 * abs(found / [printed[key][f"ell{ell}"] for ell in (0, 2, 4)] - 1))
    print(f"{split}: P0, P2, P4 within", np.max(errors, axis=(0, 2)).round(3), "% of COMET")
    assert (np.max(errors, axis=(0, 2)) < np.add(percent, 0.01)).all()  # to the last digit given


@pytest.mark.parametrize("case", TUTORIAL["v1_derived"]["cases"])
def test_comets_tutorial_growth_and_distortion(case):
    p, given = TUTORIAL["v1_derived"]["params"], case["fiducial"]
    cosmo = Cosmology(**SHAPE, h=p["h"], As=p["As"] * 1e-9, w=case["w0"], wa=case["wa"], omk=case["Ok"])
    spectrum = GalaxyPower(units=case["ap_units"], order="linear").at(cosmo, p["z"])
    if "H" in given:
        fiducial = given["H"], given["DM"]
    else:
        other = Cosmology.background(ombh2=given["wb"], omch2=given["wc"], h=given["h"], mnu=0)
        h = other.h if case["ap_units"] == "Mpc/h" else 1
        fiducial = other.hubble(given["z"]) / h, other.transverse_distance(given["z"]) * h
    # The noise term k² NP20 is (k/q)²/(q⊥² q∥) along each axis, which reveals the factors in use.
    flat, across, along = (
        spectrum.pkmu(0.1, mu, fiducial=fiducial, f_out=1, **noise)
        for mu, noise in ((0, {"NP0": 1}), (0, {"NP20": 100}), (1, {"NP20": 100}))
    )
    found = spectrum.f, np.sqrt(flat / across), np.sqrt(flat / along), spectrum.sigma12
    error = abs(np.array(found) / [case[name] for name in ("f", "q_tr", "q_lo", "s12")] - 1)
    print("f, q_perp, q_par, sigma12 within", *(f"{value:.1e}" for value in error))
    if "H" in given:  # COMET has no radiation, and here no fiducial cosmology cancels its share of H
        radiation, a = 4.18e-5 / p["h"] ** 2, 1 / (1 + p["z"])
        dark_energy = a ** (-3 * (1 + case["w0"] + case["wa"])) * np.exp(-3 * case["wa"] * (1 - a))
        error[2] = abs(
            error[2] - radiation * (a**-4 - dark_energy) * (cosmo.H0 / cosmo.hubble(p["z"])) ** 2 / 2
        )
        assert error[2] < 1e-6
    assert (error < [3e-4, 1e-4, 1e-4, 1e-3]).all()


@pytest.mark.parametrize(
    ("model", "extra"), [("eft", {}), ("eft", {"c0": 10, "c2": 20}), ("vdg", {"avir": 5})]
)
@pytest.mark.parametrize("name", ["planck", "w0waok"])
def test_correlation_function_is_the_transform_of_direct_loops(name, model, extra):
    header, params = read(name, "linear")[0], SETS[2] | extra
    s, k = np.arange(40.0, 201, 4), np.arange(0.00025, 5, 0.0005)
    poles = GalaxySpectrum(direct(name), model).multipoles(k, **params) * np.exp(-((k / 2.2) ** 4))
    expected = [
        (-1) ** (ell // 2) * spherical_jn(ell, np.outer(s, k)) @ (k**2 * pole) * 0.0005 / (2 * np.pi**2)
        for ell, pole in zip((0, 2, 4), poles, strict=True)
    ]
    evolution = {"w": -0.85, "wa": -0.4, "omk": 0.03} if name == "w0waok" else {}
    given = {"ombh2": header["wb"], "omch2": header["wc"], "ns": header["ns"], "h": header["h"], "mnu": 0}
    cosmo = Cosmology(**given, **evolution, As=header["As"] * 1e-9)
    found = GalaxyPower(model).correlation(cosmo, header["z"], s, **params)
    error = abs(s**2 * (found - expected)).max(axis=1) / (s**2 * expected[0]).max()
    print(f"{name}, {model}: xi0, xi2, xi4 within", (100 * error).round(3), "% of the largest s² xi0")
    assert error.max() < 5e-3


@pytest.mark.parametrize(
    "params",
    [
        {"avir": 7, "q_par": 1.03, "q_perp": 0.97},
        {"avir": 5.5},
        {"avir": 15},
        {"avir": 15, "q_par": 0.9, "q_perp": 1.1, "sigma_z": 0.002},
        {"avir": 5, "q_par": 0.9, "q_perp": 1.1, "sigma_z": 0.003},
        {"avir": 30},
        {"q_par": 0.85, "q_perp": 1.15},
        {"q_par": 1.3, "q_perp": 0.75},
        {"q_par": 1.1, "q_perp": 0.9},
        *({"sigma_z": sigma_z} for sigma_z in (0.001, 0.003, 0.005, 0.01, 0.03)),
    ],
)
def test_the_rule_in_mu_resolves_damping_and_distortion(planck, params):
    k, (mu, weights) = np.linspace(0.01, 0.3, 60), np.polynomial.legendre.leggauss(160)
    rule = np.array([(ell + 0.5) * weights * eval_legendre(ell, mu) for ell in (0, 2, 4)])
    for z in 0.5, 1.5:
        spectrum = GalaxyPower("vdg" if "avir" in params else "eft").at(Cosmology(**planck), z)
        tree = spectrum.using(model="eft", order="linear").multipoles(k, b1=2)
        expected = rule @ spectrum.pkmu(k, mu, **SETS[2], **params)
        error = abs(spectrum.multipoles(k, **SETS[2], **params) - expected)
        assert (error / np.maximum(abs(expected), tree)).max() < 2e-4
