"""The ranges in which a result can be trusted, and the error for leaving them."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from cobaya_emu.emulation.kernels import Array, kernel

Ranges = Mapping[str, tuple[float, float]]
HUGE = 1e30  # the bound of a quantity that need only be finite


class OutOfRange(ValueError):
    """``parameter`` has ``value``, but ``owner`` holds only from ``low`` to ``high``."""

    def __init__(self, parameter: str, value: float, low: float, high: float, owner: str) -> None:
        super().__init__(parameter, value, low, high, owner)
        self.parameter, self.value, self.low, self.high, self.owner = self.args

    def __str__(self) -> str:
        return (
            f"{self.parameter} = {self.value:.7g} is outside [{self.low:.6g}, {self.high:.6g}], "
            f"the range of {self.owner}"
        )


class Domain:
    """Closed ranges for some of the named ``columns`` of a table of points."""

    def __init__(self, owner: str, ranges: Ranges, columns: Sequence[str] | None = None) -> None:
        self.owner = owner
        self.ranges = dict(ranges)
        order = list(ranges if columns is None else columns)
        self._limits = np.array([(order.index(name), *limits) for name, limits in ranges.items()], float)

    def check(self, points: Array) -> None:
        """Raise ``OutOfRange`` for the first value in ``points`` [point, column] that is outside, or NaN."""
        found = _first_outside(points, self._limits)
        if found >= 0:
            point, which = divmod(found, len(self._limits))
            column, low, high = self._limits[which]
            raise OutOfRange(list(self.ranges)[which], points[point, int(column)], low, high, self.owner)


def checked(name: str, values: ArrayLike, low: float, high: float, owner: str) -> Array:
    """``values`` as a flat array of floats, after raising ``OutOfRange`` for any outside [low, high]."""
    flat = np.array(values, float).ravel()
    found = first_beyond(flat, float(low), float(high))
    if found >= 0:
        raise OutOfRange(name, flat[found], low, high, owner)
    return flat


@kernel
def _first_outside(points: Array, limits: Array) -> int:
    for point in range(len(points)):
        for which in range(len(limits)):
            if not limits[which, 1] <= points[point, int(limits[which, 0])] <= limits[which, 2]:
                return point * len(limits) + which
    return -1


@kernel
def first_beyond(values: Array, low: float, high: float) -> int:
    """The index of the first of ``values`` that is NaN or outside [low, high], or −1."""
    for i in range(values.size):
        if not low <= values[i] <= high:
            return i
    return -1
