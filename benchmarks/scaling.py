"""How the cost grows with samples, data points, window size and batch size, and what a long chain holds.

python benchmarks/scaling.py
"""

import json
import os
import tempfile
import time
from pathlib import Path
from typing import Any

from timing import jittered, peak_megabytes, seconds
from workloads import TRUTH, example, logposterior_seconds, mock_run, points_for, write_mock

# isort: split
import numpy as np
from cobaya import get_model

from cobaya_emu import Cosmology, GalaxyPower, MatterPower, MultipoleLikelihood, Posterior


def long_chain(steps: int = 1_000_000) -> None:
    """A random walk of which a share falls outside the domain, since rejections must not leak either."""
    info = example("quickstart")
    info["params"]["omch2"]["prior"]["max"] = 0.3
    model = get_model(info)
    points = points_for(model, 1000)
    points[::10, 0] = 0.25
    for step in range(steps + 1):
        model.logposterior(points[step % 1000])
        if step in (steps // 10, steps):
            print(
                f"| Peak memory after {step:,} `logposterior` calls | | {peak_megabytes():.0f} MB |",
                flush=True,
            )


def through_cobaya(
    label: str, count: int, options: dict[str, Any], write: Any = write_mock, **data: Any
) -> None:
    with tempfile.TemporaryDirectory() as folder:
        info = mock_run(write(Path(folder), **data), **options)
        began = time.process_time()
        get_model(info)
        setup = time.process_time() - began
        print(f"| {label} | {setup:.2f} s | {logposterior_seconds(info, count) * 1e6:,.0f} µs |", flush=True)


def write_table(folder: Path, bins: int) -> str:
    """One sample of P0, P2 and P4 at more wavenumbers than a mock can have."""
    k = np.linspace(0.005, 0.3, bins)
    poles = GalaxyPower(units="Mpc/h").multipoles(Cosmology(**TRUTH), 0.8, k)
    np.savetxt(folder / "poles.txt", np.column_stack([k, *poles]), header="k P0 P2 P4")
    np.save(folder / "covariance.npy", np.diag(np.tile(0.1 * poles[0], 3) ** 2))
    sample = {"z": 0.8, "nbar": 3e-4, "data": "poles.txt", "covariance": "covariance.npy"}
    sample |= {"units": "Mpc/h", "fiducial": {"omegam": 0.31}}
    (folder / "dataset.yaml").write_text(json.dumps({"samples": {"s": sample}}))
    return str(folder)


def desi_window(folder: Path) -> dict[str, Any]:
    """A mock sample with DESI's sizes: P0 and P2 in 36 bins, from three multipoles at 349 k."""
    k, theory = np.linspace(0.0225, 0.1975, 36), np.linspace(0.001, 0.349, 349)
    smoothing = np.exp(-(((k[:, None] - theory) / 0.006) ** 2)) + 1e-4
    window = np.kron([[1, 0.02, 0.01], [0.1, 0.9, 0.05]], smoothing / smoothing.sum(axis=1, keepdims=True))
    np.save(folder / "window.npy", window)
    bins = {"min": 0.02, "max": 0.2, "step": 0.005}
    return {
        "ells": [0, 2],
        "k_bins": bins,
        "window": {"matrix": str(folder / "window.npy"), "k": theory.tolist()},
    }


def alignments() -> None:
    """Shear with the 227 points of DES Y3, which must be installed."""
    info = example("des_y3")
    tatt = info["likelihood"]["cobaya_emu.CosmicShear"]
    for label, options in ("NLA", {"dataset": "des_y3"}), ("TATT", tatt):
        run = info | {"likelihood": {"cobaya_emu.CosmicShear": options}}
        print(f"| DES Y3 shear, {label} | | {logposterior_seconds(run, 1501) * 1e6:,.0f} µs |", flush=True)


def batches() -> None:
    galaxies, matter, k = GalaxyPower(), MatterPower(), np.linspace(0.005, 0.2, 100)
    priors = {name: {"min": 0.98 * value, "max": 1.02 * value} for name, value in TRUTH.items()}
    posterior = Posterior(MultipoleLikelihood(dataset="quickstart"), priors)
    print(f"\n| Batch | Multipoles at 100 k | Nonlinear P at 100 k × 2 z | `Posterior` |\n{'|---' * 4}|")
    for size in (1, 10, 1000, 100_000):
        calls = max(2, 3000 // size)
        rows = jittered(list(TRUTH.values()), calls, size).transpose(0, 2, 1)
        inputs = [dict(zip(TRUTH, row, strict=True)) for row in rows]
        times = (
            seconds(lambda p: galaxies.multipoles(Cosmology(**p), 0.8, k, q_par=1.01), inputs),
            seconds(lambda p: matter.nonlinear(Cosmology(**p), [0.3, 1.0], k), inputs),
            seconds(posterior, posterior.start(calls * size, seed=0).reshape(calls, size, -1)),
        )
        print(f"| {size:,} |", *(f"{t / size * 1e6:.0f} µs |" for t in times), flush=True)


def main() -> None:
    print("| Through Cobaya | Set-up | `logposterior` |\n|---|---|---|")
    long_chain()
    for samples in (1, 6, 60):
        through_cobaya(
            f"{samples} × 60 points, each at its own z", 3000 // samples, {}, samples=samples, bins=20
        )
    through_cobaya("60 × 60 points, sharing a marginalised c4", 16, {"shared": ["c4"]}, samples=60, bins=20)
    for bins in (10, 100, 1000):
        through_cobaya(f"1 × {3 * bins:,} points", 1500, {}, write_table, bins=bins)
    for options in ({"model": "vdg"}, {"model": "real"}, {"marginalise": False}):
        through_cobaya("1 × 300 points, `{}: {}`".format(*next(iter(options.items()))), 1500, options)
    with tempfile.TemporaryDirectory() as folder:
        through_cobaya("6 × 72 points, 72 × 1047 windows", 750, {}, samples=6, **desi_window(Path(folder)))
    if os.environ.get("COBAYA_PACKAGES_PATH"):
        alignments()
    batches()


if __name__ == "__main__":
    main()
