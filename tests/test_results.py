"""The examples on public data give the posteriors of docs/results.md."""

from pathlib import Path

import numpy as np
import pytest
from cobaya import get_model, run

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


def test_abacus_against_camb_with_direct_loops(packages):
    """The reference is another code. It matches CAMB's default precision, whose ripple these errors see."""
    pytest.importorskip("camb")
    mean, width = np.array([[0.1213, 0.0019], [67.56, 0.2], [3.006, 0.026]]).T  # of omch2, H0 and logA
    file, path = EXAMPLES / "abacus_lrg.yaml", packages("abacus_lrg")
    info, sampler = run(file, path, output=False, debug=30, override=QUICK)
    chain = sampler.samples(skip_samples=0.2)
    points = chain[chain.sampled_params].iloc[:: len(chain) // 14].to_dict("records")
    shared = {"likelihood": info["likelihood"], "params": info["params"], "packages_path": path, "debug": 30}

    def shift(extra_args):
        """How far the means move in the exact mode, to first order in the change of ln L."""
        theory = {"cobaya_emu.Emulator": {"exact": True}, "camb": {"extra_args": extra_args}}
        models = sampler.model, get_model(shared | {"theory": theory})
        emulated, exact = (np.array([m.loglike(p, return_derived=False) for p in points]) for m in models)
        terms = np.array([[*point.values(), 1] for point in points])
        return (chain.cov() @ np.linalg.lstsq(terms, exact - emulated, rcond=None)[0][:-1])[:3]

    converged, coarse = shift(None), shift({"lAccuracyBoost": 1})
    print("Shifts in σ:", (converged / width).round(3), "and at CAMB's defaults", (coarse / width).round(3))
    assert (abs(converged) < 0.05 * width).all()
    assert (abs(chain.mean()[:3] + coarse - mean) < 0.25 * width).all()
    assert np.sqrt(chain.cov().diagonal()[:3]) == pytest.approx(width, rel=0.15)
