"""Runs of MontePython itself, in a light copy of the checkout that MONTEPYTHON_DIR names."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from cobaya.model import get_model
from montepython_runs import cobaya_input, montepython, set_up

from cobaya_emu import Cosmology
from cobaya_emu.emulation.weights import shipped
from cobaya_emu.likelihoods.multipoles import MultipoleLikelihood
from cobaya_emu.likelihoods.shear_mock import write_mock
from montepython_emu import load_chains
from montepython_emu.arguments import CLASS_NAMES

pytestmark = pytest.mark.montepython

STOCK = ("bao_boss_dr12", "hst", "absolute_M")
ONE_POINT = "-f 0 -N 1 --update 0 --display-each-chi2"


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    source = Path(os.environ.get("MONTEPYTHON_DIR") or "/nowhere").resolve()
    if not (source / "montepython" / "MontePython.py").is_file():
        pytest.skip("needs a MontePython checkout at MONTEPYTHON_DIR")
    pytest.importorskip("classy")
    root = tmp_path_factory.mktemp("montepython")
    patterns = ["montepython/*.py", "montepython/likelihoods/*.py", "VERSION"]
    for pattern in [*patterns, *(f"montepython/likelihoods/{name}/*.*" for name in STOCK)]:
        for file in source.glob(pattern):
            target = root / file.relative_to(source)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)
    (root / "data").symlink_to(source / "data")
    assert set_up(root, "fast", cobaya_input()) == 0
    assert set_up(root, "joint", cobaya_input(), "--joint", "bao_boss_dr12") == 0
    return root


def variant(checkout, name, *lines, base="fast", without=()):
    """The command for one point of a .param file, plus ``lines``, less those that hold ``without``."""
    kept = (checkout / "input" / f"{base}_emu.param").read_text().splitlines()
    kept = [line for line in kept if not any(part in line for part in without)]
    (checkout / f"{name}.param").write_text("\n".join([*kept, *lines, ""]))
    return f"run -p {name}.param -o chains/{name} {ONE_POINT}"


def at(checkout, run, tag, point):
    """The command for ln L at ``point``, which has Cobaya's names."""
    names = [CLASS_NAMES.get(name, name) for name in point]
    (checkout / f"{tag}.bestfit").write_text(f"# {', '.join(names)}\n{' '.join(map(repr, point.values()))}\n")
    return f"run -p input/{run}_emu.param -o chains/{tag} -b {tag}.bestfit {ONE_POINT}"


def test_library_cobaya_and_montepython_agree(checkout):
    random, commands, expected = np.random.default_rng(5), [], []
    library = MultipoleLikelihood(dataset="quickstart")
    biases = {"b1s_lrg": 2, "b2s_lrg": -0.5, "g2s_lrg": 0.3}
    for massive in (False, True):
        ranges = {"w": (-1.5, -0.5), "omk": (-0.05, 0.05)} | ({"mnu": (0, 0.5)} if massive else {})
        fixed = {"ns": 0.9649, "wa": -0.2} | ({"num_massive_neutrinos": 3} if massive else {"mnu": 0})
        free = {name: {"prior": {"min": low, "max": high}} for name, (low, high) in ranges.items()}
        info = cobaya_input(fixed | free)
        runs = {f"fast{massive}": (), f"joint{massive}": ("--joint",)}
        assert all(set_up(checkout, name, info, *flags) == 0 for name, flags in runs.items())
        model = get_model(info)
        for number in range(5):
            centre = {"ombh2": 0.0224, "omch2": 0.12, "H0": 68, "logA": 3}
            ours, nuisance = (
                {name: value * random.uniform(0.95, 1.05) for name, value in values.items()}
                for values in (centre, biases)
            )
            ours |= {name: random.uniform(*edges) for name, edges in ranges.items()}
            loglike = library.loglike(Cosmology(**ours, **fixed), **nuisance)
            cobaya, derived = model.loglikes(ours | nuisance)
            derived = dict(zip(model.parameterization.derived_params(), derived, strict=True))
            assert cobaya[0] == pytest.approx(loglike, abs=1e-6, rel=0)
            pulls = np.array(
                [(ours["ombh2"] - 0.0224) / 0.0004, nuisance["b2s_lrg"] / 2, nuisance["g2s_lrg"]]
            )
            for name in runs:
                commands.append(at(checkout, name, f"{name}_{number}", ours | nuisance))
                expected.append(({"gaussian_priors": -0.5 * pulls @ pulls, f"{name}_emu": loglike}, derived))
    for command, result, (terms, derived) in zip(
        commands, montepython(checkout, commands), expected, strict=True
    ):
        assert result.terms == pytest.approx(terms, abs=1e-6, rel=0)
        folder = checkout / command.split()[4]
        names = [line.split()[0] for line in next(folder.glob("*.paramnames")).read_text().splitlines()]
        row = dict(zip(names, np.loadtxt(next(folder.glob("*__1.txt")))[2:], strict=True))
        for name in ("As", "sigma8", "omegam", "chi2_data_quickstart", "b1_lrg"):
            assert row[name] == pytest.approx(derived[name], rel=1e-6, abs=0)


