"""The likelihood of tomographic ξ±, with its linear parameters marginalised analytically."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from cobaya_emu.cosmology import background as bg
from cobaya_emu.cosmology.model import Cosmology
from cobaya_emu.emulation.domain import OutOfRange
from cobaya_emu.emulation.kernels import Array, add_rows, kernel, matrix, pack, vector
from cobaya_emu.likelihoods.base import Curve, DataLikelihood, Fit
from cobaya_emu.likelihoods.compression import whiten
from cobaya_emu.likelihoods.marginalisation import METHODS, TOTALS, marginalise, precision_factor
from cobaya_emu.likelihoods.priors import Parameter
from cobaya_emu.likelihoods.shear_limber import (
    FIRST_SHIFT,
    MAX_SHIFT,
    NOT_NEEDED,
    OFFSET,
    Limber,
    Sky,
    Theory,
    correlate,
)
from cobaya_emu.likelihoods.shear_nuisance import ShearNuisance, ShearOptions
from cobaya_emu.matter.power import MatterPower
from cobaya_emu.surveys.shear import load_shear

SKIES_KEPT = 4  # dragging alternates between two cosmologies, and a rejected step returns to an earlier one
_NO_NOISE = np.empty(0)
_SETTINGS, _LIMBER, _AFFINE, _LINEAR, _SPANS, _WHITENING, _DATA, _PLUS = range(8)
_TOTALS = len(TOTALS)


def theory_of(cosmo: Cosmology, power: Array, z: Array, linear: Array = NOT_NEEDED) -> Theory:
    """One cosmology's ``power`` [z, k] and, for TATT, ``linear`` [k], with its distances."""
    background, row = bg.tabulate(cosmo.rows, z), cosmo.rows[0]
    return Theory(
        power, background[bg.RADIAL, 0], background[bg.TRANSVERSE, 0], row[bg.OMEGAM], row[bg.H0], linear
    )


