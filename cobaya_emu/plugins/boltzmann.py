"""Sharing a run with camb or classy: finding that code, and reading its cosmology."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from cobaya.model import Model

from cobaya_emu.cosmology import class_settings, linear
from cobaya_emu.cosmology.parameters import NATIVE, SPELLINGS
from cobaya_emu.plugins.derived import Need
from cobaya_emu.plugins.inputs import (
    ANGLES,
    NAMES,
    REIONISATION,
    CosmologyInputs,
    constants,
    option_names,
    quantity,
    stored_columns,
)


@dataclass(frozen=True)
class _Dialect:
    """What the settings of one Boltzmann code mean to the emulators."""

    parameters: Collection[str]  # those that ``Cosmology`` takes
    defaults: Mapping[str, float]  # where ``Cosmology`` has none
    neutral: Mapping[str, tuple[Any, ...]]  # settings that the emulators assume to have one of these values
    harmless: str  # a pattern for those that leave the late linear matter spectrum alone
    feedback: Collection[str]  # harmless too, but the user expects them to act on the nonlinear spectrum


_CAMB = _Dialect(
    parameters=NATIVE,
    defaults={"ombh2": 0.022, "omch2": 0.12, "ns": 0.96, "As": 2e-9},
    neutral={
        **dict.fromkeys(("nrun", "nrunrun", "meffsterile"), (0,)),
        **dict.fromkeys(("YHe", "omnuh2_active"), (None,)),
        "TCMB": (2.7255,),
        "cs2": (1,),
        "pivot_scalar": (0.05,),
        "standard_neutrino_neff": (3.044,),
        "neutrino_hierarchy": ("degenerate", 3),
        "dark_energy_model": ("ppf", "fluid", "DarkEnergyPPF", "DarkEnergyFluid"),
        "initial_power_model": ("InitialPowerLaw",),
    },
    harmless=(
        r"r|At|nt|ntrun|pivot_tensor|parameterization|Alens|deltazrei|max_zrei|reion.*|Reion\..*|theta_H0_range"
        r"|bbn_predictor|recombination_model|recfast_approx_model|halofit_version|non_?linear.*|NonLinear.*"
        r"|HMCode_wiggle_max_fnu|.*Boost|Accura.*|Transfer\..*|SourceTerms\..*|Want.*|Do(Lensing|LateRadTruncation)"
        r"|[lk]max|(min|max)_(l|eta_k).*|lens_.*|k_eta_fac|k_per_logint|redshifts|accurate_massive_neutrino.*"
        r"|MassiveNuMethod|use_cl_spline_template|silent|verbose"
    ),
    feedback=("HMCode_A_baryon", "HMCode_eta_baryon", "HMCode_logT_AGN"),
)
_CLASS = _Dialect(
    parameters=(*(name for name in SPELLINGS if name not in (*NATIVE, "logA")), "H0", "sigma8"),
    # CLASS keeps the fractional densities of its default model when h changes.
    defaults={
        **{"h": 0.6781, "Omega_b": 0.0223828 / 0.6781**2, "Omega_cdm": 0.1201075 / 0.6781**2},
        **{"n_s": 0.9660499, "A_s": 2.100549e-9},
    },
    neutral=class_settings.NEUTRAL,
    harmless=class_settings.HARMLESS,
    feedback=("feedback_model", "feedback model", "eta_0", "c_min", "log10T_heat_hmcode"),
)


class BoltzmannCode:
    """The camb or classy ``theory`` of ``model``."""

    def __init__(self, theory: Any, model: Model, is_class: bool) -> None:
        self.theory, self.name, self.is_class, self._model = theory, theory.get_name(), is_class, model
        self._dialect = _CLASS if is_class else _CAMB

    @classmethod
    def find(cls, model: Model) -> "BoltzmannCode | None":
        """The Boltzmann code of ``model``, if it has one."""
        for theory in model.theory.values():
            ancestors = {ancestor.__name__ for ancestor in type(theory).__mro__}
            if ancestors & {"CAMB", "classy"}:
                return cls(theory, model, "classy" in ancestors)
            if "BoltzmannBase" in ancestors:
                raise ValueError(f"the emulator can share a run with camb or classy, but not with {theory}")
        return None

    def _inputs(self) -> dict[str, str]:
        """The code's inputs, with any that another theory computes for it: Cobaya's name, and its own."""
        names = self.theory.get_attr_list_with_helpers("input_params")
        names += option_names(self.theory, "requires") + option_names(self.theory, "_transfer_requires")
        return {name: self.theory.translate_param(name) for name in names}

    def _settings(self) -> tuple[dict[str, str], dict[str, Any]]:
        """The inputs that vary, as in ``_inputs``, and the fixed settings under the code's own names."""
        inputs, values = self._inputs(), constants(self._model)
        fixed = {own: values[name] for name, own in inputs.items() if name in values}
        for store in ("extra_args", "initial_power_args", "nonlin_args"):
            fixed |= getattr(self.theory, store, {})
        return {name: own for name, own in inputs.items() if name not in values}, fixed

    def uses(self, name: str) -> bool:
        """Whether the code's setting ``name`` varies, or is fixed at anything but zero."""
        varied, fixed = self._settings()
        return name in varied.values() or bool(fixed.get(name))

    def _solved(self) -> list[str]:
        """Parameters of ours that the code solves for."""
        names = {*self._inputs().values(), *self.theory.extra_args}
        return ["H0"] * (not names.isdisjoint(ANGLES)) + ["A_s"] * ("S8" in names)

    def requirements(self) -> list[str]:
        """The parameters that fix the cosmology.

        They are read through the provider. Claiming them would take them away from classy, which would
        then use its defaults without a word.
        """
        shared = [name for name, own in self._inputs().items() if own in self._dialect.parameters]
        return shared + self._solved()

    def spectral_index(self, provider: Any) -> float:
        """ns at the ``provider``'s current point."""
        (varied, fixed), wanted = self._settings(), "n_s" if self.is_class else "ns"
        current = {own: provider.get_param(name) for name, own in varied.items() if own == wanted}
        return float({**self._dialect.defaults, **fixed, **current}[wanted])

    def check_routing(self, ignored: Collection[str]) -> None:
        """Raise a ``ValueError`` if a cosmological parameter went only to another component."""
        varied, fixed = self._settings()
        arrived = {quantity(own) for own in (*varied.values(), *fixed, *self._solved()) if own in NAMES}
        exempt = {*stored_columns(self._model), *ignored}
        for name in self._model.input_params:
            if name in NAMES and quantity(name) not in arrived and name not in exempt:
                raise ValueError(
                    f"{name} does not reach {self.name}, which would use its default instead. Use "
                    f"{self.name}'s own name for it, or list it in {self.name}'s input_params"
                )

    def cosmology_inputs(
        self, need: Need, weights: linear.LinearModel | None, ignored: Collection[str], nonlinear: bool
    ) -> CosmologyInputs:
        """The code's cosmology as ours, or a ``ValueError`` if the emulators cannot follow it.

        ``nonlinear`` says that the emulator makes the run's nonlinear spectrum.
        """
        dialect, (varied, fixed) = self._dialect, self._settings()
        known = (*dialect.parameters, *ANGLES, *REIONISATION, "S8", *ignored)
        for name in (*varied.values(), *fixed):
            if name in dialect.feedback:
                if nonlinear and name not in ignored:
                    raise ValueError(
                        f"{self.name}'s {name} does not act on the emulator's nonlinear spectrum. Use the "
                        f"emulator's `baryons` option, or list {name} in its `ignore_boltzmann`"
                    )
            elif not (name in known or re.fullmatch(dialect.harmless, name) or self._is_neutral(name, fixed)):
                setting = f"{name} = {fixed[name]}" if name in fixed else name
                raise ValueError(
                    f"the emulator cannot follow {self.name}'s {setting}. For galaxy clustering use "
                    f"`exact: true`, which leaves all spectra to {self.name}. If {name} does not affect "
                    "the linear matter spectrum, list it in `ignore_boltzmann`"
                )
        varied = {name: own for name, own in varied.items() if own in dialect.parameters}
        varied |= {name: name for name in self._solved()}
        fixed = {
            name: value for name, value in fixed.items() if name in dialect.parameters and value is not None
        }
        given = {quantity(name) for name in (*varied.values(), *fixed)}
        fixed |= {name: value for name, value in dialect.defaults.items() if quantity(name) not in given}
        return CosmologyInputs(varied, fixed, need, weights, class_defaults=self.is_class)

    def _is_neutral(self, name: str, fixed: Mapping[str, Any]) -> bool:
        return name in fixed and name in self._dialect.neutral and fixed[name] in self._dialect.neutral[name]
