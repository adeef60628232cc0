"""Fitting a ``Process`` with scikit-learn."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import qr
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, DotProduct, WhiteKernel

from cobaya_emu.emulation.kernels import Array
from cobaya_emu.emulation.process import Process


def fit_process(
    x: Array,
    y: Array,
    groups: Sequence[int],
    *,
    importance: Array | float = 1.0,
    noise: tuple[float, float] = (1e-11, 1.0),
    degree: int = 1,
    tuning_points: int | None = None,
) -> tuple[Process, Array]:
    """Fit outputs ``y`` [point, output] at inputs ``x`` [point, input]. The result is deterministic.

    ``groups`` gives how many principal components share each set of hyperparameters, in order.
    ``importance`` multiplies the outputs before the components are found. The covariance is squared
    exponential, plus a polynomial of ``degree`` 1 or 2, plus noise; ``noise`` bounds the last, as a share
    of a component's variance. Only the first ``tuning_points`` choose the hyperparameters.

    Also returns the prediction of each point from all the others, with the same components and
    hyperparameters.
    """
    centre, scale = _standardisation(x)
    u = (x - centre) / scale
    weights, basis, mean = _components(y, sum(groups), importance)
    start = (
        ConstantKernel(1.0, (1e-4, 1e3)) * RBF(np.full(x.shape[1], 3.0), (0.3, 300.0))
        + ConstantKernel(0.1, (1e-6, 1e3)) * DotProduct(1.0, "fixed") ** degree
        + WhiteKernel(float(np.clip(1e-4, *noise)), noise)
    )
    solved = []
    for targets in np.split(weights, np.cumsum(groups)[:-1], axis=1):
        tuned = _regress(start, u[:tuning_points], targets[:tuning_points], tune=True).kernel_
        solved.append(_solve(tuned, u, targets, degree))
    precision, alpha, trend, left_out = zip(*solved, strict=True)
    group = np.repeat(np.arange(len(groups)), groups)
    process = Process(
        centre, scale, u.T, np.array(precision), group, np.vstack(alpha), np.vstack(trend), basis, mean
    )
    return process, mean + np.hstack(left_out) @ basis


def fit_jointly(
    x: Array, y: Array, probes: Array, components: int, *, importance: Array | float = 1.0
) -> tuple[Process, Array]:
    """Like ``fit_process``, for nearly noiseless outputs, which all share one covariance.

    Its hyperparameters are fitted to ``probes`` [point, probe]: a few typical values of the emulated
    quantity, of order one or less. Fitted to the later components, which are mostly noise, they would
    come out far too short.
    """
    centre, scale = _standardisation(x)
    u = (x - centre) / scale
    weights, basis, mean = _components(y, components, importance)
    # The bounds keep the amplitude within about 1e9 of the noise, and so the rounding errors small.
    start = (
        ConstantKernel(0.01, (1e-8, 0.5)) * RBF(np.full(x.shape[1], 8.0), (1.0, 300.0))
        + ConstantKernel(1e-4, (1e-10, 0.01)) * DotProduct(1.0, "fixed") ** 2
        + WhiteKernel(1e-8, (3e-10, 1e-4))
    )
    tuned = _regress(start, u, probes - probes.mean(axis=0), tune=True).kernel_
    precision, alpha, trend, left_out = _solve(tuned, u, weights, 2)
    process = Process(
        centre, scale, u.T, precision[None], np.zeros(components, int), alpha, trend, basis, mean
    )
    return process, mean + left_out @ basis


def thinned(process: Process, count: int) -> Process:
    """A process of one group, re-expressed on ``count`` of its training points so that it costs less.

    They are chosen by pivoting, and weighted to reproduce its predictions at all of them.
    """
    u = process.points.T
    if count >= len(u):
        return process
    covariance = np.exp(-cdist(u, u, "sqeuclidean", w=process.precision[0]))
    kept = np.sort(qr(covariance, mode="r", pivoting=True)[1][:count])
    terms = np.column_stack([covariance[:, kept], _monomials(u)[:, : process.trend.shape[1]]])
    weights = np.linalg.lstsq(terms, covariance @ process.alpha.T, rcond=1e-13)[0].T
    return replace(
        process, points=u[kept].T, alpha=weights[:, :count], trend=process.trend + weights[:, count:]
    )


def _standardisation(x: Array) -> tuple[Array, Array]:
    return x.mean(axis=0), np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 1.0)


def _solve(covariance: Any, u: Array, targets: Array, degree: int) -> tuple[Array, Array, Array, Array]:
    """The ``precision``, ``alpha`` and ``trend`` of one group, and its leave-one-out predictions."""
    fit = _regress(covariance, u, targets, tune=False)
    stationary, polynomial, dual = covariance.k1.k1, covariance.k1.k2, fit.alpha_.reshape(targets.shape)
    return (
        np.broadcast_to(0.5 / stationary.k2.length_scale**2, u.shape[1:]),
        stationary.k1.constant_value * dual.T,
        polynomial.k1.constant_value * _polynomial(u, dual, degree),
        targets - dual / (np.linalg.inv(fit.L_) ** 2).sum(axis=0)[:, None],
    )


def fit_quadratic(x: Array, y: Array, components: int, *, importance: Array | float = 1.0) -> Process:
    """Fit a process with covariance (1 + u·u′)², for outputs that are quadratic in their inputs.

    Such a process sums to a polynomial, so its cost does not depend on the number of training points.
    """
    centre, scale = x.mean(axis=0), np.sqrt(x.std(axis=0) * x.std(axis=0).max())
    u = (x - centre) / scale
    weights, basis, mean = _components(y, components, importance)
    dual = _regress(DotProduct(1.0) ** 2 + WhiteKernel(1e-8), u, weights, tune=False).alpha_
    trend = _polynomial(u, dual, 2)
    nothing, one_group = np.empty((components, 0)), np.zeros(components, int)
    return Process(centre, scale, u.T[:, :0], 0 * u[:1], one_group, nothing, trend, basis, mean)


def _monomials(u: Array) -> Array:
    """Those of ``Process``, to second order, as [point, monomial]."""
    first, second = np.tril_indices(u.shape[1])
    return np.column_stack([np.ones(len(u)), u, u[:, first] * u[:, second]])


def _polynomial(u: Array, dual: Array, degree: int) -> Array:
    """Σ_n dual[n] (1 + u_n·u)^degree, as coefficients [component, monomial] of u."""
    first, second = np.tril_indices(u.shape[1])
    by_order = np.ones(1), np.full(u.shape[1], degree), 2 - (first == second)
    repeats = np.concatenate(by_order[: degree + 1])
    return dual.T @ _monomials(u)[:, : repeats.size] * repeats


def _components(y: Array, count: int, importance: Array | float) -> tuple[Array, Array, Array]:
    """Weights of unit variance [point, component], basis [component, output] and mean [output]."""
    if count >= min(len(y), y.shape[1] + 1):
        raise ValueError(f"{len(y)} training points of {y.shape[1]} outputs cannot give {count} components")
    analysis = PCA(count, whiten=True, svd_solver="full")
    weights = analysis.fit_transform(y * importance)
    # By regression, so that outputs of no importance still get their best values.
    basis = weights.T @ (y - y.mean(axis=0)) / (len(y) - 1)
    return weights, basis.astype(np.float32), y.mean(axis=0)


def _regress(covariance: Any, u: Array, targets: Array, tune: bool) -> Any:
    with warnings.catch_warnings():
        # A length scale at its upper bound means only that an input does not matter.
        warnings.simplefilter("ignore", ConvergenceWarning)
        optimizer = "fmin_l_bfgs_b" if tune else None
        return GaussianProcessRegressor(covariance, alpha=0.0, optimizer=optimizer).fit(u, targets)