def test_edits_to_the_param_file(checkout):
    start = {"omega_b": 0.022, "omega_cdm": 0.12, "H0": 68.0, "ln10^{10}A_s": 3.0}
    biases = {"b1s_lrg": 2.0, "b2s_lrg": 1.0, "g2s_lrg": 0.5}

    def edited(name, *lines, role="nuisance", without=(), **changes):
        values = {key: value for key, value in (start | changes).items() if value is not None}
        entries = {key: [value / 0.01, None, None, 1, 0.01, role] for key, value in values.items()}
        entries |= {key: [value, 0.5, 4, 0.1, 1, "nuisance"] for key, value in biases.items()}
        added = [f"data.parameters[{key!r}] = {entry}" for key, entry in entries.items()]
        return variant(checkout, name, *added, *lines, without=("'nuisance'", *without))

    def library(kmax=None, **changes):
        cosmo = Cosmology(**{**start, "ns": 0.9649, **changes})
        return MultipoleLikelihood(dataset="quickstart", kmax=kmax).loglike(cosmo, **biases)

    from classy import Class

    reference = Class()
    reference.set({"omega_b": 0.022, "omega_cdm": 0.12, "100*theta_s": 1.042})
    reference.compute(["thermodynamics"])
    neutrinos = ("ncdm", "N_ur")
    plain, massless, light, theta, cut, again, harmless = montepython(
        checkout,
        [
            edited("plain", "data.gaussian_priors['b2s_lrg'] = None"),
            edited("massless", without=neutrinos),
            edited("light", without=("m_ncdm",), m_ncdm=0.001),
            edited("theta", role="cosmo", without=neutrinos, H0=None, **{"100*theta_s": 1.042}),
            edited("cut", "fast_emu.kmax = 0.12"),
            f"run -o chains/cut {ONE_POINT}",
            edited(
                "harmless",
                "data.experiments += ['absolute_M']",
                "data.parameters['M'] = [-19.2435, None, None, 0.1, 1, 'nuisance']",
            ),
        ],
    )
    close = {"abs": 1e-6, "rel": 0}
    assert plain.terms == pytest.approx({"gaussian_priors": -0.625, "fast_emu": library()}, **close)
    assert massless.terms["fast_emu"] == pytest.approx(library(mnu=0), **close)
    assert light.terms["fast_emu"] == pytest.approx(library(mnu=0.001), **close)
    assert theta.terms["fast_emu"] == pytest.approx(library(mnu=0, H0=100 * reference.h()), **close)
    assert cut.terms == again.terms and cut.terms["fast_emu"] == pytest.approx(library(0.12), **close)
    assert again.says("any .param or .data file is ignored") and not cut.says("is ignored")
    assert (checkout / "chains/cut/log.param").read_text().count("fast_emu.kmax = 0.12") == 2
    assert harmless.terms["absolute_M"] == 0


