"""Mock cosmic shear: the likelihood's own model of a survey, with a Gaussian covariance."""

from collections.abc import Mapping
from io import StringIO
from itertools import combinations_with_replacement
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal, Self

import numpy as np
import yaml
from pydantic import Discriminator, Field, Tag, ValidationError, model_validator

from cobaya_emu import __version__
from cobaya_emu.cosmology.model import Cosmology
from cobaya_emu.emulation.domain import checked
from cobaya_emu.emulation.kernels import Array
from cobaya_emu.galaxy.covariance import FULL_SKY
from cobaya_emu.likelihoods import shear_angles
from cobaya_emu.likelihoods.shear import ShearLikelihood, theory_of
from cobaya_emu.likelihoods.shear_limber import FIRST_SHIFT, MAX_SHIFT, Z_MAX, Limber
from cobaya_emu.likelihoods.shear_nuisance import K_MAX, default_parameters
from cobaya_emu.matter.power import MatterPower
from cobaya_emu.surveys.descriptions import FORMAT_VERSION, IN_FOLDER, Location, Strict, explain, unknown
from cobaya_emu.surveys.load import MAX_POINTS
from cobaya_emu.surveys.schema import Positive, Redshift
from cobaya_emu.surveys.shear import check_angles, check_sources
from cobaya_emu.surveys.shear_files import read_sources
from cobaya_emu.surveys.shear_schema import MAX_BINS, STATISTICS, LogBins
from cobaya_emu.surveys.write import create_files

TRUTH = "truth.yaml"


class GaussianBin(Strict):
    """A source bin whose n(z) is a Gaussian, cut at z = 0."""

    z: Annotated[float, Field(gt=0, lt=Z_MAX)]
    width: Annotated[float, Field(ge=0.02, le=1)]


Sources = Annotated[
    Annotated[str, Tag("<file>")] | Annotated[list[GaussianBin], Tag("<list>")],
    Discriminator(lambda given: "<file>" if isinstance(given, str) else "<list>"),
]


class ShearMock(Strict):
    """A survey and its truth. The last four keys go into the description as they are."""

    format_version: Literal[1] = 1
    kind: Literal["shear"] = "shear"
    units: Literal["arcmin"]
    truth: dict[str, float]
    baryons: str | None = None
    nuisance: dict[str, float] = Field(default_factory=dict)  # with the baryon model's parameter
    seed: Annotated[int, Field(ge=0, strict=True)] | None = None
    area: Annotated[float, Field(gt=0, le=FULL_SKY + 1)]  # deg²
    sources: Sources
    density: Annotated[list[Positive], Field(min_length=1, max_length=MAX_BINS)]  # per arcmin², in each bin
    sigma_e: Positive | list[Positive]  # per component
    theta_edges: LogBins
    theta_min: Any = None
    theta_max: Any = None
    priors: dict[str, Any] = Field(default_factory=dict)
    z_pivot: Redshift = 0.62

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        bins = len(self.density)
        for key in ("sources", "sigma_e"):
            if isinstance(given := getattr(self, key), list) and len(given) != bins:
                raise ValueError(f"{key} lists {len(given)} bins, but density lists {bins}")
        if (points := bins * (bins + 1) * self.theta_edges.bins) > MAX_POINTS:
            raise ValueError(f"this makes {points} points; the limit is {MAX_POINTS}")
        check_angles(self.theta_edges.edges)
        return self


def write_mock(spec: Mapping[str, Any], folder: Location, source: Location = ".") -> Path:
    """Write the mock that ``spec`` describes into ``folder``, and return the path of its description.

    A file that ``spec`` names is relative to ``source``. If any of the mock's files exists already, this is a
    ``FileExistsError`` and nothing is written.
    """
    try:
        mock = ShearMock.model_validate(dict(spec))
    except ValidationError as error:
        raise ValueError(explain(error)) from None
    files = _files(mock, _sources(mock, Path(source)))
    with TemporaryDirectory() as scratch:  # its cuts and priors must be usable
        create_files(Path(scratch), files)
        ShearLikelihood(dataset=scratch)
    create_files(Path(folder).expanduser(), files)
    return Path(folder).expanduser() / IN_FOLDER


def _sources(mock: ShearMock, folder: Path) -> list[tuple[Array, Array]]:
    if isinstance(mock.sources, str):
        sources = read_sources(folder / mock.sources, len(mock.density))
        check_sources(sources, len(mock.density))
        return sources
    z = np.arange(0, max(each.z + 6 * each.width for each in mock.sources), 0.005)
    return [(z, np.exp(-(((z - each.z) / each.width) ** 2) / 2)) for each in mock.sources]


