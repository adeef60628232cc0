"""``cobaya_emu.CosmicShear``."""

from collections.abc import Mapping, Set
from functools import lru_cache, partial
from typing import Any

import numpy as np

from cobaya_emu.emulation.kernels import Array
from cobaya_emu.likelihoods.base import Fit
from cobaya_emu.likelihoods.shear import SKIES_KEPT, ShearLikelihood
from cobaya_emu.likelihoods.shear_limber import NOT_NEEDED, Sky, Theory
from cobaya_emu.likelihoods.shear_nuisance import ShearNuisance, ShearOptions
from cobaya_emu.plugins.emulator import Emulator
from cobaya_emu.plugins.inputs import calling_model
from cobaya_emu.plugins.likelihood import DataLikelihoodPlugin

_MATTER = ("delta_tot", "delta_tot")


class CosmicShear(DataLikelihoodPlugin):
    """Tomographic cosmic shear: xi+ and xi- by the Limber integral, averaged over angular bins.

    It has NLA or TATT intrinsic alignments, redshift shifts, multiplicative bias and an additive term, and
    runs on any theory that gives the nonlinear matter spectrum and distances.
    """

    file_base_name = "CosmicShear"
    _dataset_kind = "shear"
    core: ShearLikelihood
    _option_names = tuple(ShearOptions.model_fields)

    @staticmethod
    def _describe(options: Mapping[str, Any]) -> ShearNuisance:
        return ShearNuisance(ShearOptions.parse(options))

    def _settable(self) -> list[str]:
        return [*self._nuisance.model, *self._nuisance.shifts]

    def _build(self) -> ShearLikelihood:
        return ShearLikelihood(supplied=self.input_params, **self._options)

    def get_requirements(self) -> dict[str, Any]:
        # Cobaya also asks before the parameters are assigned, only to learn which of them are needed.
        if not hasattr(self, "core"):
            return {}
        z, k = self.core.limber.z, self.core.limber.k
        nonlinear = [True, False] if self.core.nuisance.tidal else [True]
        products = {
            "Pk_interpolator": {"z": z, "k_max": k[-1], "nonlinear": nonlinear, "vars_pairs": [_MATTER]},
            "comoving_radial_distance": {"z": z},
            "angular_diameter_distance": {"z": z},
        }
        self._direct = _only_ours(products.keys())
        return {"matter_power": None} if self._direct else {"H0": None, "omegam": None, **products}

    def initialize_with_provider(self, provider: Any) -> None:
        super().initialize_with_provider(provider)
        # A theory keeps one spectrum object per cosmology, so a step in nuisance parameters finds it here.
        self._recent_sky = lru_cache(SKIES_KEPT)(self._direct_sky if self._direct else self._standard_sky)
        self._matter_power = provider.get_matter_power if self._direct else None

    def _sky(self) -> Sky:
        if self._matter_power:
            return self._recent_sky(self._matter_power())
        provider, limber = self.provider, self.core.limber
        spectrum = partial(provider.get_Pk_interpolator, _MATTER, extrap_kmax=limber.k[-1])
        return self._recent_sky(
            spectrum(nonlinear=True),
            spectrum(nonlinear=False) if self.core.nuisance.tidal else None,
            tuple(provider.get_comoving_radial_distance(limber.z)),
            tuple(provider.get_angular_diameter_distance(limber.z) * (1 + limber.z)),
            float(provider.get_param("omegam")),
            float(provider.get_param("H0")),
        )

    def _direct_sky(self, spectrum: Any) -> Sky:
        return self.core.sky_from(spectrum.power, spectrum.cosmology, spectrum.baryons)

    def _standard_sky(
        self, spectrum: Any, linear: Any, radial: tuple, transverse: tuple, omegam: float, h0: float
    ) -> Sky:
        limber = self.core.limber
        power = np.ascontiguousarray(spectrum.P(limber.z, limber.k))
        today = NOT_NEEDED if linear is None else linear.P(0, limber.k).ravel()
        return limber.sky(Theory(power, np.array(radial), np.array(transverse), omegam, h0, today))

    def _evaluate(self, values: Array) -> Array:
        return self.core.evaluate_sky(self._sky(), values)

    def fit(self, params: Mapping[str, float], noise: Array | None = None) -> Fit:
        values = self.core.ordered({name: params[name] for name in self.core.parameters})
        return self.core.fit_sky(self._sky(), values, noise)


def _only_ours(products: Set[str]) -> bool:
    """Whether our Theory alone offers ``products``. A subclass of it does not count: it may change them."""
    model = calling_model()
    offering = [
        type(component)
        for component in (model.components if model else ())
        if not products.isdisjoint([*component.get_can_provide(), *component.get_can_provide_methods()])
    ]
    return offering == [Emulator]