def test_refusals(checkout):
    def parameter(name, entry):
        return f"data.parameters[{name!r}] = {entry}"

    fixed, free = [1, None, None, 0, 1, "nuisance"], [1.04, None, None, 0.01, 1, "nuisance"]
    cases = {
        "hst reads CLASS": (["data.experiments += ['hst']"], ()),
        "bao_boss_dr12 reads CLASS": (["data.experiments.insert(0, 'bao_boss_dr12')"], ()),
        "cannot derive age": ([parameter("age", [0, None, None, 0, 1, "derived"])], ()),
        "the role of tau_reio is cosmo": ([parameter("tau_reio", [0.05, 0, 1, 0.01, 1, "cosmo"])], ()),
        "100*theta_s needs CLASS": ([parameter("100*theta_s", free)], ("'H0'",)),
        "alpha_s = 0.01 cannot be honoured": (["data.cosmo_arguments['alpha_s'] = 0.01"], ()),
        "H0 is both": (["data.cosmo_arguments['H0'] = 70"], ()),
        "data.parameters['b1s_lrg'] = [2.0, 0.5, 4.0": ([], ("'b1s_lrg'",)),
        "knows the parameters c0_lgr": ([parameter("c0_lgr", fixed)], ()),
        "did you mean kmax": (["fast_emu.kmx = 0.1"], ()),
        "g2s_lrg is fixed at 0 by an option": (["fast_emu.priors = {'g2': 0}"], ()),
        "'omegab', which is not a sampled": (["data.gaussian_priors['omegab'] = [0.02, 1]"], ()),
        "with sigma > 0": (["data.gaussian_priors['H0'] = [70, 0]"], ()),
        "cannot start here: omch2 = 0.21 is outside": (
            [parameter("omega_cdm", [0.21, *free[1:]])],
            ("'omega_cdm'",),
        ),
    }
    commands = [
        variant(checkout, f"bad{n}", *lines, without=cut) for n, (lines, cut) in enumerate(cases.values())
    ]
    for cause, result in zip(cases, montepython(checkout, commands), strict=True):
        assert result.failed and result.says(cause), result.output


def test_shared_parameters_and_awkward_text(checkout):
    """Two likelihoods share a bias. One is in a folder whose name MontePython would trip over."""
    folder = checkout / "it's #1 = data.parameters[hst.é"
    shutil.copytree(shipped("datasets") / "quickstart", folder)
    description = folder / "dataset.yaml"
    description.write_text(description.read_text().replace("  lrg:", "  elg:"))
    info = cobaya_input({"H0": {"prior": {"min": 60, "max": 80}, "latex": "');exit();('\n#"}})
    common = {"class": "cobaya_emu.Multipoles", "shared": ["b2"]}
    info["likelihood"] = {
        "lrg": {**common, "dataset": "quickstart"},
        "elg": {**common, "dataset": str(folder), "path": str(folder), "label": "elg", "kmax": 0.1},
    }
    assert set_up(checkout, "my data", info, "--joint", "hst") == 0
    model = get_model(info)
    point = {"ombh2": 0.0224, "omch2": 0.12, "H0": 68, "logA": 3, "b2s_shared": 1}
    point |= {"b1s_lrg": 2, "g2s_lrg": 0, "b1s_elg": 2.1, "g2s_elg": 0}
    command = at(checkout, "my_data", "shared", point)
    lrg, elg = model.loglikes(point, return_derived=False)
    expected = {
        "gaussian_priors": -0.125,
        "my_data_1_emu": lrg,
        "my_data_2_emu": elg,
        "hst": -0.5 * (5.24 / 1.74) ** 2,
    }
    for result in montepython(checkout, [command, command]):  # the second run reads log.param
        assert result.terms == pytest.approx(expected, abs=1e-6, rel=0)


