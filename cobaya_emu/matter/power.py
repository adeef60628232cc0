"""Linear and nonlinear matter power: the library's interface."""

from collections.abc import Mapping
from functools import cache, cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cobaya_emu.cosmology import background as bg
from cobaya_emu.cosmology import grid, linear, mapping
from cobaya_emu.cosmology.model import Cosmology
from cobaya_emu.cosmology.variance import R_RANGE
from cobaya_emu.emulation.domain import Domain, OutOfRange, checked
from cobaya_emu.emulation.kernels import Array
from cobaya_emu.emulation.weights import Weights, shipped
from cobaya_emu.matter import cosmicemu, features, spectra

SOURCES = ("boost", "cosmicemu")
MAX_VALUES = 1_000_000_000  # in one result
_ROUNDING = 2e-7  # lets in a sum or a converted amplitude that was meant to lie on an edge
_NO_BARYONS = np.zeros(1)


class BaryonParameter(NamedTuple):
    """A parameter of a baryon model."""

    default: float
    low: float
    high: float
    latex: str


class Continuation(NamedTuple):
    """The k in 1/Mpc and the z at which the simulations end. HMcode-2020's shape continues them."""

    k: float
    z: float


BARYON_MODELS: dict[str | None, tuple[int, dict[str, BaryonParameter]]] = {
    None: (spectra.NO_BARYONS, {}),
    "amod": (spectra.AMOD, {"A_mod": BaryonParameter(1.0, 0.0, 2.0, r"A_\mathrm{mod}")}),
    "hmcode": (spectra.FEEDBACK, {"logT_AGN": BaryonParameter(7.8, 7.1, 8.5, r"\log_{10}T_\mathrm{AGN}")}),
}


@cache
def named_weights(source: str) -> Weights:
    """The weights of one of ``SOURCES``."""
    if source == "cosmicemu":
        return cosmicemu.published_weights(named_weights("boost"))
    return Weights.load(shipped("boost.npz"), "boost")