class ShearLikelihood(DataLikelihood):
    """Takes the options of ``cobaya_emu.CosmicShear``, and ``packages_path``.

    ``matter`` gives P(k, z) to ``evaluate``, ``loglike`` and ``fit``; by default it is the boost. If it
    has a baryon model, that model's parameters come last in ``parameters``, under their own names (such as
    ``logT_AGN``, with no label, since surveys share them) and uniform over their range. The methods that take
    a ``Sky`` work with any theory's spectrum: see ``limber``. ``supplied`` names nuisance parameters that the
    caller gives although they would be marginalised or fixed.
    """

    def __init__(
        self, *, matter: MatterPower | None = None, supplied: Collection[str] = (), **options: Any
    ) -> None:
        self.options = chosen = ShearOptions.parse(options)
        self.matter = matter or MatterPower()
        self.nuisance = nuisance = ShearNuisance(chosen, supplied)
        self.marginalised, self.derived = nuisance.marginalised, nuisance.derived
        self.parameters = nuisance.parameters | {
            name: Parameter(each.latex, each.default, (each.high - each.low) / 20, (each.low, each.high))
            for name, each in self.matter.baryon_parameters.items()
        }
        selection = {
            name: getattr(chosen, name) for name in ("packages_path", "path", "theta_min", "theta_max")
        }
        self.dataset = data = load_shear(chosen.dataset, **selection)

        edges = data.edges if chosen.bin_average else np.c_[data.theta, data.theta]
        self.limber = Limber(
            data.sources,
            data.pair,
            data.statistic,
            edges,
            z_pivot=nuisance.description.z_pivot,
            k_max=chosen.k_max,
            flat_sky=chosen.flat_sky,
        )
        order = self.limber.order
        factor = precision_factor(chosen.correction, data.mocks, order.size, len(self.parameters))
        self._covariance = data.covariance / factor
        covariance = self._covariance[np.ix_(order, order)]
        whitened, (whitening,), _ = whiten(covariance, data.data[order], [np.eye(order.size)])
        linear = [
            (list(nuisance.model).index(n), p.normal[1]) for n, p in self.marginalised.items() if p.normal
        ]
        self._linear = np.array(linear).reshape(-1, 2)
        mocks = data.mocks if data.mocks and chosen.correction == "sellentin_heavens" else 0
        # Reversed, so that the whitened image of point p fills only the leading n − p places.
        self._packed = pack(
            [
                [METHODS[chosen.linear_method], mocks],
                self.limber.packed,
                nuisance.affine_map(data.folder),
                self._linear,
                self.limber.spans,
                whitening[::-1].T,
                whitened[::-1],
                whitening[::-1] @ (data.statistic[order] == 0),
            ]
        )
        self._results = np.empty(_TOTALS + len(nuisance.model))
        self._best = np.empty(len(self.marginalised))
        self._reported = np.r_[:_TOTALS, _TOTALS + FIRST_SHIFT + np.arange(len(nuisance.shifts))]
        self._recent_sky = lru_cache(SKIES_KEPT)(self._new_sky)

    def sky(self, cosmo: Cosmology, **baryons: float) -> Sky:
        """What the likelihood needs from one cosmology, with ``matter``'s spectrum. The last few are kept."""
        return self._recent_sky(_SameParameters(cosmo), **baryons)

    def _new_sky(self, key: "_SameParameters", **baryons: Any) -> Sky:
        return self.sky_from(self.matter, key.cosmo, baryons)

    def sky_from(self, matter: MatterPower, cosmo: Cosmology, baryons: Mapping[str, Any]) -> Sky:
        """A new ``Sky``, with the spectra of any ``matter``."""
        z, k = self.limber.z, self.limber.k
        power = matter.nonlinear(cosmo, z, k, **baryons).reshape(z.size, k.size)
        linear = matter.linear(cosmo, 0, k).ravel() if self.nuisance.tidal else NOT_NEEDED
        return self.limber.sky(theory_of(cosmo, power, z, linear))

    def _split(self, cosmo: Cosmology, values: Array) -> tuple[Sky, Array]:
        """The ``Sky`` and the nuisance values for one point."""
        count = len(self.nuisance.parameters)
        baryons = dict(zip(self.matter.baryon_parameters, values[count:].tolist(), strict=True))
        return self.sky(cosmo, **baryons), np.ascontiguousarray(values[:count], float)

    def evaluate(self, cosmo: Cosmology, values: Array) -> Array:
        results = np.empty((len(values), self._reported.size))
        for n, point in enumerate(values):
            results[n] = self.evaluate_sky(*self._split(cosmo[n] if cosmo.batched else cosmo, point))
        return results

    def evaluate_sky(self, sky: Sky, values: Array, noise: Array = _NO_NOISE) -> Array:
        """(ln L, *derived) for the ``values`` of the nuisance ``parameters``."""
        if source := _evaluate(self._packed, *sky, values, noise, self._results, self._best):
            shift = self._results[_TOTALS + FIRST_SHIFT + source - 1]
            raise OutOfRange(
                f"dz{source}_{self.nuisance.label}", shift, -MAX_SHIFT, MAX_SHIFT, "redshift shifts"
            )
        if not self._results[0] > -np.inf:
            raise OutOfRange("-2 ln L", np.inf, 0, 1e308, "floating point: the model is not finite")
        return self._results[self._reported]

    def fit(self, cosmo: Cosmology, params: Mapping[str, float], noise: Array | None = None) -> Fit:
        return self.fit_sky(*self._split(cosmo, self.ordered(params)), noise)

    def fit_sky(self, sky: Sky, values: Array, noise: Array | None = None) -> Fit:
        """``fit``, for a ``Sky`` and the ``values`` of the nuisance ``parameters``."""
        self.evaluate_sky(sky, values, _NO_NOISE if noise is None else np.array(noise, float))
        places = self._linear[:, 0].astype(int)
        every = self._results[_TOTALS:].copy()
        every[places] += self._best * self._linear[:, 1]
        data, model = self.dataset, self.limber.model(sky, every)
        residual = model - data.data
        chi2 = residual @ np.linalg.solve(self._covariance, residual)
        best = dict(zip(self.marginalised, every[places].tolist(), strict=True))
        return Fit(best, self._curves(model), {data.name: (float(chi2), residual.size)})

    def _curves(self, model: Array) -> list[Curve]:
        data, curves = self.dataset, []
        keys, series = (
            np.c_[data.pair, data.statistic],
            (data.theta, data.data, data.covariance.diagonal() ** 0.5, model),
        )
        for key in np.unique(keys, axis=0):
            chosen = np.flatnonzero((keys == key).all(1))
            x, measured, error, predicted = (array[chosen[data.theta[chosen].argsort()]] for array in series)
            labels = r"\theta\;[\mathrm{arcmin}]", r"\theta\,\xi_\pm\;[\mathrm{arcmin}]"
            panel = f"{data.name} {key[0] + 1}-{key[1] + 1}"
            curves.append(Curve(panel, "ξ" + "+−"[key[2]], x, measured, error, predicted, *labels))
        return curves

    def summary(self) -> list[str]:
        data, options, z, k = self.dataset, self.options, self.limber.z[-1], self.limber.k[-1]
        angles = {sign: data.theta[data.statistic == n] for n, sign in enumerate("+−")}
        cuts = [f"ξ{sign}: {x.size} at {x.min():.4g}–{x.max():.4g}" for sign, x in angles.items() if x.size]
        points = f"{len(data.sources)} source bins, {data.data.size} points (θ in arcmin; {', '.join(cuts)})"
        correction = f"; {data.mocks} mocks, correction: {options.correction}" if data.mocks else ""
        averaged = options.bin_average and np.diff(data.edges).any()
        return [
            f"{data.name}: {points}{correction}",
            f"{data.name}: {'TATT' if self.nuisance.tidal else 'NLA'} alignments, "
            f"{'flat' if options.flat_sky else 'full'} sky, "
            f"{'averaged over each bin' if averaged else 'at single angles'}; "
            f"P(k, z) is used to z = {z:g} and k = {k:g}/Mpc, and is a power law beyond",
        ]


