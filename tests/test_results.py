"""The examples on public data give the posteriors of docs/results.md."""

from pathlib import Path

import numpy as np
import pytest
from cobaya import run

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


def test_abacus_against_camb_with_direct_loops(packages, planck, monkeypatch):
    """The reference is another code, on CAMB 2.0.5 at a precision whose 0.07% ripple these errors can see."""
    mean, width = np.array([[0.1213, 0.0019], [67.56, 0.2], [3.006, 0.026]]).T  # of omch2, H0 and logA
    file, path = EXAMPLES / "abacus_lrg.yaml", packages("abacus_lrg")
    _, sampler = run(file, path, output=False, debug=30, override=QUICK)
    chain = sampler.samples(skip_samples=0.2)
    points = chain[chain.sampled_params].iloc[:: len(chain) // 200].to_dict("records")
    emulated = np.array([sampler.model.loglike(point, return_derived=False) for point in points])
    k, theirs, _ = np.loadtxt(Path(__file__).parent / "reference/one_loop/planck_linear.txt").T
    matter, emulate = MatterPower(), LoopModel.tables

    def shift(factor):
        """How far the means move, in σ and to first order, with direct loops of ``factor`` times our P(k)."""

        def tables(self, cosmo, redshifts):
            emulate(self, cosmo, redshifts)  # for the derived parameters
            (z,) = redshifts
            power = factor * matter.linear(cosmo, z, k, "cb")
            smooth = dst_split(k, power, sound_horizon_ratio(cosmo.ombh2, cosmo.omch2))
            epoch = {"hubble": cosmo.hubble(z), "distance": cosmo.transverse_distance(z), "h": cosmo.h}
            return direct_table(k, power, smooth, z=z, rate=cosmo.growth_rate(z), **epoch)[None]

        monkeypatch.setattr(LoopModel, "tables", tables)
        direct = np.array([sampler.model.loglike(point, return_derived=False) for point in points])
        terms = np.array([[*point.values(), 1] for point in points])
        return (chain.cov() @ np.linalg.lstsq(terms, direct - emulated, rcond=None)[0][:-1])[:3] / width

    offset, loops = (chain.mean()[:3] - mean) / width, shift(1.0)
    ripple = shift(theirs / matter.linear(Cosmology(**planck, mnu=0), 0.5, k, "cb"))
    print(
        f"In σ: {offset.round(2)} from the reference, {(offset + ripple).round(2)} with its ripple;", end=" "
    )
    print(f"direct loops move the means by {loops.round(3)}")
    assert (abs(loops) < 0.05).all()
    assert (abs(offset + ripple) < 0.2).all()
    assert np.sqrt(chain.cov().diagonal()[:3]) == pytest.approx(width, rel=0.15)
