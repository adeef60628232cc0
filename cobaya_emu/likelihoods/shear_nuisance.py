"""The options of the shear likelihood, and the nuisance parameters that they imply."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, StrictBool, ValidationError

from cobaya_emu.emulation.kernels import Array
from cobaya_emu.likelihoods.priors import Parameter, tex_name
from cobaya_emu.likelihoods.shear_limber import FIRST_SHIFT
from cobaya_emu.surveys.descriptions import Strict, explain, locate, name_of, unknown
from cobaya_emu.surveys.shear_schema import Shear
from cobaya_emu.surveys.tables import read_table

K_MAX = 30.0  # 1/Mpc
_GLOBAL = {
    "A_IA": Parameter(r"A_\mathrm{IA}", 0.5, 0.2, bounds=(-5.0, 5.0)),
    "eta_IA": Parameter(r"\eta_\mathrm{IA}", 0.0, 1.0),
    "A2_IA": Parameter(r"A_{2,\mathrm{IA}}", 0.0, 0.3),
    "eta2_IA": Parameter(r"\eta_{2,\mathrm{IA}}", 0.0, 1.0),
    "b_TA": Parameter(r"b_\mathrm{TA}", 0.0, 0.3),
    "offset": Parameter(r"\delta\xi_+", 0.0, 1e-7),
}
_PER_BIN = {"dz": r"\Delta z", "m": "m"}
_LINEAR_M = 0.03  # the widest prior under which (1 + m)² is taken as linear in m


def default_parameters(bins: int) -> dict[str, Parameter]:
    """The model's parameters in its order, without a label: only A_IA is free, and the others are 0."""
    return _GLOBAL | {
        f"{stem}{n + 1}": Parameter(f"{symbol}_{{{n + 1}}}", 0.0, 0.005)
        for stem, symbol in _PER_BIN.items()
        for n in range(bins)
    }


class ShearOptions(Strict):
    """See ``plugins/CosmicShear.yaml`` for what each one means."""

    dataset: Any
    packages_path: Any = None
    path: Any = None
    theta_min: Any = None
    theta_max: Any = None
    bin_average: StrictBool = True
    flat_sky: StrictBool = False
    k_max: Annotated[float, Field(ge=1, le=100)] = K_MAX
    priors: Mapping[str, Any] = Field(default_factory=dict)
    marginalise: StrictBool | tuple[Literal["m", "offset"], ...] = True
    linear_method: Literal["marginalise", "profile"] = "marginalise"
    correction: Literal["hartlap", "sellentin_heavens", "none"] = "hartlap"
    label: str | None = None

    @classmethod
    def parse(cls, options: Mapping[str, Any]) -> Self:
        """Checked options. One that is None takes its default."""
        try:
            return cls.model_validate(
                {
                    key: value
                    for key, value in options.items()
                    if value is not None or key not in cls.model_fields
                }
            )
        except ValidationError as error:
            raise ValueError(f"in the options of cosmic shear, {explain(error)}") from None


