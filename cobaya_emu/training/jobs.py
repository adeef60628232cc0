"""Long computations as many small jobs: parallel, resumable, with a progress bar."""

import hashlib
import json
import multiprocessing
import os
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Thread
from typing import Any
from zipfile import is_zipfile

import numpy as np
from cobaya import mpi
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from cobaya_emu.emulation.files import replacing

Job = Callable[..., Mapping[str, Any]]
Task = Mapping[str, Any]
_FAILED = 30_000  # the MPI tag of a rank's notice that it has failed


def run_jobs(
    job: Job, tasks: Sequence[Task], folder: Path, label: str, workers: int | None = None
) -> list[dict[str, Any]]:
    """Return ``job(**task)`` for each task, computing only what ``folder`` does not hold yet.

    A job is a module-level function from JSON-like arguments to a mapping of arrays. Each
    result is stored whole, under a hash of the job's name and arguments, so a killed run
    loses only the jobs in flight and a changed task never reuses a stale result.
    Under MPI the ranks share the jobs and ``folder``, and every rank returns all results. If
    one rank fails, the others raise too, as soon as their current job is stored.
    """
    with together():
        folder.mkdir(parents=True, exist_ok=True)
        paths = [folder / f"{_fingerprint(job, task)}.npz" for task in tasks]
        distinct = dict(zip(paths, tasks, strict=True))
        # A crash of the machine can leave a file without its content.
        missing = [path for path in distinct if not is_zipfile(path)]
    mine = [(path, distinct[path]) for path in mpi.share(missing)[mpi.rank() :: mpi.size()]]
    workers = min(workers or (1 if mpi.size() > 1 else _cores()), len(mine))
    stored = len(distinct) - len(missing)
    with (
        together() as another_failed,
        tqdm(total=stored + len(mine), initial=stored, desc=label, disable=mpi.rank() > 0) as bar,
        closing(_in_pool(job, mine, workers) if workers > 1 else _in_turn(job, mine)) as steps,
    ):
        for _ in steps:
            bar.update()
            if another_failed():
                break
    return [_read(path) for path in paths]


def camb_folder(work: Path) -> Path:
    """Where jobs that run CAMB are kept. Its versions differ by 1e-4 in P(k), which is too much to mix."""
    import camb

    return work / f"camb-{camb.__version__}"


@contextmanager
def together() -> Iterator[Callable[[], bool]]:
    """A block that all MPI ranks leave together: if it raises on one, it raises on all.

    Without it, the others would wait for ever at their next exchange. The block itself must exchange
    nothing. It is given a function that says whether another rank has failed already.
    """
    if mpi.size() == 1:
        yield lambda: False
        return
    comm = mpi.get_mpi_comm()
    others = [rank for rank in range(mpi.size()) if rank != mpi.rank()]
    notices = []
    try:
        yield lambda: comm.iprobe(tag=_FAILED)
    except Exception as error:
        notices = [comm.isend(str(error), rank, _FAILED) for rank in others]
        raise
    finally:
        mpi.wait_for_request(comm.Ibarrier(), np.inf)  # it sleeps, where a blocking call would spin
        failed = comm.allgather(bool(notices))
        causes = [
            f"MPI rank {rank} failed: {comm.recv(None, rank, _FAILED)}" for rank in others if failed[rank]
        ]
        for notice in notices:
            notice.wait()
    if causes:
        raise ChildProcessError(causes[0])


def _cores() -> int:
    """The cores that this process may use; a batch system grants fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _in_turn(job: Job, todo: Sequence[tuple[Path, Task]]) -> Generator[None, None, None]:
    for item in todo:
        _store(job, *item)
        yield


def _in_pool(job: Job, todo: Sequence[tuple[Path, Task]], workers: int) -> Generator[None, None, None]:
    # A forked copy of a process that has used OpenMP, as CAMB does, hangs.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _end_with_parent)
    try:
        for done in as_completed([pool.submit(_store, job, *item) for item in todo]):
            yield done.result()
    except BrokenExecutor as error:
        raise ChildProcessError(
            f"a worker ended during {job.__name__}, perhaps for lack of memory; run again to resume"
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _end_with_parent() -> None:
    """Without this, the workers of a killed parent would wait for their next job for ever."""

    def watch(parent: Any) -> None:
        parent.join()
        os._exit(1)

    Thread(target=watch, args=[multiprocessing.parent_process()], daemon=True).start()


def _fingerprint(job: Job, task: Task) -> str:
    text = json.dumps([job.__name__, task], sort_keys=True, default=lambda array: array.tolist())
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def _store(job: Job, path: Path, task: Task) -> None:
    with threadpool_limits(1):
        result = job(**task)
    with replacing(path) as stream:
        np.savez(stream, **result)


def _read(path: Path) -> dict[str, Any]:
    with np.load(path) as arrays:
        return dict(arrays)
