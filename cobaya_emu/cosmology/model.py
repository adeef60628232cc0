"""``Cosmology``: one set of parameters, or a batch of them."""

from math import nan
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from cobaya_emu.cosmology import background as bg
from cobaya_emu.cosmology import linear
from cobaya_emu.cosmology.parameters import DEFAULTS, NATIVE, translate
from cobaya_emu.emulation.domain import HUGE, Domain, OutOfRange, checked
from cobaya_emu.emulation.kernels import Array

MAX_BATCH = 10_000_000
_DERIVED = (0.0,) * (len(bg.COLUMNS) - len(NATIVE))
_PHYSICAL = {
    "ombh2": (1e-4, 1.0),
    "omch2": (0.0, 10.0),
    "H0": (10.0, 1000.0),
    "mnu": (0.0, 100.0),
    "num_massive_neutrinos": (0, 3),
    "nnu": (0.1, 20.0),
    "w": (-10.0, 10.0),
    "wa": (-20.0, 20.0),
    "omk": (-0.1, 0.1),
    "w + wa": (-30.0, 0.0),
    "Omega_de": (0.0, 2.0),
}
_BACKGROUND = Domain("the background", _PHYSICAL, bg.COLUMNS)
_WITH_AS = Domain("a cosmology", {"ns": (-HUGE, HUGE), "As": (1e-15, 1e-5), **_PHYSICAL}, bg.COLUMNS)
_WITH_SIGMA8 = Domain("a cosmology", {"ns": (-HUGE, HUGE), "sigma8": (1e-3, 50), **_PHYSICAL}, bg.COLUMNS)


def _column(index: int, doc: str) -> Any:
    return property(lambda self: self.shaped(self.rows[:, index].copy()), doc=doc)


class Cosmology:
    """A w0waCDM cosmology with curvature and massive neutrinos. It does not change once made.

    Parameters have CAMB's names and meanings, and CLASS's names work too. Give ``As`` or ``sigma8``,
    never both. The defaults are mnu = 0.06 eV in one species, nnu = 3.044, w = −1 and wa = omk = 0.
    Parameters given as one-dimensional arrays make a batch, and results gain a leading axis.
    ``weights`` replaces the shipped linear emulator by a retrained one.

    Only what is asked for limits the parameters: distances and growth do not need the linear
    emulator's domain. ``rows`` holds the parameters as [cosmology, ``background.COLUMNS``].
    """

    __slots__ = ("_linear", "_summary", "_weights", "batched", "rows")

    def __init__(
        self, *, weights: str | PathLike[str] | linear.LinearModel | None = None, **params: ArrayLike
    ) -> None:
        try:
            values, domain = _ordered(**params)
        except TypeError:
            values, domain = _ordered(**_required(translate(params)))
        self._fill(values, domain)
        if weights is not None and not isinstance(weights, linear.LinearModel):
            weights = linear.load_model(weights)
        self._weights = weights

    @classmethod
    def background(cls, *, omegam: float | None = None, **params: ArrayLike) -> Self:
        """A cosmology for distances and growth alone, such as a survey's fiducial one.

        It needs only ``omegam`` or ``omch2``. H0 defaults to 67.6 and ``ombh2`` to 0.022; at a given
        ``omegam`` they matter only through radiation.
        """
        given = translate({name: value for name, value in params.items() if not name.startswith("O")})
        defaults = {name: value for name, value in (("H0", 67.6), ("ombh2", 0.022)) if name not in given}
        if "Omega_b" in params:
            del defaults["ombh2"]
        native = translate({**defaults, **params, **({} if omegam is None else {"Omega_m": omegam})})
        self = cls.__new__(cls)
        self._fill(_ordered(**_required({**native, "ns": nan, "As": nan, "sigma8": None}))[0], _BACKGROUND)
        self._weights = None
        return self

    def _fill(self, values: tuple[Any, ...], domain: Domain) -> None:
        try:
            self.rows, self.batched = np.array((values + _DERIVED,), float), False
        except ValueError:
            self.rows, self.batched = _batch(values), True
        if not bg.complete(self.rows):
            species = self.rows[:, bg.SPECIES]
            wrong = (species % 1 != 0) | ((species == 0) & (self.rows[:, bg.MNU] != 0))
            owner = "whole numbers of massive species"
            raise OutOfRange("num_massive_neutrinos", species[wrong][0], 1, 3, owner)
        domain.check(self.rows)
        self._linear: linear.LinearModel | None = None
        self._summary: Array | None = None

    def __repr__(self) -> str:
        given = [(name, self.shaped(self.rows[:, i])) for i, name in enumerate(NATIVE)]
        return f"Cosmology({', '.join(f'{name}={v}' for name, v in given if not np.isnan(v).all())})"

    def __getitem__(self, index: Any) -> Self:
        """Part of a batch, or for an integer one of its cosmologies."""
        part = object.__new__(type(self))
        rows = self.rows[index]
        part.rows, part.batched = np.array(rows, ndmin=2), rows.ndim == 2
        part._weights, part._linear, part._summary = self._weights, self._linear, None
        return part

    def shaped(self, results: Array) -> Any:
        """``results`` [cosmology, …], without its leading axis unless this is a batch."""
        return results if self.batched else results[0]

    @property
    def linear_model(self) -> linear.LinearModel:
        """The linear emulator, once this cosmology is found to be inside its domain."""
        if self._linear is None:
            model = self._weights or linear.shipped_model()
            model.check(self.rows)
            self._linear = model
        return self._linear

    ombh2 = _column(bg.OMBH2, "The physical density of baryons.")
    omch2 = _column(bg.OMCH2, "The physical density of cold dark matter, without neutrinos.")
    omnuh2 = _column(bg.OMNUH2, "The physical density of massive neutrinos.")
    H0 = _column(bg.H0, "The Hubble constant in km/s/Mpc.")
    ns = _column(bg.NS, "The spectral index.")
    mnu = _column(bg.MNU, "The sum of neutrino masses in eV.")
    num_massive_neutrinos = _column(bg.SPECIES, "How many species share that mass equally.")
    nnu = _column(bg.NNU, "Neff, massive species included.")
    w = _column(bg.W, "Dark energy's equation of state today.")
    wa = _column(bg.WA, "Its slope, in w(a) = w + wa (1 − a).")
    omk = _column(bg.OMK, "The curvature density today.")
    omegam = _column(bg.OMEGAM, "The matter density today, massive neutrinos included.")

    @property
    def h(self) -> Any:
        """H0 over 100 km/s/Mpc."""
        return self.H0 / 100

    def pending_summary(self) -> Array:
        """An array [cosmology, ``linear.SUMMARY``] that the calling kernel must fill; it is then kept."""
        self._summary = np.empty((len(self.rows), len(linear.SUMMARY)))
        return self._summary

    @property
    def summary(self) -> Array:
        """The values that ``linear.SUMMARY`` names, as [cosmology, quantity]."""
        if self._summary is None:
            self._summary = linear.summaries(self.rows, self.linear_model.packed)
        return self._summary

    def _summarised(self, name: str) -> Any:
        if name in NATIVE and not np.isnan(given := self.rows[:, NATIVE.index(name)]).any():
            return self.shaped(given.copy())
        return self.shaped(self.summary[:, linear.SUMMARY.index(name)].copy())

    @property
    def As(self) -> Any:
        """The amplitude of curvature perturbations at k = 0.05/Mpc."""
        return self._summarised("As")

    @property
    def sigma8(self) -> Any:
        """σ8 of total matter today, as in CAMB."""
        return self._summarised("sigma8")

    @property
    def S8(self) -> Any:
        """σ8 √(Ωm/0.3)."""
        return self.sigma8 * np.sqrt(self.omegam / 0.3)

    @property
    def rdrag(self) -> Any:
        """The sound horizon at the drag epoch in Mpc."""
        return self._summarised("rdrag")

    def _at(self, quantity: int, z: ArrayLike) -> Any:
        table = bg.tabulate(self.rows, checked("z", z, 0, bg.Z_MAX, "the background"))
        return self.shaped(table[quantity].reshape(len(self.rows), *np.shape(z)))

    def hubble(self, z: ArrayLike) -> Any:
        """H(z) in km/s/Mpc, shaped like z."""
        return self._at(bg.HUBBLE, z)

    def comoving_distance(self, z: ArrayLike) -> Any:
        """The radial comoving distance χ(z) in Mpc."""
        return self._at(bg.RADIAL, z)

    def transverse_distance(self, z: ArrayLike) -> Any:
        """The comoving angular diameter distance D_M(z) in Mpc."""
        return self._at(bg.TRANSVERSE, z)

    def angular_diameter_distance(self, z: ArrayLike) -> Any:
        """D_A(z) = D_M/(1 + z) in Mpc."""
        return self.transverse_distance(z) / np.add(z, 1)

    def growth_factor(self, z: ArrayLike) -> Any:
        """D(z)/D(0) on large scales, where neutrinos cluster like cold matter."""
        return self._at(bg.GROWTH, z) / self._at(bg.GROWTH, np.zeros(np.shape(z)))

    def growth_rate(self, z: ArrayLike) -> Any:
        """f = dln D/dln a, COMET's large-scale rate."""
        return self._at(bg.RATE, z)