def test_shear_with_baryons_and_tatt(checkout, tmp_path):
    survey = {"units": "arcmin", "area": 1000, "density": [3, 3], "sigma_e": 0.27}
    survey |= {
        "sources": [{"z": z, "width": 0.2} for z in (0.5, 0.9)],
        "theta_edges": {"min": 2, "max": 200, "bins": 5},
    }
    cosmology = {"ombh2": 0.0224, "omch2": 0.12, "H0": 68, "ns": 0.96}
    dataset = str(write_mock({**survey, "truth": {**cosmology, "sigma8": 0.8}}, tmp_path / "lens"))
    free = {"sigma8": {"prior": {"min": 0.7, "max": 0.9}}, "A_mod": {"prior": {"min": 0.5, "max": 1.2}}}
    priors = {"A_IA": 0.5, "A2_IA": {"min": -5, "max": 5}, "b_TA": 1, "dz": 0}
    info = {
        "theory": {"cobaya_emu.Emulator": {"baryons": "amod"}},
        "likelihood": {"cobaya_emu.CosmicShear": {"dataset": dataset, "priors": priors}},
        "params": cosmology | free,
    }
    assert set_up(checkout, "lens", info) == 0
    point = {"sigma8": 0.82, "A_mod": 0.8, "A2_IA_lens": -1.0}
    (result,) = montepython(checkout, [at(checkout, "lens", "lens", point)])
    assert result.terms["lens_emu"] == pytest.approx(get_model(info).loglike(point)[0], abs=1e-6, rel=0)


def test_joint_chain_with_a_stock_likelihood(checkout):
    command = "run -p input/joint_emu.param -c covmat/joint_emu.covmat -o chains/joint --update 0"
    (result,) = montepython(checkout, [f"{command} -N 16 --display-each-chi2"])
    assert list(result.terms) == ["gaussian_priors", "joint_emu", "bao_boss_dr12"]
    bao = {line.split()[5] for line in result.output.splitlines() if "for  bao_boss_dr12" in line}
    assert len(bao) > 3 and all(-100 < float(value) < 0 for value in bao)


def test_mpi_chain_restart_and_getdist(checkout, monkeypatch):
    pytest.importorskip("mpi4py")
    launcher = shutil.which("mpiexec", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    if not launcher:
        pytest.skip("needs mpiexec")
    # The chain lives at the edge of the emulator's range of ωb, so that it has points to reject.
    variant(checkout, "edge", "data.gaussian_priors['omega_b'] = [0.0268, 0.0004]")
    script = [
        sys.executable,
        "montepython/MontePython.py",
        "run",
        "-c",
        "covmat/fast_emu.covmat",
        "--update",
        "0",
    ]
    options = {"cwd": checkout, "capture_output": True, "text": True, "timeout": 300}
    done = subprocess.run(
        [launcher, "-n", "2", *script, "-p", "edge.param", "-o", "chains/edge", "-N", "1500"], **options
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Rejected a point: ombh2") == done.stderr.count("points as out of range") == 2

    first = next((checkout / "chains/edge").glob("*__1.txt")).relative_to(checkout)
    results = montepython(
        checkout, [f"run -r {first} -N 500 --update 0 --silent", "info chains/edge --noplot"]
    )
    assert not any(result.failed for result in results), results
    samples = load_chains(checkout / "chains/edge", ignore_rows=0)
    assert samples.norm == pytest.approx(3500, abs=5) and len(samples.chain_offsets) == 3
    assert 0.026 < np.median(samples["omega_b"]) < samples["omega_b"].max() <= 0.027
    assert samples.getUpper("H0") == 80 and samples.getParamNames().parWithName("sigma8").isDerived
    assert samples["As"] == pytest.approx(1e-10 * np.exp(samples["ln10^{10}A_s"]), rel=1e-5, abs=0)

    monkeypatch.chdir(checkout)
    Path("chains/quickstart_emu").symlink_to("edge")
    manual = Path(__file__).parent.parent / "docs" / "montepython.md"
    exec(re.search(r"```py\n(.*?)```", manual.read_text(), re.DOTALL)[1], {})
    assert Path("triangle.pdf").stat().st_size > 5000