class MatterPower:
    """The matter power spectrum in Mpc³, at k in 1/Mpc.

    ``source`` is "boost", "cosmicemu" (the published Mira-Titan IV emulator, which needs pyccl's files),
    or the path of trained weights. ``baryons`` is None, "amod" or "hmcode".

    Results are [z, k], with z and k in any order. A number in place of a list drops that axis, and a batch
    of cosmologies adds a leading one. ``species`` is "total", or "cb" for cold matter and baryons, as in
    CAMB's ``delta_nonu``. The one exception is the nonlinear "cb" of "cosmicemu", which is as published,
    (ω_cb/ω_m)² times that. "nonu" is CAMB's convention for every source.
    """

    k_range = linear.K_RANGE

    def __init__(self, source: str | PathLike[str] | Weights = "boost", baryons: str | None = None) -> None:
        if baryons not in BARYON_MODELS:
            raise ValueError(
                f"unknown baryon model {baryons!r}; known: {', '.join(map(repr, BARYON_MODELS))}"
            )
        self.source, self.baryons = source, baryons
        self._baryon_code, self.baryon_parameters = BARYON_MODELS[baryons]
        self._owner = "the Mira-Titan emulator" if source in SOURCES else "the trained matter emulator"
        if source != "boost":  # a source that cannot be read fails now; the shipped one loads when needed
            self.weights  # noqa: B018
            try:
                self._packed  # noqa: B018
            except (KeyError, TypeError, ValueError) as error:
                raise ValueError(f"{source} cannot be read as matter weights: {error!r}") from error

    @cached_property
    def weights(self) -> Weights:
        """The nonlinear emulator's weights."""
        if isinstance(self.source, Weights):
            return self.source
        if self.source in SOURCES:
            return named_weights(str(self.source))
        if not Path(self.source).exists():
            raise FileNotFoundError(
                f"source {str(self.source)!r} is neither {' nor '.join(SOURCES)} nor a file"
            )
        return Weights.load(self.source, "boost", "spectrum")

    @cached_property
    def domain(self) -> Domain:
        """The ``ranges`` of the nonlinear spectrum, over ``background.COLUMNS``, always with sigma8."""
        ranges = dict(self.weights.domain)
        if self._baryon_code == spectra.FEEDBACK:
            for name, (low, high) in self.weights.settings["feedback_domain"].items():
                own_low, own_high = ranges.get(name, (low, high))
                ranges[name] = max(low, own_low), min(high, own_high)
        return Domain(self._owner, ranges, bg.COLUMNS)

    @cached_property
    def z_range(self) -> tuple[float, float]:
        """The redshifts of the nonlinear spectrum, continuation included."""
        return float(self.weights.arrays["z"][0]), mapping.Z_MAX

    @property
    def continuation(self) -> Continuation:
        """Where the simulations end."""
        return Continuation(*self.weights.settings["continued_past"])

    @cached_property
    def _packed(self) -> tuple[Domain, Array]:
        """The domain without σ8, which may be known only inside the kernel, and the kernel's model."""
        ranges = {
            name: (low - _ROUNDING * abs(low), high + _ROUNDING * abs(high))
            for name, (low, high) in self.domain.ranges.items()
        }
        model = spectra.pack_model(self.weights, self._baryon_code, ranges.pop("sigma8"))
        return Domain(self._owner, ranges, bg.COLUMNS), model

    def packed_for(self, cosmo: Cosmology) -> Array:
        """The model that ``spectra.log_nonlinear`` takes, once ``cosmo`` is found inside the domain.

        That kernel checks σ8: if it returns anything but 0, raise ``outside`` of that.
        """
        domain, model = self._packed
        domain.check(cosmo.rows)
        return model

    def outside(self, sigma8: float) -> OutOfRange:
        """The error for a σ8 that ``spectra.log_nonlinear`` refused."""
        return OutOfRange("sigma8", sigma8, *self.domain.ranges["sigma8"], self._owner)

    def baryon_values(self, params: Mapping[str, Any]) -> Array:
        """The checked value, or batch of values, of the baryon model's one parameter; 0 without a model."""
        for name in params:
            if name not in self.baryon_parameters:
                takes = ", ".join(self.baryon_parameters) or "none"
                raise ValueError(f"baryons={self.baryons!r} has no parameter {name!r}; it takes {takes}")
        for name, (default, low, high, _) in self.baryon_parameters.items():
            return checked(name, params.get(name, default), low, high, f"the {self.baryons} baryon model")
        return _NO_BARYONS

    def linear(self, cosmo: Cosmology, z: ArrayLike, k: ArrayLike, species: str = "total") -> Array:
        """The linear spectrum. Only the linear emulator's domain limits it, and with curvature a lowest k."""
        rows, weights = cosmo.rows, cosmo.linear_model.packed
        z, k = _axes(rows, z, 0.0, k, "the linear spectrum")
        shape = _shape(len(rows), cosmo.batched, z, k)
        return spectra.linear_spectra(rows, weights, _is_cb(species), z.ravel(), k.ravel()).reshape(shape)

    def nonlinear(
        self, cosmo: Cosmology, z: ArrayLike, k: ArrayLike, species: str = "total", **baryon_parameters: Any
    ) -> Array:
        """The nonlinear spectrum. A baryon parameter given as a list makes a batch."""
        model, rows, baryon = self.packed_for(cosmo), cosmo.rows, self.baryon_values(baryon_parameters)
        z, k = _axes(rows, z, self.z_range[0], k, "the nonlinear spectrum")
        count, batched = len(rows), cosmo.batched
        if baryon_parameters and any(map(np.ndim, baryon_parameters.values())):
            count, batched = np.broadcast_shapes((count,), baryon.shape)[0], True
        shape, weights = _shape(count, batched, z, k), cosmo.linear_model.packed
        out = np.empty((count, z.size, k.size))
        if sigma8 := spectra.nonlinear_spectra(
            rows, weights, model, _is_cb(species), baryon, z.ravel(), k.ravel(), out
        ):
            raise self.outside(sigma8)
        if species == "cb" and self.weights.settings.get("weighted_cb"):
            out *= (1 - rows[:, bg.OMNUH2] / rows[:, bg.OMMH2])[:, None, None] ** 2
        return out.reshape(shape)

    def sigma(self, cosmo: Cosmology, z: ArrayLike, R: ArrayLike, species: str = "total") -> Array:
        """The rms of the linear density in spheres of radius R in Mpc, as [z, R]."""
        redshifts, radii = (
            checked("z", z, 0, mapping.Z_MAX, "σ(R)"),
            checked("R", R, *R_RANGE, "σ(R), in Mpc"),
        )
        shape = _shape(len(cosmo.rows), cosmo.batched, np.asarray(z), np.asarray(R))
        weights = cosmo.linear_model.packed
        return spectra.sigmas(cosmo.rows, weights, _is_cb(species), redshifts, radii).reshape(shape)

    def error(self, cosmo: Cosmology, z: ArrayLike, k: ArrayLike) -> Array:
        """The relative error to expect of the nonlinear spectrum without baryons, as one standard deviation.

        It is the scatter of left-out simulations, their own noise included, plus an allowance where the
        spectrum is continued. It grows towards the design's edges, as that of a regression does.
        """
        if self.weights.kind != "boost":
            raise ValueError("only an emulator of the boost estimates its error")
        shape = self.nonlinear(cosmo, z, k).shape
        epochs, table, design = (self.weights.arrays[name] for name in ("z", "error", "design"))
        inputs = features.tabulate(cosmo.rows, cosmo.linear_model.packed, epochs[:1])[:, 0]
        inputs = inputs[:, features.indices(self.weights.settings["inputs"]["boost"])]
        centre = design.mean(axis=0)
        leverage = (((inputs - centre) @ np.linalg.pinv(design - centre)) ** 2).sum(axis=1)
        scale = np.sqrt((1 + leverage) / (1 + centre.size / len(design)))
        in_time = np.array([np.interp(np.ravel(z), epochs, column) for column in table.T]).T
        ln_x = np.log(np.outer(np.ravel(cosmo.rdrag) / grid.RDRAG, np.asarray(k, float)))
        errors = np.array([[np.interp(x, grid.LN_X, row) for row in in_time] for x in ln_x])
        return (scale[:, None, None] * errors).reshape(shape)


def _axes(rows: Array, z: ArrayLike, z_min: float, k: ArrayLike, owner: str) -> tuple[Array, Array]:
    """``z`` and ``k`` as arrays, once they are found within range for every cosmology."""
    z, k = np.array(z, float), np.array(k, float)
    bad_z, bad_k, lowest = spectra.first_outside(rows, z.ravel(), z_min, k.ravel())
    if bad_z >= 0:
        raise OutOfRange("z", z.flat[bad_z], z_min, mapping.Z_MAX, owner)
    if bad_k >= 0:
        if lowest > linear.K_RANGE[0]:
            owner += " with this omk"
        raise OutOfRange("k", k.flat[bad_k], lowest, linear.K_RANGE[1], owner)
    return z, k


def _is_cb(species: str) -> bool:
    if species not in ("total", "cb", "nonu"):
        raise ValueError(f'species must be "total", "cb" or "nonu", not {species!r}')
    return species != "total"


def _shape(count: int, batched: bool, z: Array, other: Array) -> tuple[int, ...]:
    if count * z.size * other.size > MAX_VALUES:
        raise ValueError(f"a result holds at most {MAX_VALUES:,} values, not {count * z.size * other.size:,}")
    return (count,) * batched + z.shape + other.shape