class ShearNuisance:
    """The nuisance parameters, from the description alone: no data file is read.

    ``model`` holds all of them in the model's order. Under a correlated prior, independent unit normals
    (dzu1 and so on) take the shifts' places, and the shifts themselves are derived. ``supplied`` names
    parameters that the sampler has a value for, whatever the options would do with them. ``tidal``
    says whether the alignments have TATT terms.
    """

    def __init__(self, options: ShearOptions, supplied: Collection[str] = ()) -> None:
        file = locate(options.dataset)
        self.description = Shear.read(file)
        self.label = re.sub(r"\W", "_", options.label or name_of(file), flags=re.ASCII)
        self._bins = range(1, self.description.bins + 1)
        self._plain = default_parameters(self.description.bins)
        self.correlated: Mapping[str, Any] | None = None
        self._apply(self.description.priors)
        self._apply(options.priors)

        tag = tex_name(self.label)
        self.model: dict[str, Parameter] = {}
        self.marginalised: dict[str, Parameter] = {}
        self.shifts: dict[str, str] = {}  # the derived ones, with their labels
        for stem, parameter in self._plain.items():
            if self.correlated and stem.startswith("dz"):
                self.shifts[f"{stem}_{self.label}"] = f"{{{parameter.label}}}^{{{tag}}}"
                stem, parameter = (
                    f"dzu{stem[2:]}",
                    Parameter(f"u_{{{stem[2:]}}}", 0.0, 0.5, normal=(0.0, 1.0)),
                )
            name = f"{stem}_{self.label}"
            self.model[name] = replace(parameter, label=f"{{{parameter.label}}}^{{{tag}}}")
            if name not in supplied and _is_marginalised(stem, parameter, options.marginalise):
                self.marginalised[name] = self.model[name]
        self.parameters = {
            name: parameter
            for name, parameter in self.model.items()
            if name in supplied or not (parameter.fixed or name in self.marginalised)
        }
        self.tidal = any(
            name in self.parameters or self.model[name].start != 0
            for name in (f"A2_IA_{self.label}", f"b_TA_{self.label}")
        )
        self.derived = {
            f"chi2_data_{self.label}": rf"\chi^2_{{\mathrm{{data}},{tag}}}",
            f"chi2_prior_{self.label}": rf"\chi^2_{{\mathrm{{prior}},{tag}}}",
            f"logdet_{self.label}": rf"\ln\det_{{{tag}}}",
            **self.shifts,
        }
        for name in self.shifts.keys() & set(supplied):
            raise _one_of_correlated(name)

    def _apply(self, priors: Mapping[str, Any]) -> None:
        """Take over ``priors``: first those for all bins, then those for one."""
        for key in sorted(priors, key=lambda key: key.removesuffix(f"_{self.label}") not in _PER_BIN):
            stem, prior = key.removesuffix(f"_{self.label}"), priors[key]
            if stem == "dz":
                self.correlated = prior if isinstance(prior, Mapping) and "covariance" in prior else None
                if self.correlated:
                    continue
            if stem in _PER_BIN:
                each = prior if isinstance(prior, list | tuple) else [prior] * len(self._bins)
                if len(each) != len(self._bins):
                    raise ValueError(
                        f"priors lists {len(each)} for {key}, not one for each of {len(self._bins)} bins"
                    )
                given = {f"{stem}{n}": one for n, one in zip(self._bins, each, strict=True)}
            elif stem not in self._plain:
                raise unknown("parameter in priors:", key, [*_PER_BIN, *self._plain])
            elif self.correlated and stem.startswith("dz"):
                raise _one_of_correlated(key)
            else:
                given = {stem: prior}
            self._plain |= {name: self._plain[name].with_prior(name, one) for name, one in given.items()}

    def affine_map(self, folder: Path) -> Array:
        """The model's parameters are the last row of this plus ``parameters`` @ the others.

        Marginalised ones are at their prior mean. ``folder`` holds any files that a correlated prior names.
        """
        rows = np.zeros((len(self.parameters) + 1, len(self.model)))
        for column, (name, parameter) in enumerate(self.model.items()):
            if name in self.parameters:
                rows[list(self.parameters).index(name), column] = 1
            else:
                rows[-1, column] = parameter.normal[0] if parameter.normal else parameter.start
        if self.correlated:
            mean, factor = _gaussian(self.correlated, folder, len(self._bins))
            shifts = rows[:, FIRST_SHIFT : FIRST_SHIFT + len(self._bins)]
            shifts[:] = shifts @ factor.T
            shifts[-1] += mean
        return rows


def _is_marginalised(stem: str, parameter: Parameter, chosen: bool | tuple[str, ...]) -> bool:
    kind = stem.rstrip("0123456789")
    if isinstance(chosen, bool):
        widest = {"offset": np.inf, "m": _LINEAR_M}.get(kind, 0.0)
        return chosen and parameter.normal is not None and parameter.normal[1] <= widest
    if kind in chosen and parameter.bounds:
        raise ValueError(
            f"{stem} can be marginalised only under a Gaussian prior, not {parameter.describe()}"
        )
    return kind in chosen and not parameter.fixed


def _one_of_correlated(name: str) -> ValueError:
    return ValueError(
        f"{name} cannot be set alone, since the shifts have a correlated prior. "
        "Replace that for all bins, as in `priors: {dz: 0}`"
    )


def _gaussian(prior: Mapping[str, Any], folder: Path, bins: int) -> tuple[Array, Array]:
    """The mean and Cholesky factor of a prior whose ``mean`` and ``covariance`` are numbers or files."""
    for key in prior.keys() - {"mean", "covariance"}:
        raise unknown("key in the prior of dz:", key, ("mean", "covariance"))
    given = prior.get("mean", [0.0] * bins), prior["covariance"]
    tables = [read_table(folder / each).values if isinstance(each, str) else each for each in given]
    try:
        mean, covariance = (np.asarray_chkfinite(table, float) for table in tables)
        covariance = covariance.reshape(bins, bins)
        if np.abs(covariance - covariance.T).max() > 1e-3 * covariance.max():
            raise ValueError("it is not symmetric")
        return mean.reshape(bins), np.linalg.cholesky(covariance)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"the prior of dz, {dict(prior)}, needs a mean of {bins} values and a positive definite "
            f"{bins} × {bins} covariance: {error}"
        ) from None
