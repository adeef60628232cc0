"""The examples on public data give the posteriors of docs/results.md."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from cobaya import get_model, run

from cobaya_emu import Cosmology, MatterPower
from cobaya_emu.galaxy.direct import direct_table
from cobaya_emu.galaxy.emulator import LoopModel
from cobaya_emu.galaxy.wiggles import dst_split, sound_horizon_ratio

EXAMPLES = Path(__file__).parent.parent / "yaml_examples"
QUICK = {"sampler": {"cobaya_emu.MCMC": {"seed": 1, "Rminus1_stop": 0.02, "measure_speeds": False}}}
# Per example: its data, the tolerance of a mean in σ and of a width, and (mean, width) by parameter.
EXPECTED = {
    # arXiv:2210.14931
    "eboss_dr16_qso": (
        "eboss_dr16_qso",
        0.7,
        0.3,
        {"omegam": (0.327, 0.035), "H0": (65.5, 3.4), "sigma8": (0.88, 0.083)},
    ),
    # The truth
    "boss_patchy": (
        "boss_dr12/chen2022",
        0.3,
        None,
        {"omegam": (0.3071, 0), "H0": (67.77, 0), "sigma8": (0.8288, 0)},
    ),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_posterior(packages, name):
    folder, shift, spread, expected = EXPECTED[name]
    _, sampler = run(EXAMPLES / f"{name}.yaml", packages(folder), output=False, debug=30, override=QUICK)
    samples = sampler.samples(skip_samples=0.2, to_getdist=True)
    for parameter, (mean, width) in expected.items():
        assert samples.mean(parameter) == pytest.approx(mean, abs=shift * (width or samples.std(parameter)))
        if spread:
            assert samples.std(parameter) == pytest.approx(width, rel=spread)


ABACUS_MEAN, ABACUS_WIDTH = np.array([[0.1213, 0.0019], [67.56, 0.2], [3.006, 0.026]]).T  # omch2, H0, logA


@cache
def abacus(path):
    """The example's input, its model, its chain, and some 200 of its points with their ln L."""
    longer = {"sampler": {"cobaya_emu.MCMC": QUICK["sampler"]["cobaya_emu.MCMC"] | {"Rminus1_stop": 0.002}}}
    info, sampler = run(EXAMPLES / "abacus_lrg.yaml", path, output=False, debug=30, override=longer)
    chain = sampler.samples(skip_samples=0.2)
    points = chain[chain.sampled_params].iloc[:: len(chain) // 200].to_dict("records")
    return info, sampler.model, chain, points, loglikes(sampler.model, points)


def loglikes(model, points):
    return np.array([model.loglike(point, return_derived=False) for point in points])


def abacus_shift(path, model):
    """How far ``model`` moves the means, in σ and to first order in the change of ln L."""
    _, _, chain, points, emulated = abacus(path)
    terms = np.array([[*point.values(), 1] for point in points])
    slopes = np.linalg.lstsq(terms, loglikes(model, points) - emulated, rcond=None)[0][:-1]
    return (chain.cov() @ slopes)[:3] / ABACUS_WIDTH


def test_abacus_against_the_exact_mode(packages):
    pytest.importorskip("camb")
    path = packages("abacus_lrg")
    info = {block: abacus(path)[0][block] for block in ("likelihood", "params")}
    theory = {"cobaya_emu.Emulator": {"exact": True}, "camb": None}
    shift = abacus_shift(path, get_model(info | {"theory": theory, "packages_path": path, "debug": 30}))
    print(f"The exact mode moves the means by {shift.round(3)} σ")
    assert (abs(shift) < 0.05).all()


def test_abacus_against_camb_with_direct_loops(packages, planck, monkeypatch):
    """The reference is another code, on CAMB 2.0.5 at a precision whose 0.07% ripple these errors can see."""
    path = packages("abacus_lrg")
    _, model, chain, _, _ = abacus(path)
    k, theirs, _ = np.loadtxt(Path(__file__).parent / "reference/one_loop/planck_linear.txt").T
    matter, emulate = MatterPower(), LoopModel.tables

    def shift(factor):
        """With direct loops of ``factor`` times our P(k)."""

        def tables(self, cosmo, redshifts):
            emulate(self, cosmo, redshifts)  # for the derived parameters
            (z,) = redshifts
            power = factor * matter.linear(cosmo, z, k, "cb")
            smooth = dst_split(k, power, sound_horizon_ratio(cosmo.ombh2, cosmo.omch2))
            epoch = {"hubble": cosmo.hubble(z), "distance": cosmo.transverse_distance(z), "h": cosmo.h}
            return direct_table(k, power, smooth, z=z, rate=cosmo.growth_rate(z), **epoch)[None]

        monkeypatch.setattr(LoopModel, "tables", tables)
        return abacus_shift(path, model)

    offset, loops = (chain.mean()[:3] - ABACUS_MEAN) / ABACUS_WIDTH, shift(1.0)
    ripple = shift(theirs / matter.linear(Cosmology(**planck, mnu=0), 0.5, k, "cb"))
    print(f"In σ: {offset.round(2)} from the reference, and {(offset + ripple).round(2)} with its ripple")
    print(f"Direct loops move the means by {loops.round(3)} σ")
    assert (abs(loops) < 0.05).all()
    assert (abs(offset + ripple) < 0.2).all()
    assert np.sqrt(chain.cov().diagonal()[:3]) == pytest.approx(ABACUS_WIDTH, rel=0.15)
