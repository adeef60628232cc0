"""A mixture of Student distributions that approximates a posterior, to draw independent proposals from."""

from typing import Self

import numpy as np

from cobaya_emu.emulation.kernels import Array

_WIDE_SHARE, _WIDE_VARIANCE = 0.05, 2.0  # a wide component keeps the tails covered
_POINTS_PER_ENTRY = 8  # points per component, for each entry of its covariance
_MOST_COMPONENTS, _ITERATIONS = 12, 12
MOST_POINTS = 12000  # a fit gains nothing from more


class Mixture:
    """Components with ``shares`` [component], ``means`` [component, d] and ``covariances`` [component, d, d].

    Their tails are heavier than a Gaussian's, so that a chain does not stick in the posterior's own.
    """

    def __init__(self, shares: Array, means: Array, covariances: Array) -> None:
        self.shares, self.means, self.covariances = shares / shares.sum(), means, covariances
        self._freedom = 2 + means.shape[1]  # the more dimensions, the more a heavy tail costs
        self._roots = np.linalg.cholesky(covariances)
        inverse = np.linalg.inv(self._roots)
        self._whiten = inverse.reshape(-1, means.shape[1]).T
        self._offsets = np.einsum("cij,cj->ci", inverse, means).ravel()
        self._constants = np.log(self.shares) + np.log(inverse.diagonal(axis1=1, axis2=2)).sum(axis=1)

    @classmethod
    def fit(cls, points: Array, weights: Array, random: np.random.Generator) -> Self:
        """By expectation-maximisation, with as many components as the weighted ``points`` can support."""
        weights, size = weights / weights.sum(), points.shape[1]
        mean, covariance = weights @ points, np.atleast_2d(np.cov(points.T, aweights=weights))
        count = int(
            np.clip(len(points) // (_POINTS_PER_ENTRY * (size + 1) * (size + 2) // 2), 1, _MOST_COMPONENTS)
        )
        seeds = points[random.choice(len(points), count, p=weights)]
        fitted = cls(np.ones(count), (mean + seeds) / 2, np.array([covariance] * count))
        pull = 2 * size / len(points)  # towards the overall covariance, so that no component collapses
        for _ in range(_ITERATIONS if count > 1 else 1):
            terms = fitted._log_terms(points)
            belonging = np.exp(terms - np.logaddexp.reduce(terms, axis=1, keepdims=True)).T * weights
            shares = belonging.sum(axis=1) + 1e-12
            means = belonging @ points / shares[:, None]
            scatter = np.array(
                [((points - m).T * b) @ (points - m) for m, b in zip(means, belonging, strict=True)]
            )
            fitted = cls(shares, means, (scatter + pull * covariance) / (shares + pull)[:, None, None])
        return fitted.widened(mean, covariance)

    def widened(self, mean: Array, covariance: Array) -> Self:
        """This mixture with one more, wide component around the whole distribution."""
        return type(self)(
            np.append(self.shares, _WIDE_SHARE),
            np.vstack([self.means, mean]),
            np.concatenate([self.covariances, [_WIDE_VARIANCE * covariance]]),
        )

    def _log_terms(self, points: Array) -> Array:
        whitened = (points @ self._whiten - self._offsets).reshape(len(points), *self.means.shape)
        distance2 = np.einsum("pcd,pcd->pc", whitened, whitened)
        return self._constants - (self._freedom + points.shape[1]) / 2 * np.log1p(distance2 / self._freedom)

    def log_density(self, points: Array) -> Array:
        """ln of the density at ``points`` [point, d], up to a constant."""
        return np.logaddexp.reduce(self._log_terms(points), axis=1)

    def draw(self, count: int, random: np.random.Generator) -> Array:
        """Independent draws [point, d]."""
        chosen = random.choice(self.shares.size, count, p=self.shares)
        points = random.standard_normal((count, self.means.shape[1]))
        points /= np.sqrt(random.chisquare(self._freedom, (count, 1)) / self._freedom)
        for component, (mean, root) in enumerate(zip(self.means, self._roots, strict=True)):
            points[chosen == component] = mean + points[chosen == component] @ root.T
        return points
