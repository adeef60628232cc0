"""Resumable jobs. Run as a script, this file is the program that the tests start, share and kill."""

import os
import shutil
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from cobaya_emu.training.jobs import camb_folder, run_jobs

MPIRUN = shutil.which("mpirun", path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
needs_mpi = pytest.mark.skipif(not (MPIRUN and find_spec("mpi4py")), reason="needs mpirun and mpi4py")


def square(x, folder):
    """Leaves a mark for each call. Files in ``folder`` make it fail, die or take its time."""
    folder = Path(folder)
    (folder / f"call-{x}-{os.getpid()}").touch()
    if (folder / f"fail-{x}").exists():
        raise ValueError(f"no square of {x}")
    if (folder / f"die-{x}").exists():
        os._exit(1)
    if (folder / "slow").exists():
        time.sleep(0.3)
    while (folder / f"hold-{x}").exists():
        time.sleep(0.02)
    return {"square": x**2}


def squares(folder, count, workers=1):
    tasks = [{"x": x, "folder": str(folder)} for x in range(count)]
    return [int(result["square"]) for result in run_jobs(square, tasks, folder / "work", "test", workers)]


def calls(folder):
    """(x, process) of each call so far."""
    return sorted(tuple(map(int, path.name.split("-")[1:])) for path in folder.glob("call-*"))


def command(folder, count, workers=1):
    return [sys.executable, __file__, str(folder), str(count), str(workers)]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def alive(process):
    status = subprocess.run(["ps", "-o", "stat=", "-p", str(process)], capture_output=True, text=True)
    return status.stdout.strip()[:1] not in ("", "Z")


def test_only_missing_or_damaged_results_are_computed(tmp_path):
    assert squares(tmp_path, 3) == [0, 1, 4]
    for mark in tmp_path.glob("call-*"):
        mark.unlink()
    next((tmp_path / "work").iterdir()).write_bytes(b"")
    assert squares(tmp_path, 4) == [0, 1, 4, 9]
    assert len(calls(tmp_path)) == 2


def test_stored_results_keep_their_names(tmp_path):
    """A change of the hash would throw away every user's finished runs."""

    def job(x, k):
        return {"y": x * k}

    run_jobs(job, [{"x": 2, "k": np.array([0.5, 1.0])}], tmp_path, "test")
    assert [path.name for path in tmp_path.iterdir()] == ["7fb1e2e4051a3ea39d287150.npz"]


@pytest.mark.skipif(not shutil.which("ps"), reason="needs ps")
def test_a_killed_run_leaves_no_workers_and_resumes(tmp_path):
    holds = [tmp_path / "hold-2", tmp_path / "hold-3"]
    for hold in holds:
        hold.touch()
    with subprocess.Popen(command(tmp_path, 5, workers=2), stderr=subprocess.DEVNULL) as parent:
        try:
            wait_until(lambda: len(calls(tmp_path)) == 4)
        finally:
            parent.kill()
    try:
        wait_until(lambda: not any(alive(process) for _, process in calls(tmp_path)))
    finally:
        for hold in holds:
            hold.unlink()
    assert squares(tmp_path, 5) == [0, 1, 4, 9, 16]
    assert [x for x, _ in calls(tmp_path)] == [0, 1, 2, 2, 3, 3, 4]


def test_a_worker_that_dies_is_an_error(tmp_path):
    (tmp_path / "die-0").touch()
    ended = subprocess.run(command(tmp_path, 2, workers=2), capture_output=True, text=True, timeout=120)
    assert "ChildProcessError: a worker ended during square" in ended.stderr


@needs_mpi
def test_ranks_share_what_is_left(tmp_path):
    squares(tmp_path, 1)
    ended = subprocess.run([MPIRUN, "-n", "2", *command(tmp_path, 5)], capture_output=True, timeout=120)
    assert ended.stdout.count(b"[0, 1, 4, 9, 16]") == 2
    done, processes = zip(*calls(tmp_path), strict=True)
    assert done == (0, 1, 2, 3, 4)
    assert len(set(processes)) == 3


@needs_mpi
def test_a_failing_rank_stops_the_others(tmp_path):
    (tmp_path / "fail-1").touch()
    (tmp_path / "slow").touch()
    ended = subprocess.run([MPIRUN, "-n", "2", *command(tmp_path, 100)], capture_output=True, timeout=120)
    assert ended.returncode != 0
    assert b"MPI rank 1 failed: no square of 1" in ended.stderr
    assert len(calls(tmp_path)) < 25


def test_runs_of_two_camb_versions_are_kept_apart(tmp_path, monkeypatch):
    camb = pytest.importorskip("camb")
    folder = camb_folder(tmp_path)
    monkeypatch.setattr(camb, "__version__", "0.1")
    assert camb_folder(tmp_path) != folder


if __name__ == "__main__":
    print(squares(Path(sys.argv[1]), *map(int, sys.argv[2:])))
