"""``cobaya-emu validate``."""

from argparse import ArgumentParser, Namespace
from importlib import import_module
from pathlib import Path

_MODULES = {
    "galaxy": "validation",
    "paper": "paper_validation",
    "matter": "matter_validation",
    "shear": "shear_validation",
}
_WITHOUT_SURVEY_DATA = ("galaxy", "paper", "matter")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "topics",
        nargs="*",
        help="galaxy: the linear and loop emulators against CAMB; paper: the tests of the COMET v2 paper; "
        "matter: the nonlinear boost; shear: against pyccl, if the surveys are installed (not by default)",
    )
    parser.add_argument("--out", type=Path, default=Path("validation"), help="the folder for plots")
    parser.add_argument("--work", type=Path, default=Path("emu_training"), help="where CAMB runs are kept")
    parser.add_argument("--workers", type=int, help="local processes (default: one per core)")
    parser.add_argument("--seed", type=int, help="for galaxy: draw other cosmologies and biases")


def run(arguments: Namespace) -> None:
    topics = arguments.topics or _WITHOUT_SURVEY_DATA
    for topic in set(topics) - _MODULES.keys():
        raise ValueError(f"unknown topic {topic!r}; known: {', '.join(_MODULES)}")
    options = {} if arguments.seed is None else {"seed": arguments.seed}
    if options and (set(topics) != {"galaxy"} or arguments.seed < 0):
        raise ValueError("--seed goes with the topic galaxy alone, and cannot be negative")
    arguments.out.mkdir(parents=True, exist_ok=True)
    for topic in topics:
        module = import_module(f"cobaya_emu.training.{_MODULES[topic]}")
        module.validate(arguments.out, arguments.work, arguments.workers, **options)
    print(f"\nThe plots are in {arguments.out}")
