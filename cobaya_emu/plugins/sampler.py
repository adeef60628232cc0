"""``cobaya_emu.MCMC``."""

import time
from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

import numpy as np
from cobaya import mpi
from threadpoolctl import threadpool_limits

from cobaya_emu.emulation.kernels import Array, cached_njit
from cobaya_emu.plugins.long_chain import LongChain
from cobaya_emu.plugins.mixture import MOST_POINTS, Mixture
from cobaya_emu.plugins.start import find_start

# On import, Cobaya's sampler compiles a function for several seconds. Have that cached too.
with patch("numba.njit", cached_njit):
    from cobaya.samplers import mcmc
    from cobaya.samplers.mcmc.proposal import BlockedProposer

_SLOW = 0.05  # seconds per evaluation; searching a slower posterior would take too long
_ROUND = 200  # steps between switches of the kind of proposal
_GROWTH = 1.4  # the mixture is refitted whenever the chain has grown by this factor
_CHECK_GROWTH = 1.03  # a convergence test reads the whole chain, so it waits for at least this much more


class _UnitFreeProposer(BlockedProposer):
    """Cobaya's test for a positive-definite matrix can fail on a variance as small as that of As."""

    def set_covariance(self, propose_matrix: Array) -> None:
        sigma = np.sqrt(np.abs(propose_matrix.diagonal()))
        super().set_covariance(propose_matrix / np.outer(sigma, sigma))
        self.propose_matrix = propose_matrix.copy()
        for start, transform in zip(self.j_start, self.transform, strict=True):
            transform *= sigma[self.i_of_j][start:, None]


class MCMC(mcmc.MCMC):
    """Cobaya's Metropolis sampler, with all its options, that needs no hand-made start or proposal.

    It starts near the posterior's mode, with the curvature there as its proposal matrix. Between
    random-walk steps it proposes independent points from a mixture fitted to the chain so far,
    with the Metropolis-Hastings correction, so that most accepted points are nearly uncorrelated.
    """

    file_base_name = "MCMC"
    find_start: bool
    jumps: bool
    collection: LongChain  # while it runs

    def initialize(self) -> None:
        self._laplace: tuple[Array, Array] | None = None
        self._mixture: Mixture | None = None
        self._fitted_at = self._checked_at = 0
        self._jump_rate = 0.2  # the recent share of jumps accepted
        with threadpool_limits(1, "blas"):
            if self.find_start and not self.output.is_resuming():
                self._start_near_mode()
            super().initialize()
        if self.jumps and not self.drag:
            self._steps = self._take_steps()
            self.get_new_sample = self._steps.__next__

    def _start_near_mode(self) -> None:
        point, _ = self.model.get_valid_point(100 * self.model.prior.d(), random_state=self._rng)
        began = time.process_time()
        self.model.logposterior(point, cached=False)
        if max(mpi.allgather(time.process_time() - began)) > _SLOW:
            self.mpi_info("The posterior is too slow to search for its mode: starting from `ref`.")
            return
        found = find_start(self.model, seed=self._rng)
        mode, covariance = self._laplace = max(mpi.allgather(found), key=lambda f: self.model.logpost(f[0]))
        self._mixture = Mixture(np.ones(1), mode[None], covariance[None]).widened(mode, covariance)
        # Each chain starts at its own draw, pulled in until it is plausible.
        shift, floor = (
            self._rng.multivariate_normal(0 * mode, covariance, method="cholesky"),
            self.model.logpost(mode) - 3 * mode.size,
        )
        while self.model.logpost(mode + shift) < floor:
            shift /= 2
        names = self.model.parameterization.sampled_params()
        self.model.prior.set_reference(dict(zip(names, (mode + shift).tolist(), strict=True)))

    def set_proposer_blocking(self) -> None:
        super().set_proposer_blocking()
        self.proposer.__class__ = _UnitFreeProposer

    def initial_proposal_covmat(self, auto_params: Any = None) -> tuple[Array, Array]:
        if self._laplace is None or self.covmat is not None:
            return super().initial_proposal_covmat(auto_params)
        return self._laplace[1], np.zeros(len(self._laplace[1]), bool)

    def run(self) -> None:
        with threadpool_limits(1, "blas"), LongChain.adopting(self.collection):
            super().run()

    def check_ready(self) -> bool:
        ready = self.n() >= _CHECK_GROWTH * self._checked_at and super().check_ready()
        if ready:
            self._checked_at = self.n()
        return ready

    def get_acceptance_rate(self, first: int = 0, last: int | None = None) -> np.floating:
        if not isinstance(self.collection, LongChain):
            return super().get_acceptance_rate(first, last)
        steps = np.sum([weights.sum() for weights, _ in self.collection.blocks(first, last)])
        return ((last or self.n()) - (first or 0)) / steps

    def _take_steps(self) -> Iterator[bool]:
        """Rounds of random-walk steps and of jumps; the better jumps do, the larger their share."""
        while True:
            if self.learn_proposal and self.n() >= max(_GROWTH * self._fitted_at, 30 * self.model.prior.d()):
                self._refit()
            jumps = int(_ROUND * np.clip(8 * self._jump_rate, 0.05, 0.85)) if self._mixture else 0
            for _ in range(_ROUND - jumps):
                yield self.get_new_sample_metropolis()
            if self._mixture:
                yield from self._jump(self._mixture, jumps)

    def _refit(self) -> None:
        self._fitted_at = self.n()
        first = self.n() // 5
        recent = self.collection.blocks(first, None, stride=-(-(self.n() - first) // MOST_POINTS))
        weights, points = map(np.concatenate, zip(*recent, strict=True))
        self._mixture = Mixture.fit(points, weights, self._rng)

    def _jump(self, mixture: Mixture, count: int) -> Iterator[bool]:
        trials = mixture.draw(count, self._rng)
        # The Hastings ratio, scaled so that the tempering in ``metropolis_accept`` leaves it alone.
        here, *densities = self.temperature * mixture.log_density(
            np.vstack([self.current_point.values, trials])
        )
        accepted = 0
        for trial, there in zip(trials, densities, strict=True):
            results = self.model.logposterior(trial, _no_check=True)
            accept = self.metropolis_accept(results.logpost - there, self.current_point.logpost - here)
            if accept:
                here, accepted = there, accepted + 1
            else:
                self._prior_rejections += (
                    results.logprior > -np.inf
                )  # a failed jump is no sign of being stuck
            self.process_accept_or_reject(accept, trial, results)
            yield accept
        self._jump_rate += 0.1 * (accepted / count - self._jump_rate)
