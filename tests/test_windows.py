"""Matrices for Q_ℓ(s), bins, a box's modes and ξ_ℓ(s), against direct calculations."""

from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import eval_legendre, spherical_jn
from survey_files import K, describe, model, spectrum, write_tables

from cobaya_emu import Cosmology, GalaxyPower, OutOfRange
from cobaya_emu.galaxy.binning import bin_average, box_modes
from cobaya_emu.galaxy.direct import direct_table
from cobaya_emu.galaxy.hankel import correlation_matrix, spherical_bessel
from cobaya_emu.galaxy.power import GalaxySpectrum
from cobaya_emu.galaxy.wiggles import dst_split, sound_horizon_ratio
from cobaya_emu.surveys.load import load_dataset
from cobaya_emu.surveys.write import write_dataset

ELLS = (0, 2, 4)


def applied(operator, theory=spectrum):
    matrix, ells, k = operator
    return matrix @ np.concatenate([theory(k, ell) for ell in ells])


def test_spherical_bessel():
    x = np.geomspace(1e-5, 3000, 500)
    for ell in (0, 2, 4, 8):
        np.testing.assert_allclose(spherical_bessel(ell, x), spherical_jn(ell, x), atol=1e-13)


def test_bin_average():
    bins = [(0.01, 0.02), (0.05, 0.07)]
    expected = [
        quad(lambda k, ell: k**2 * spectrum(k, ell), a, b, (ell,))[0] * 3 / (b**3 - a**3)
        for ell in (0, 2)
        for a, b in bins
    ]
    np.testing.assert_allclose(applied(bin_average(bins, (0, 2))), expected, rtol=1e-7)
    with pytest.raises(ValueError, match="rise"):
        bin_average([0.2, 0.1], (0,))


def test_box_modes_equal_a_sum_over_the_lattice():
    fundamental = 2 * np.pi / 900
    n = np.indices((41, 41, 41)).reshape(3, -1) - 20
    n = n[:, n.any(axis=0)]
    radius = np.sqrt((n**2).sum(axis=0))
    mu, edges = n[2] / radius, np.arange(0, 21, 2)  # with modes on the edges
    power = sum(spectrum(fundamental * radius, ell) * eval_legendre(ell, mu) for ell in (0, 2, 4, 6))
    expected = [
        (2 * ell + 1) * (power * eval_legendre(ell, mu))[(radius >= low) & (radius < low + 2)].mean()
        for ell in ELLS
        for low in edges[:-1]
    ]
    np.testing.assert_allclose(applied(box_modes(edges * fundamental, ELLS, 900)), expected, rtol=1e-5)
    with pytest.raises(ValueError, match="no mode"):
        box_modes([0, 0.005], ELLS, 900)


def test_described_bins_and_box(tmp_path):
    edges = 0.01 * np.arange(2, 11)
    for keys, operator in [
        ({"k_edges": {"start": 0, "step": 0.01}}, bin_average(edges, ELLS)),
        ({"k_edges": edges.tolist(), "box_size": 800}, box_modes(edges, ELLS, 800)),
    ]:
        (sample,) = load_dataset(describe(write_tables(tmp_path), **keys), kmin=0.02, kmax=0.1).samples
        np.testing.assert_allclose(model(sample), applied(operator))


