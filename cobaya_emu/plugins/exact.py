"""The exact mode: galaxy tables from the Boltzmann code of the same run, with direct loops."""

from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline

from cobaya_emu.emulation.domain import HUGE, checked
from cobaya_emu.emulation.kernels import Array
from cobaya_emu.galaxy import direct, wiggles
from cobaya_emu.plugins.boltzmann import BoltzmannCode

# Without these, CAMB drops the radiation's multipoles early enough to leave a ripple in P(k): 0.1% before
# version 2.1, and 0.03% since. With them, P(k) is within about 0.01% of what any higher settings give.
CAMB_ACCURACY = {"lAccuracyBoost": 2.0, "TimeSwitchBoost": 3.0, "neutrino_q_boost": 2.0}
_CB = ("delta_nonu", "delta_nonu")
_K_MAX = 2.0  # 1/Mpc; the wiggles have died out, and the spectrum is continued from there
_HISTORY = np.expm1(np.linspace(0, np.log(201), 100))  # the redshifts over which growth is integrated


def raise_precision(code: BoltzmannCode) -> str | None:
    """Change the defaults that are too coarse, unless the user has set them, and give a line for the log.

    CLASS treats massive neutrinos as a fluid, which lowers the cb spectrum by up to 0.3% at 0.3 eV.
    CAMB's boosts multiply each other, so there any one from the user keeps all as they are.
    """
    given = code.theory.extra_args
    if code.is_class:
        raised: dict[str, float] = (
            {} if "ncdm_fluid_approximation" in given else {"ncdm_fluid_approximation": 3}
        )
    elif any("AccuracyBoost" in name or name.split(".")[0] == "Accuracy" for name in given):
        raised = {}
    else:
        raised = {f"Accuracy.{name}": value for name, value in CAMB_ACCURACY.items()}
    given.update(raised)
    return (
        f"Set {raised} for {code.name}. Give other values in its extra_args to keep those."
        if raised
        else None
    )


def requirements(code: BoltzmannCode, z: Array) -> dict[str, Any]:
    """What ``galaxy_tables`` asks of ``code`` for ascending redshifts ``z``."""
    if code.uses("omwdmh2"):
        raise ValueError(
            "the exact mode cannot use omwdmh2: CAMB counts warm dark matter among the neutrinos, so it "
            "is missing from the cb spectrum that galaxies trace"
        )
    # CLASS answers on redshifts of its own, and needs room on both sides to be interpolated.
    spectra_z = np.union1d(z, [0, z[-1] + 0.3])
    wanted = {
        "Pk_grid": {"z": spectra_z, "k_max": _K_MAX, "nonlinear": False, "vars_pairs": [_CB]},
        "Hubble": {"z": np.union1d(z, _HISTORY)},
        "angular_diameter_distance": {"z": z},
    }
    if code.is_class:
        return wanted | {"CLASS_background": None}
    return wanted | {name: {"z": _HISTORY} for name in ("Omega_b", "Omega_cdm", "Omega_nu_massive")}


def _densities(code: BoltzmannCode, provider: Any) -> tuple[Array, float, float]:
    """Ωm at ``_HISTORY``, and today's Ω of baryons and of all cold matter."""
    if code.is_class:  # only its own Ωm counts decaying and interacting dark matter too
        table = provider.get_CLASS_background()
        matter, critical = table["Omega_m(z)"], table["(.)rho_crit"][-1]
        hot = sum(column[-1] for name, column in table.items() if name.startswith("(.)rho_ncdm")) / critical
        history = np.interp(np.log1p(_HISTORY), np.log1p(table["z"][::-1]), matter[::-1])
        return history, table["(.)rho_b"][-1] / critical, matter[-1] - hot
    baryons = provider.get_Omega_b(_HISTORY)
    cold = baryons + provider.get_Omega_cdm(_HISTORY)
    return cold + provider.get_Omega_nu_massive(_HISTORY), baryons[0], cold[0]


def galaxy_tables(code: BoltzmannCode, provider: Any, z: Array, split: str) -> Array:
    """The tables [z, row, node] at the provider's current cosmology. ``split`` is "dst" or "gaussian"."""
    k, nodes, power = provider.get_Pk_grid(var_pair=_CB, nonlinear=False)
    checked("P_cb", power, 1 / HUGE, HUGE, f"a linear spectrum from {code.name}")
    order = np.argsort(nodes)
    spectra = np.exp(CubicSpline(np.log1p(nodes[order]), np.log(power[order]))(np.log1p(z)))
    history, (omegam, baryons, cold) = provider.get_Hubble(_HISTORY), _densities(code, provider)
    h = history[0] / 100
    rates = direct.growth_rates(_HISTORY, history, omegam, z)
    hubble, distances = provider.get_Hubble(z), provider.get_angular_diameter_distance(z) * (1 + z)
    tables = []
    for i, spectrum in enumerate(spectra):
        wide, full = direct.continue_spectrum(k, spectrum)
        if split == "dst":
            ratio = wiggles.sound_horizon_ratio(baryons * h**2, (cold - baryons) * h**2)
            smooth = wiggles.dst_split(wide, full, ratio)
        else:
            ns = code.spectral_index(provider)
            smooth = wiggles.gaussian_split(wide, full, baryons * h**2, omegam[0] * h**2, ns)
        epoch = {"z": z[i], "rate": rates[i], "hubble": hubble[i], "distance": distances[i]}
        tables.append(direct.direct_table(wide, full, smooth, h=h, **epoch))
    return np.array(tables)