def _files(mock: ShearMock, sources: list[tuple[Array, Array]]) -> dict[str, str]:
    """The text of each of the mock's files, by name."""
    truth: dict[str, Any] = mock.truth
    cosmo, matter, bins = Cosmology(**truth), MatterPower(baryons=mock.baryons), len(sources)
    nuisance = dict.fromkeys(default_parameters(bins), 0.0)
    baryons: dict[str, Any] = {name: each.default for name, each in matter.baryon_parameters.items()}
    for name, value in mock.nuisance.items():
        if name not in nuisance and name not in baryons:
            raise unknown("parameter in nuisance:", name, [*nuisance, *baryons])
        (baryons if name in baryons else nuisance)[name] = value
    every = np.array(list(nuisance.values()))
    checked("dz", every[FIRST_SHIFT : FIRST_SHIFT + bins], -MAX_SHIFT, MAX_SHIFT, "redshift shifts")

    pairs, grid = np.array(list(combinations_with_replacement(range(bins), 2))), mock.theta_edges.edges
    statistic, pair, angle = np.indices((2, len(pairs), grid.size - 1)).reshape(3, -1)
    edges = np.c_[grid[:-1], grid[1:]]
    limber = Limber(sources, pairs[pair], statistic, edges[angle], z_pivot=mock.z_pivot, k_max=K_MAX)
    power = matter.nonlinear(cosmo, limber.z, limber.k, **baryons)
    theory = theory_of(cosmo, power, limber.z, matter.linear(cosmo, 0, limber.k))
    data = limber.model(limber.sky(theory), every)
    noise = np.square(mock.sigma_e) / mock.density * shear_angles.RADIAN**2
    covariance = gaussian_covariance(
        limber, limber.spectra(theory, every), noise, edges, mock.area / FULL_SKY
    )
    if mock.seed is not None:
        data += np.linalg.cholesky(covariance) @ np.random.default_rng(mock.seed).standard_normal(data.size)

    theta = 2 / 3 * np.diff(grid**3) / np.diff(grid**2)  # the mean over a bin's area
    points = np.c_[pairs[pair] + 1, theta[angle], data]
    description = {
        "format_version": FORMAT_VERSION,
        "kind": "shear",
        "credit": "A mock made by cobaya-emu.",
        "bins": bins,
        **{key: f"{key}.txt" for key in (*STATISTICS, "sources", "covariance")},
        **mock.model_dump(
            include={"units", "theta_edges", "theta_min", "theta_max", "priors", "z_pivot"}, exclude_none=True
        ),
    }
    record = {
        "format_version": FORMAT_VERSION,
        "made_by": f"cobaya-emu {__version__}",
        "baryons": mock.baryons,
        "seed": mock.seed,
        "cosmology": truth | baryons,
        "derived": {name: float(getattr(cosmo, name)) for name in ("omegam", "sigma8", "S8", "As")},
        "nuisance": nuisance,
    }
    return {
        **{
            f"{name}.txt": _text(points[statistic == n], f"bin  bin  theta [arcmin]  {name}")
            for n, name in enumerate(STATISTICS)
        },
        "sources.txt": _text(np.column_stack([sources[0][0], *(n for _, n in sources)]), "z, then each n(z)"),
        "covariance.txt": _text(covariance, "[point, point]: xip, then xim"),
        TRUTH: yaml.safe_dump(record, sort_keys=False),
        IN_FOLDER: yaml.safe_dump(description, sort_keys=False, default_flow_style=None),
    }


def _text(values: Array, header: str) -> str:
    stream = StringIO()
    np.savetxt(stream, values, "%.12g", header=header)
    return stream.getvalue()


def gaussian_covariance(limber: Limber, spectra: Array, noise: Array, edges: Array, sky: float) -> Array:
    """The covariance of ξ± [statistic × pair × angular bin] on the fraction ``sky``, with no survey edges.

    ``spectra`` are ``limber``'s for every pair, and ``noise`` is σ_e²/n̄ of each source bin, in steradians.
    With T = C + noise, and K the factor of C_ℓ in ξ,

        Cov = Σ_ℓ K K' (T_ik T_jl + T_il T_jk) / [(2ℓ + 1) sky]

    The part that is noise alone, which B modes double, comes from the number of galaxy pairs instead.
    """
    count, (i, j) = len(edges), limber.pairs.T
    factors = shear_angles.summand(np.repeat([0, 1], count), np.tile(edges, (2, 1)), limber.ell)
    weighted = factors * limber.ell_weights / ((2 * limber.ell + 1) * sky)
    shape = np.diag(noise)
    total = np.empty((*shape.shape, limber.ell.size))
    total[i, j] = total[j, i] = spectra + shape[i, j, None]
    area = -2 * np.pi * np.diff(np.cos(edges * shear_angles.RADIAN))[:, 0]
    own = np.diag(np.tile(2 / (4 * np.pi * sky * area), 2))
    covariance = np.empty((2, i.size, count, 2, i.size, count))
    for pair, (a, b) in enumerate(limber.pairs):
        both, pure = (part[a, i] * part[b, j] + part[a, j] * part[b, i] for part in (total, shape))
        blocks = (weighted * (both - pure[:, None])[:, None]) @ factors.T + pure[:, None, None] * own
        covariance[:, pair] = blocks.reshape(i.size, 2, count, 2, count).transpose(1, 2, 3, 0, 4)
    return covariance.reshape(2 * i.size * count, -1)