def direct_convolution(s_table, q, k_out, theory):
    """ξ(s, μ) Q(s, μ) transformed back, with the theory out to k = 3 h/Mpc under a smooth cut-off."""
    from scipy.fft import fht

    step = 0.001
    s = 30 * np.exp(step * (np.arange(2**15) - (2**15 - 1) / 2))
    k = 1 / s[::-1]
    mu, weights = np.polynomial.legendre.leggauss(16)
    product = 0
    for ell in ELLS:
        power = theory(k, ell) * np.exp(-((k / 3) ** 6))
        xi = (-1) ** (ell // 2) * fht(power * k**1.5, step, ell + 0.5) / (2 * np.pi * s) ** 1.5
        product += xi * eval_legendre(ell, mu)[:, None]
    product *= sum(
        np.interp(s, s_table, row, right=0) * eval_legendre(2 * i, mu)[:, None] for i, row in enumerate(q)
    )
    result = []
    for ell in ELLS:
        xi = (ell + 0.5) * (weights * eval_legendre(ell, mu)) @ product
        power = (-1) ** (ell // 2) * fht(xi * s**1.5, step, ell + 0.5) * (2 * np.pi / k) ** 1.5
        result.append(np.interp(k_out, k, power))
    return np.array(result)


def test_window_multipoles_match_a_direct_convolution(tmp_path):
    s = np.geomspace(1, 1500, 800)
    q = np.exp(-s / 2000 - (s / 400) ** 2) * np.array(
        [1.05 + 0 * s, -s / 500, (s / 600) ** 2, -((s / 900) ** 2)]
    )
    np.savetxt(write_tables(tmp_path) / "q.txt", np.column_stack([s, *q]), header="s Q0 Q2 Q4 Q6")
    description = describe(tmp_path, window={"multipoles": "q.txt"})
    (sample,) = load_dataset(description, kmax=0.2).samples
    expected = direct_convolution(s, q, K[:20], spectrum)
    assert np.abs((model(sample).reshape(3, -1) - expected) / expected[0]).max() < 2e-4
    for table, cause in [
        (np.column_stack([s, *(1e-4 * q)]), "normalise"),
        (np.c_[s, q[0]][:600], "ends while"),
    ]:
        np.savetxt(tmp_path / "q.txt", table)
        with pytest.raises(ValueError, match=rf"q\.txt.*{cause}"):
            load_dataset(description)


@pytest.mark.parametrize("cap", ["NGC", "SGC"])
def test_eboss_lrg_window_matches_a_direct_convolution(packages, cap):
    root = packages("eboss_dr16_lrg")
    (sample,) = load_dataset("eboss_dr16_lrg", packages_path=root, samples=f"eboss_lrg_{cap.lower()}").samples
    s, *q = np.loadtxt(Path(root) / f"data/eboss_dr16_lrg/win_{cap}_LRG.txt").T
    k_linear, linear, _ = np.loadtxt(Path(__file__).parent / "reference/one_loop/planck_linear.txt").T

    def kaiser(k, ell):
        power = 0.3 * np.exp(np.interp(np.log(0.67 * k), np.log(k_linear), np.log(linear)))
        return power * {0: 5.7, 2: 2.6, 4: 0.15}[ell]

    k = 0.02 + 1e-4 * (np.arange(1800).reshape(18, 100) + 0.5)
    expected = (direct_convolution(s, q, k, kaiser) * k**2).sum(axis=-1) / (k**2).sum(axis=-1)
    error = np.abs((model(sample, kaiser).reshape(3, -1) - expected) / expected[0]).max()
    print(f"{cap}: worst error {100 * error:.3f}% of the monopole")
    assert error < 5e-4


def test_noise_does_not_reach_the_correlation_function():
    operator = correlation_matrix(np.linspace(20, 200, 19), (0, 2))
    noise = applied(operator, lambda k, ell: 3000 * (ell == 0) + 1e5 * k**2)
    assert np.abs(noise).max() < 1e-12
    with pytest.raises(OutOfRange, match="s = 5"):
        correlation_matrix([5, 50])


@pytest.mark.parametrize("z", [0.0, 0.6, 2.0])
def test_correlation_function_against_direct_loops_to_high_k(planck, z):
    cosmo = Cosmology(**planck, mnu=0)
    k_linear, linear, _ = np.loadtxt(Path(__file__).parent / "reference/one_loop/planck_linear.txt").T
    linear = linear * (cosmo.growth_factor(z) / cosmo.growth_factor(0.5)) ** 2
    smooth = dst_split(k_linear, linear, sound_horizon_ratio(0.02237, 0.12))
    table = direct_table(k_linear, linear, smooth, z=z, rate=cosmo.growth_rate(z), hubble=1, distance=1, h=1)

    s, k = np.linspace(40, 200, 33), np.arange(5e-4, 5, 1e-3)
    cut = k**2 * 1e-3 / (2 * np.pi**2) * np.exp(-((k / 2.2) ** 4))
    kernels = [(-1) ** (ell // 2) * spherical_jn(ell, np.outer(s, k)) * cut for ell in ELLS]
    for name, params in [
        ("eft", {"b1": 2, "b2": -0.5, "g2": -0.3, "g21": 0.3, "c0": 10, "c2": 30, "c4": -10, "cnlo": 500}),
        ("eft", {"b1": 1.3, "b2": 1, "g2": 0.5, "g21": -0.5, "nbar": 1e-4, "NP0": 1, "NP20": 9, "NP22": 9}),
        ("vdg", {"b1": 2, "b2": 0.5, "g2": -0.3, "c2": 10, "avir": 5}),
    ]:
        direct = GalaxySpectrum(table, name).multipoles(k, **params)
        expected = s**2 * np.einsum("lsk,lk->ls", kernels, direct)
        for k_max in (0.5, 0.5 * cosmo.h):
            matrix, ells, nodes = correlation_matrix(s, ELLS, k_max)
            xi = matrix @ GalaxyPower(name).multipoles(cosmo, z, nodes, ells, **params).ravel()
            error = np.abs(s**2 * xi.reshape(3, -1) - expected).max() / expected[0].max()
            print(f"z = {z}, {name}, k_max = {k_max:.3f}: {100 * error:.3f}% of the largest s² ξ0")
            assert error < 5e-3


def test_described_correlation_function(tmp_path):
    h, s = 0.676, 2.5 + 5 * np.arange(30)
    table = np.column_stack([s, *np.ones((3, 30)) / s**2])
    np.savetxt(write_tables(tmp_path) / "pk.txt", table, header="s xi0 xi2 xi4")
    keys = {"statistic": "correlation", "nbar": None}
    description = describe(tmp_path, s_edges={"start": 0, "step": 5}, **keys)
    with pytest.raises(ValueError, match="s = 20 Mpc/h: set smin"):
        load_dataset(description)
    dataset = load_dataset(description, smin=30, ells=[0, 2])
    rows, _, nodes = bin_average(np.arange(30, 151, 5), (0, 2))
    expected = rows @ applied(correlation_matrix(nodes, (0, 2)))
    np.savetxt(tmp_path / "pk.txt", table / [h, 1, 1, 1])
    in_mpc = describe(tmp_path, units="Mpc", s_edges={"start": 0, "step": 5 / h}, **keys)
    copy = load_dataset(write_dataset(dataset, tmp_path / "copy"))
    for each in (dataset, copy, load_dataset(in_mpc, smin=30 / h, ells=[0, 2])):
        (sample,) = each.samples
        assert sample.statistic == "correlation"
        np.testing.assert_allclose(model(sample), expected)
        np.testing.assert_allclose(sample.data, sample.scale**-2)
