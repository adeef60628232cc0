"""A running chain whose rows stay on disk. Cobaya's own table is in memory, and is copied as it grows."""

from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
import pandas as pd
from cobaya.collection import SampleCollection

from cobaya_emu.emulation.kernels import Array

_BLOCK = 1 << 19  # values that are read at a time


class LongChain(SampleCollection):
    """``data`` is a view of a temporary file, and takes memory only where it is read."""

    _file: IO[bytes]
    _data: pd.DataFrame

    @classmethod
    @contextmanager
    def adopting(cls, collection: SampleCollection) -> Iterator[None]:
        """Make ``collection`` one of these for a while. Its ``data`` outlives that."""
        chain: Any = collection
        earlier = collection.data
        with TemporaryFile() as file:
            chain.__class__, chain._file = cls, file
            try:
                chain._store(earlier.to_numpy(float))
                del earlier
                yield
            finally:
                chain.__class__ = SampleCollection
                del chain._file

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        """A copy is an ordinary collection."""
        state = {name: value for name, value in vars(self).items() if name not in ("_file", "log")}
        return object.__new__, (SampleCollection,), state

    def _store(self, rows: Array) -> None:
        if rows.size:
            self._file.seek(0, 2)
            self._file.write(np.ascontiguousarray(rows).data)
            self._file.flush()
            table = np.asarray(np.memmap(self._file, float, "c")).reshape(-1, rows.shape[1])
            self._data = pd.DataFrame(table, columns=self._data.columns, copy=False)

    def _cache_dump(self) -> None:
        self._store(self._cache[: self._cache_last + 1])
        self._cache_reset()

    def blocks(self, first: int | None, last: int | None, stride: int = 1) -> Iterator[tuple[Array, Array]]:
        """Weights [row] and sampled parameters [row, parameter] of the rows first:last:stride, in pieces."""
        columns = self.data.columns
        chosen, width = columns.get_indexer(["weight", *self.sampled_params]), len(columns)
        first, last, _ = slice(first, last).indices(len(self))
        size = stride * max(_BLOCK // (width * stride), 1)
        for start in range(first, last, size):
            shape = min(size, last - start), width
            rows = np.asarray(np.memmap(self._file, float, "r", 8 * width * start, shape)[::stride, chosen])
            yield rows[:, 0], rows[:, 1:]

    def mean(self, first: int | None = None, last: int | None = None, *more: Any, **options: Any) -> Array:
        if more or options != {"tempered": True}:  # anything but what the sampler asks for
            return super().mean(first, last, *more, **options)
        sums = np.sum([np.r_[w.sum(), w @ points] for w, points in self.blocks(first, last)], axis=0)
        return sums[1:] / sums[0]

    def cov(self, first: int | None = None, last: int | None = None, *more: Any, **options: Any) -> Array:
        if more or options != {"tempered": True}:
            return super().cov(first, last, *more, **options)
        mean = self.mean(first, last, tempered=True)
        total, scatter = 0.0, np.zeros((mean.size, mean.size))
        for weights, points in self.blocks(first, last):
            total += weights.sum()
            scatter += ((points - mean).T * weights) @ (points - mean)
        return (scatter + scatter.T) / (2 * total)