def _ordered(
    *,
    ombh2: Any,
    omch2: Any,
    H0: Any,
    ns: Any,
    As: Any = None,
    sigma8: Any = None,
    mnu: Any = DEFAULTS["mnu"],
    num_massive_neutrinos: Any = DEFAULTS["num_massive_neutrinos"],
    nnu: Any = DEFAULTS["nnu"],
    w: Any = DEFAULTS["w"],
    wa: Any = DEFAULTS["wa"],
    omk: Any = DEFAULTS["omk"],
) -> tuple[tuple[Any, ...], Domain]:
    """The values in the order of ``NATIVE``, with NaN for the amplitude not given, and their domain."""
    if (As is None) == (sigma8 is None):
        raise ValueError("give the amplitude as either As or sigma8, never both")
    As, sigma8, domain = (As, nan, _WITH_AS) if sigma8 is None else (nan, sigma8, _WITH_SIGMA8)
    return (ombh2, omch2, H0, ns, As, sigma8, mnu, num_massive_neutrinos, nnu, w, wa, omk), domain


def _required(native: dict[str, Any]) -> dict[str, Any]:
    missing = [name for name in ("ombh2", "omch2", "H0", "ns") if name not in native]
    if missing:
        raise ValueError(f"a cosmology needs {', '.join(missing)}")
    return native


def _batch(values: tuple[Any, ...]) -> Array:
    arrays = {name: np.asarray(value, float) for name, value in zip(NATIVE, values, strict=True)}
    shapes = {name: array.shape for name, array in arrays.items() if array.ndim}
    lengths = {shape[0] for shape in shapes.values()}
    if len(lengths - {1}) > 1 or any(len(shape) > 1 for shape in shapes.values()):
        raise ValueError(
            f"a batch needs one-dimensional parameters of one length, but their shapes are {shapes}"
        )
    if max(lengths) > MAX_BATCH:
        raise ValueError(f"a batch holds at most {MAX_BATCH:,} cosmologies, not {max(lengths):,}")
    rows = np.zeros((max(lengths - {1}, default=1), len(bg.COLUMNS)))
    for column, array in enumerate(arrays.values()):
        rows[:, column] = array
    return rows
