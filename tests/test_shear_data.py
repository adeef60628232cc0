"""Reading, checking and cutting shear data, and making mocks."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from shear_files import SPEC, TRUTH, describe, write_sacc, write_two_point

from cobaya_emu import Cosmology
from cobaya_emu.cli.main import main
from cobaya_emu.likelihoods.shear import ShearLikelihood, theory_of
from cobaya_emu.likelihoods.shear_angles import RADIAN
from cobaya_emu.likelihoods.shear_mock import write_mock
from cobaya_emu.surveys.install import is_installed
from cobaya_emu.surveys.shear import load_shear

TABLES = {key: f"{key}.txt" for key in ("xip", "xim", "sources", "covariance")}


@pytest.fixture(scope="module")
def mock(tmp_path_factory):
    return write_mock(SPEC, tmp_path_factory.mktemp("shear"))


@pytest.fixture
def folder(mock, tmp_path):
    return Path(shutil.copytree(mock.parent, tmp_path / "copy"))


def assert_same(found, expected):
    for name in ("statistic", "pair", "theta", "edges", "data", "covariance", "sources"):
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-10, err_msg=name)


@pytest.mark.parametrize(
    ("written", "keys"),
    [
        ({}, {}),
        ({"unit": ("Degrees", 60)}, {}),
        ({"edges": False}, {"theta_edges": SPEC["theta_edges"]}),
        ({"edges": False}, {"units": "deg", "theta_edges": (np.geomspace(3, 300, 7) / 60).tolist()}),
        ({"kernel": "gone"}, {"sources": "NZ_source"}),
    ],
)
def test_two_point_fits_gives_what_was_written(mock, tmp_path, written, keys):
    write_two_point(tmp_path / "xi.fits", load_shear(mock), **written)
    assert_same(load_shear(describe(tmp_path, data="xi.fits", **keys)), load_shear(mock))


def test_sacc_gives_what_was_written_and_selects_tracers(mock, tmp_path):
    pytest.importorskip("sacc")
    data = load_shear(mock)
    for name in "xi.sacc", "xi.hdf5":
        write_sacc(tmp_path / name, data)
        assert_same(load_shear(describe(tmp_path, data=name)), data)
    two = load_shear(describe(tmp_path, data="xi.sacc", bins=2, sources=["src9", "src10"]))
    np.testing.assert_allclose(two.data, data.data[data.pair[:, 0] > 0])
    with pytest.raises(ValueError, match=r"xi\.sacc.*unknown tracer"):
        load_shear(describe(tmp_path, data="xi.sacc", sources=["src2", "src9", "src11"]))


def test_damaged_fits_files_are_named(mock, tmp_path):
    write_two_point(tmp_path / "whole.fits", load_shear(mock), kernel="gone")
    with pytest.raises(ValueError, match=r"whole\.fits.*no n\(z\) called GONE.*NZ_SOURCE"):
        load_shear(describe(tmp_path, data="whole.fits"))
    content = (tmp_path / "whole.fits").read_bytes()
    for damaged in b"", b"theta xi\n1 2\n", content[:20000], content[:-4000]:
        (tmp_path / "xi.fits").write_bytes(damaged)
        with pytest.raises(ValueError, match=r"xi\.fits cannot be read"):
            load_shear(describe(tmp_path, data="xi.fits", sources="nz_source"))


def test_tables_may_count_their_angles_and_share_a_larger_covariance(mock, folder):
    data = load_shear(mock)
    angles = np.unique(data.theta)
    np.savetxt(folder / "theta.txt", angles)
    for name in "xip.txt", "xim.txt":
        table = np.loadtxt(folder / name)
        table[:, 2] = np.searchsorted(angles, table[:, 2]) + 1
        np.savetxt(folder / name, table, delimiter=",", header="BIN1,BIN2,ANGBIN,VALUE", comments="")
    np.savetxt(folder / "covariance.txt", np.pad(data.covariance, (0, 5), constant_values=np.nan))
    z, *n = np.loadtxt(folder / "sources.txt").T
    np.savetxt(folder / "sources.txt", np.column_stack([z - 0.0025, z, z + 0.0025, *n]))
    keys = {**TABLES, "theta_edges": SPEC["theta_edges"]}
    assert_same(load_shear(describe(folder, **keys, theta="theta.txt", other_points=5)), data)
    with pytest.raises(ValueError, match="counts angles"):
        load_shear(describe(folder, **keys, other_points=5))
    with pytest.raises(ValueError, match="77 × 77, but there are 72 points"):
        load_shear(describe(folder, **keys, theta="theta.txt"))


def test_cuts_select_points_and_override_only_what_they_name(mock, folder):
    whole = load_shear(mock)
    file = describe(folder, **TABLES, theta_edges=SPEC["theta_edges"], theta_min={"xim": 40}, theta_max=200)
    cut = load_shear(file, theta_min={"xip": {"2-1": 20}, "3-3": float("inf")})
    low = np.where(whole.statistic, 40, 20 * (whole.pair == (0, 1)).all(1))
    kept = (whole.theta >= low) & (whole.theta <= 200) & (whole.pair.sum(1) < 4)
    parts = {name: getattr(whole, name)[kept] for name in ("statistic", "pair", "theta", "edges", "data")}
    assert_same(cut, replace(whole, **parts, covariance=whole.covariance[np.ix_(kept, kept)]))
    assert_same(load_shear(mock, theta_min=[0, 20, 0, 0, 0, 0]), load_shear(mock, theta_min={"1-2": 20}))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"theta_min": 500}, "leave 0 points"),
        ({"theta_min": {"xi+": 1}}, "unknown key in theta_min"),
        ({"theta_min": {"1-4": 1}}, "unknown key in theta_min"),
        ({"theta_min": [1, 2]}, "lists 2 values"),
        ({"theta_max": "wide"}, "must be a number"),
        ({"bins": 4}, "4 `bins`"),
        ({"bins": 1}, "1 `bins`"),
        ({"units": "deg"}, "check `units`"),
        ({"units": "mas"}, "units"),
        ({"theta_edges": {"min": 3, "max": 300, "bins": 3}}, "same angular bin"),
        ({"theta_edges": {"min": 10, "max": 300, "bins": 6}}, "outside its bin"),
        ({"data": "xi.fits"}, "remove xip"),
        ({"covariance": None}, "give `data`"),
        ({"kind": "clustering"}, "not shear data"),
    ],
)
def test_mistakes_in_a_description(folder, keys, message):
    with pytest.raises(ValueError, match=f"survey.yaml.*{message}"):
        load_shear(describe(folder, **TABLES | keys))


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("xip.txt", lambda table: table - (1, 1, 0, 0), "count from 1"),
        ("xip.txt", lambda table: table * (1, 1, 1, 1e4), "unscaled"),
        ("xim.txt", lambda table: table[[0, *range(len(table) - 1)]], "given twice"),
        ("sources.txt", lambda table: table * (1, 1, 0, 1), "bin 2 is empty"),
        ("sources.txt", lambda table: table[::-1], "rising"),
        ("covariance.txt", np.triu, "not symmetric"),
        ("covariance.txt", lambda table: np.where(np.eye(72), table, np.nan), "does not cover"),
    ],
)
def test_mistakes_in_the_files(folder, name, change, message):
    np.savetxt(folder / name, change(np.loadtxt(folder / name)))
    with pytest.raises(ValueError, match=message):
        load_shear(folder)


@pytest.mark.parametrize(
    ("name", "stored", "counts"),
    [("kids1000", "kids1000", [135, 90]), ("des_y3", "des_y3", [166, 61]), ("des_y1", "des_data", [167, 60])],
)
def test_shipped_data_sets_have_their_published_points(packages, name, stored, counts):
    assert is_installed(name, packages(stored))
    assert np.bincount(load_shear(name, packages_path=packages(stored)).statistic).tolist() == counts


def test_a_mock_fits_its_truth_and_its_noise_has_its_covariance(tmp_path):
    nuisance = {"A_IA": 1.0, "eta_IA": -1.0, "dz2": 0.02, "m3": -0.03, "offset": 1e-7}
    spec = SPEC | {
        "nuisance": nuisance,
        "priors": nuisance,
        "theta_edges": {"min": 3, "max": 300, "bins": 20},
    }
    chi2 = {}
    for name, seed in ("clean", None), ("noisy", 1), ("again", 1):
        likelihood = ShearLikelihood(dataset=write_mock(spec | {"seed": seed}, tmp_path / name))
        chi2[name] = -2 * likelihood.loglike(Cosmology(**TRUTH))
    assert chi2["clean"] < 1e-8
    assert chi2["noisy"] == chi2["again"] == pytest.approx(240, abs=3 * 480**0.5)


def test_the_mock_covariance_matches_a_sum_over_exact_wigner_functions(mock):
    from cobaya_emu.training.shear_validation import wigner

    likelihood, cosmo = ShearLikelihood(dataset=mock), Cosmology(**TRUTH)
    data, limber = likelihood.dataset, likelihood.limber
    theory = theory_of(cosmo, likelihood.matter.nonlinear(cosmo, limber.z, limber.k), limber.z)
    ell = np.arange(2, 6000)
    c11, c12, _, c22, *_ = (
        np.interp(ell, limber.ell, c) for c in limber.spectra(theory, np.r_[0.7, [0] * 11])
    )
    n1, n2 = (0.27 * RADIAN) ** 2 / np.array(SPEC["density"][:2])
    low, high = data.edges[4] * RADIAN
    theta = low + (high - low) * (np.arange(300) + 0.5) / 300
    plus, minus = (
        np.average([wigner(t, sign, ell.size) for t in theta], 0, np.sin(theta)) for sign in (1, -1)
    )
    modes = (2 * ell + 1) / (4 * np.pi) ** 2 / (3000 / 41252.96)
    e_modes = (c11 + n1) * (c22 + n2) + c12**2
    expected = {  # by the places of ξ+ 1-1, ξ+ 1-2 and ξ− 1-2 in the fifth angular bin
        (10, 10): plus**2 * (e_modes + n1 * n2),
        (46, 46): minus**2 * (e_modes + n1 * n2),
        (10, 46): plus * minus * (e_modes - n1 * n2),
        (4, 10): plus**2 * 2 * (c11 + n1) * c12,
    }
    for place, terms in expected.items():
        assert data.covariance[place] == pytest.approx(modes @ terms, rel=0.01, abs=0)


def test_the_mock_command_reads_sources_and_never_overwrites(mock, folder, capsys):
    spec = folder / "mine.yaml"
    spec.write_text(yaml.safe_dump(SPEC | {"sources": "sources.txt"}))
    assert main(["mock", str(spec)]) == 0
    np.testing.assert_allclose(load_shear(folder / "mine").data, load_shear(mock).data, rtol=1e-8)
    (folder / "mine" / "xip.txt").unlink()
    assert main(["mock", str(spec)]) == 1
    assert "exists" in capsys.readouterr().err
    assert not (folder / "mine" / "xip.txt").exists()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"nuisance": {"dz4": 0.1}}, "unknown parameter"),
        ({"nuisance": {"dz1": 0.5}}, "outside"),
        ({"density": [1, 2]}, "lists 3 bins"),
        ({"priors": {"A": 1}}, "unknown parameter"),
        ({"theta_edges": {"min": 1, "max": 300, "bins": 500}}, "limit"),
        ({"aera": 1}, "did you mean 'area'"),
    ],
)
def test_a_mistaken_mock_writes_nothing(tmp_path, keys, message):
    with pytest.raises(ValueError, match=message):
        write_mock(SPEC | keys, tmp_path / "mock")
    assert not (tmp_path / "mock").exists()
