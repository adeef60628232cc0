"""``cobaya-emu train``."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from cobaya import mpi

from cobaya_emu.surveys.descriptions import read_yaml


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file",
        nargs="?",
        type=Path,
        help="a YAML that describes a suite of simulations, or has a `retrain` block with your own ranges; "
        "without one, the shipped weights are rebuilt",
    )
    parser.add_argument(
        "--only", nargs="+", action="extend", metavar="STAGE", help="some of linear, loops and boost"
    )
    parser.add_argument("--out", type=Path, help="the folder for the rebuilt weights (default: weights)")
    parser.add_argument(
        "--work", type=Path, help="where CAMB runs are kept, to resume (default: emu_training)"
    )
    parser.add_argument("--workers", type=int, help="local processes (default: one per core)")
    parser.add_argument("--force", action="store_true", help="replace weights that exist")


def run(arguments: Namespace) -> None:
    from cobaya_emu.training import retrain, suite

    options = {"workers": arguments.workers, "force": arguments.force}
    if arguments.file is None:
        result = arguments.out or Path("weights")
        retrain.retrain(
            result, arguments.work or Path("emu_training"), arguments.only or retrain.STAGES, **options
        )
    elif arguments.only or arguments.out or arguments.work:
        raise ValueError(
            f"--only, --out and --work are for the shipped weights; set them in {arguments.file}"
        )
    elif "retrain" in read_yaml(arguments.file):
        result = retrain.retrain_from(arguments.file, **options)
    else:
        result = suite.train_suite(arguments.file, **options)
    if mpi.is_main_process():
        print(f"wrote {result}")
