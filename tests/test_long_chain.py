"""The sampler's chain on disk, against Cobaya's own table."""

import pickle
import tracemalloc

import numpy as np
import pytest
from cobaya import get_model, run
from cobaya.collection import SampleCollection

from cobaya_emu.plugins import long_chain
from cobaya_emu.plugins.long_chain import LongChain

INFO = {
    "likelihood": {"bowl": lambda x, y: -(x**2 + (y - x) ** 2) / 2},
    "params": {
        **{name: {"prior": {"min": -9, "max": 9}} for name in "xy"},
        "both": {"derived": lambda x, y: x + y},
    },
}


def fill(collection, count, seed):
    random = np.random.default_rng(seed)
    for (x, y), weight in zip(random.normal(3, 1, (count, 2)), random.integers(1, 9, count), strict=True):
        collection.add([x, y], logpriors=[0.0], loglikes=[-x], derived=[x + y], weight=weight)


def test_rows_and_statistics_are_those_of_cobayas_table(monkeypatch):
    monkeypatch.setattr(long_chain, "_BLOCK", 1000)
    plain, chain = SampleCollection(get_model(INFO)), SampleCollection(get_model(INFO))
    for each in plain, chain:
        fill(each, 130, 0)  # as when a run resumes
    with LongChain.adopting(chain):
        for each in plain, chain:
            fill(each, 777, 1)
        for span in (None, None), (300, None), (17, 640):
            for options in {"tempered": True}, {"derived": True}:
                np.testing.assert_allclose(chain.mean(*span, **options), plain.mean(*span, **options))
                np.testing.assert_allclose(chain.cov(*span, **options), plain.cov(*span, **options))
        weights, points = map(np.concatenate, zip(*chain.blocks(5, None, stride=7), strict=True))
        np.testing.assert_array_equal(np.c_[weights, points], plain[["weight", "x", "y"]][5::7])
        copies = chain.copy(), pickle.loads(pickle.dumps(chain))  # as MPI gathers chains
    for each in chain, *copies:
        assert type(each) is SampleCollection and each.data.equals(plain.data)
    chain.reweight(np.full(len(chain), 2.0))
    assert chain["weight"].sum() == 2 * plain["weight"].sum()


def test_memory_does_not_grow_with_the_chain(monkeypatch):
    monkeypatch.setattr(long_chain, "_BLOCK", 1000)
    chain, peaks = SampleCollection(get_model(INFO)), []
    with LongChain.adopting(chain):
        for _ in range(2):
            fill(chain, 10_000, 0)
            tracemalloc.start()
            fill(chain, 300, 0)
            chain.cov(tempered=True)
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    assert peaks[1] - peaks[0] < 0.05 * chain.to_numpy().nbytes


def test_a_run_keeps_its_rows_and_tests_convergence_ever_more_rarely(tmp_path):
    seen = []
    options = {"seed": 0, "max_samples": 3000, "Rminus1_stop": 0, "learn_every": 10, "callback_every": 1000}
    options["callback_function"] = lambda sampler: seen.append(len(sampler.samples(skip_samples=0.5)))
    sampler = run(INFO | {"sampler": {"cobaya_emu.MCMC": options}, "output": str(tmp_path / "chain")})[1]
    assert seen == [500, 1000, 1500]
    np.testing.assert_allclose(sampler.samples().to_numpy(), np.loadtxt(tmp_path / "chain.1.txt"), rtol=1e-7)
    tested = sampler.progress["N"].to_numpy(float)
    assert np.diff(tested[-10:]) / tested[-10:-1] == pytest.approx(0.033, abs=0.005)