class _SameParameters:
    """A key under which equal cosmologies share a cache entry."""

    def __init__(self, cosmo: Cosmology) -> None:
        if len(cosmo.rows) != 1:
            raise ValueError(f"this takes one cosmology, not a batch of {len(cosmo.rows)}")
        self.cosmo, self._key = cosmo, (cosmo.rows.tobytes(), id(cosmo.linear_model))

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _SameParameters) and self._key == other._key


@kernel
def _evaluate(
    packed: Array, transfer: Array, cells: Array, values: Array, noise: Array, results: Array, best: Array
) -> int:
    """Write ``TOTALS`` and the model's parameters to ``results``. Returns 0, or a bin shifted too far."""
    affine, every = matrix(packed, _AFFINE), results[_TOTALS:]
    results[:] = 0.0
    add_rows(values, affine, every)
    for i in range(every.size):
        every[i] += affine[values.size, i]
    first_m = (FIRST_SHIFT + every.size) // 2
    shifts = every[FIRST_SHIFT:first_m]
    for source in range(shifts.size):
        if not abs(shifts[source]) <= MAX_SHIFT:
            return source + 1
    xi = correlate(vector(packed, _LIMBER), transfer, cells, every)

    # Each pair is whitened once. The residual, and its slope in each m, are sums over the pairs.
    linear, spans, whitening = matrix(packed, _LINEAR), matrix(packed, _SPANS), matrix(packed, _WHITENING)
    images = np.zeros((len(spans), xi.size))
    for pair in range(len(spans)):
        start, stop = int(spans[pair, 2]), int(spans[pair, 3])
        add_rows(xi[start:stop], whitening[start:stop], images[pair][: xi.size - start])
    method, mocks = int(vector(packed, _SETTINGS)[0]), vector(packed, _SETTINGS)[1]
    rows, moved = np.empty((best.size + 1, xi.size)), np.zeros(every.size)
    if best.size and linear[-1, 0] != OFFSET:  # a first pass finds the m about which to linearise
        _linearise(packed, images, every, moved, rows)
        marginalise(rows, 0.0, method, mocks, noise[:0], best, np.zeros(_TOTALS))
        for n in range(best.size):
            moved[int(linear[n, 0])] = best[n] * linear[n, 1]
    _linearise(packed, images, every, moved, rows)
    marginalise(rows, 0.0, method, mocks, noise, best, results[:_TOTALS])
    return 0


@kernel
def _linearise(packed: Array, images: Array, every: Array, moved: Array, rows: Array) -> None:
    """Fill the ``rows`` that ``marginalise`` takes, with the model's tangent at ``every`` + ``moved``."""
    linear, spans = matrix(packed, _LINEAR), matrix(packed, _SPANS)
    count, first_m = len(linear), (FIRST_SHIFT + every.size) // 2
    factors = np.empty((count + 1, len(spans)))
    for pair in range(len(spans)):
        i, j = first_m + int(spans[pair, 0]), first_m + int(spans[pair, 1])
        factors[count, pair] = (1 + every[i]) * (1 + every[j]) - moved[i] * moved[j]
        for n in range(count):
            slope = (linear[n, 0] == i) * (1 + every[j] + moved[j]) + (linear[n, 0] == j) * (
                1 + every[i] + moved[i]
            )
            factors[n, pair] = linear[n, 1] * slope
    data, plus = vector(packed, _DATA), vector(packed, _PLUS)
    for n in range(count + 1):
        offset = every[OFFSET] if n == count else linear[n, 1] * (linear[n, 0] == OFFSET)
        for point in range(data.size):
            rows[n, point] = offset * plus[point] - (n == count) * data[point]
        add_rows(factors[n], images, rows[n])
