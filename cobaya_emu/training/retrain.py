"""Rebuilding the linear, loop and boost weights from CAMB."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from cobaya import mpi
from pydantic import Field, ValidationError
from threadpoolctl import threadpool_limits

from cobaya_emu.cosmology.linear import load_model
from cobaya_emu.emulation.domain import Ranges
from cobaya_emu.surveys.descriptions import Strict, explain, read_yaml
from cobaya_emu.training import design, linear, loops
from cobaya_emu.training.boltzmann import SETTINGS, run_camb
from cobaya_emu.training.jobs import together

STAGES = ("linear", "loops", "boost")
SHIPPED = {"seed": 1, "shapes": 384, "dark_energy_runs": 864, "streaming_samples": 480, "loop_spectra": 1600}
_LEAST = {"seed": 0, "shapes": 96, "dark_energy_runs": 180, "streaming_samples": 64, "loop_spectra": 700}
_MOST = 5000
# The k grid reaches 100/Mpc, and 0.5/Mpc for the loops, for sound horizons within about these ranges.
WIDEST = {
    "ombh2": (0.014, 0.04),
    "omch2": (0.045, 0.35),
    "mnu": (0.0, 3.0),
    "nnu": (1.5, 7.0),
    "ns": (0.6, 1.3),
}


class Retraining(Strict):
    """The ``retrain`` block of a training file: the arguments of ``retrain``, with relative folders."""

    ranges: dict[str, tuple[float, float]] = Field(default_factory=dict)
    settings: dict[str, int] = Field(default_factory=dict)
    stages: tuple[str, ...] = ("linear", "loops")
    output: str = "weights"
    work: str = "emu_training"


def retrain_from(file: Path, workers: int | None = None, force: bool = False) -> Path:
    """Do what the ``retrain`` block of ``file`` says, and return the folder of the weights."""
    content = read_yaml(file)
    for key in content.keys() - {"retrain"}:
        raise ValueError(f"{file}: {key} belongs inside the retrain block, or not in this file")
    try:
        given = Retraining.model_validate(content["retrain"] or {})
    except ValidationError as error:
        raise ValueError(f"{file}: {explain(error)}") from None
    out = file.parent / given.output
    retrain(out, file.parent / given.work, given.stages, given.ranges, given.settings, workers, force)
    return out


def retrain(
    out: Path,
    work: Path,
    stages: Collection[str] = STAGES,
    ranges: Ranges | None = None,
    settings: Mapping[str, int] | None = None,
    workers: int | None = None,
    force: bool = False,
) -> None:
    """Write ``out``/<stage>.npz for each stage, over ``ranges`` where those differ from the shipped ones.

    CAMB runs are kept in ``work``, so a killed run resumes. Existing weights are kept unless ``force``.
    The later stages build on ``out``/linear.npz.
    """
    ranges, chosen = _checked(design.RANGES | dict(ranges or {}), SHIPPED | dict(settings or {}))
    for stage in set(stages) - set(STAGES):
        raise ValueError(f"unknown stage {stage!r}; known: {', '.join(STAGES)}")
    paths = {stage: out / f"{stage}.npz" for stage in STAGES}
    existing = [str(paths[stage]) for stage in stages if paths[stage].exists()]
    if existing and not force:
        raise FileExistsError(
            f"{', '.join(existing)}: already there; use --force to replace, or another --out"
        )
    mpi.sync_processes()
    out.mkdir(parents=True, exist_ok=True)
    recorded: dict[str, Any] = {**chosen, "camb": SETTINGS}

    if "linear" in stages:
        shapes = {name: ranges[name] for name in design.SHAPE_RANGES}
        references = [
            design.reference_run(s) for s in design.shape_design(chosen["shapes"], shapes, chosen["seed"])
        ]
        dark = design.dark_energy_design(chosen["dark_energy_runs"], shapes, chosen["seed"])
        others = dark + design.curvature_design(shapes, chosen["seed"])
        tasks = references + [linear.correction_run(params) for params in others]
        runs = list(zip(tasks, run_camb(tasks, work, "CAMB", workers), strict=True))
        first_dark, first_curved = len(references), len(references) + len(dark)
        with together(), threadpool_limits(1):
            if mpi.is_main_process():
                weights = linear.fit_mapping(runs[:first_dark], ranges, recorded)
                weights = linear.add_dark_energy(weights, runs[first_dark:first_curved])
                linear.add_curvature(weights, runs[first_curved:]).save(paths["linear"])
    model = load_model(paths["linear"])
    with together(), threadpool_limits(1):
        if "loops" in stages and mpi.is_main_process():
            ranges = {name: model.weights.domain[name] for name in ranges}
            loops.fit_loops(model, ranges, recorded).save(paths["loops"])
    if "boost" in stages:
        from cobaya_emu.training.matter import train_boost

        train_boost(paths["boost"], work, model, workers)


def _checked(ranges: Mapping[str, Any], settings: dict[str, int]) -> tuple[Ranges, dict[str, int]]:
    for name, (low, high) in ranges.items():
        if name not in WIDEST:
            raise ValueError(f"no range can be set for {name!r}, only for {', '.join(WIDEST)}")
        if not WIDEST[name][0] <= low < high <= WIDEST[name][1]:
            raise ValueError(f"the range of {name}, {low} to {high}, must ascend within {WIDEST[name]}")
    for name, value in settings.items():
        if name not in _LEAST:
            raise ValueError(f"unknown training setting {name!r}; known: {', '.join(_LEAST)}")
        if value < _LEAST[name] or (value > _MOST and name != "seed"):
            raise ValueError(f"{name} is {value}, but must be from {_LEAST[name]} to {_MOST}")
    return ranges, settings
