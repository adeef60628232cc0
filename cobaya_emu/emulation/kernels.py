"""How numerical code is compiled, and the primitives that compiled code shares."""

import math
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias, TypeVar

import numba
import numpy as np
from numba.extending import intrinsic
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Free to reorder and fuse, which vectorises sums, but not to assume that NaN and infinity never occur.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_njit: Any = numba.njit
_ALIGNMENT = 8  # doubles in a cache line


def kernel(function: Function) -> Function:
    """Compile ``function`` with numba, cached on disk.

    Kernels report failure through their return value, since raising from one leaks its arrays.
    """
    return _compiled(function)


def inline(function: Function) -> Function:
    """Like ``kernel``, for a small function that a vectorised loop calls."""
    return _compiled(function, forceinline=True)


def _compiled(function: Function, **options: bool) -> Any:
    dispatcher: Any = cached_njit(fastmath=_FAST_MATH, error_model="numpy", no_cfunc_wrapper=True, **options)(
        function
    )
    if index := getattr(getattr(dispatcher, "_cache", None), "_cache_file", None):
        # numba watches only the function's own file, and would keep a stale copy of a changed callee.
        sources = sorted(_sources(sys.modules[function.__module__], set()))
        index._source_stamp = [(status.st_mtime, status.st_size) for status in map(Path.stat, sources)]
    return dispatcher


def cached_njit(*signature: str, **options: Any) -> Callable[[Function], Function]:
    """``numba.njit``, cached beside the source or in the user's cache folder, if either can be written."""

    def decorate(function: Function) -> Any:
        try:
            return _njit(*signature, cache=True, **options)(function)
        except RuntimeError:
            return _njit(*signature, **options)(function)

    return decorate


def _sources(module: ModuleType, found: set[Path]) -> set[Path]:
    """The file of ``module`` and those of the package from which it takes kernels, at any depth."""
    path = Path(str(module.__file__))
    if path not in found:
        found.add(path)
        for value in vars(module).values():
            if isinstance(value, numba.core.dispatcher.Dispatcher):
                _sources(sys.modules[value.py_func.__module__], found)
            elif isinstance(value, ModuleType) and value.__name__.startswith("cobaya_emu."):
                _sources(value, found)
    return found


def _bit_cast(source: Any, target: Any) -> Any:
    def cast(context: Any, value: Any) -> Any:
        return target(source), lambda code, builder, _, args: builder.bitcast(
            args[0], code.get_value_type(target)
        )

    return intrinsic(cast)


_from_bits = _bit_cast(numba.int64, numba.float64)
_to_bits = _bit_cast(numba.float64, numba.int64)
_LN2 = math.log(2)
_SQRT_HALF_BITS = int(np.float64(0.5**0.5).view(np.int64))
_EXPONENT_BIAS = 2.0**52 + 1023  # added to a whole number, it leaves the biased exponent in the last bits


def _economised(series: Sequence[float], low: float, high: float, degree: int) -> tuple[float, ...]:
    """The polynomial of ``degree`` that is nearest to a power ``series`` from ``low`` to ``high``."""
    plain = np.polynomial.Polynomial
    excess = plain(series).convert([low, high], np.polynomial.Chebyshev)
    excess.coef[: degree + 1] = 0.0
    return tuple((plain(series) - excess.convert(kind=plain)).coef[: degree + 1].tolist())


_EXP_SERIES = _economised([1 / math.factorial(n) for n in range(15)], -_LN2 / 2, _LN2 / 2, 10)
_LOG_SERIES = _economised([2 / n for n in range(1, 25, 2)], 0, (3 - 8**0.5) ** 2, 7)


@inline
def polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """Σ coefficients[n] xⁿ. Even and odd powers are summed apart, so that neither waits for the other."""
    last = len(coefficients) - 1
    leading, other = coefficients[last], coefficients[last - 1]
    for n in range(last - 2, -1, -2):
        leading = leading * (x * x) + coefficients[n]
    for n in range(last - 3, -1, -2):
        other = other * (x * x) + coefficients[n]
    return other + x * leading if last % 2 else leading + x * other


@inline
def exp(x: float) -> float:
    """e^x, to 3e-16 (1 + |x|) and saturating at e^±700. Unlike ``math.exp``, it lets a loop vectorise."""
    x = -700.0 if x < -700.0 else x
    x = 700.0 if x > 700.0 else x
    octaves = np.rint(x / _LN2)
    return polynomial(_EXP_SERIES, x - octaves * _LN2) * _from_bits(_to_bits(octaves + _EXPONENT_BIAS) << 52)


@inline
def log(x: float) -> float:
    """ln x for a positive, finite x. Unlike ``math.log``, it lets a loop vectorise."""
    bits = _to_bits(x)
    octaves = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = _from_bits(bits - (octaves << 52))
    ratio = (mantissa - 1) / (mantissa + 1)
    return np.int32(octaves) * _LN2 + ratio * polynomial(_LOG_SERIES, ratio * ratio)


@inline
def dot(a: Array, b: Array) -> float:
    """Σ a·b over the length of ``a``, without BLAS and its threads."""
    total = 0.0
    for i in range(a.size):
        total += a[i] * b[i]
    return total


@kernel
def add_rows(weights: Array, rows: Array, out: Array) -> None:
    """out += weights @ rows, for the leading ``out.size`` columns of ``rows``."""
    whole = weights.size - weights.size % 4
    for r in range(0, whole, 4):
        a, b, c, d = weights[r], weights[r + 1], weights[r + 2], weights[r + 3]
        for i in range(out.size):
            out[i] += a * rows[r, i] + b * rows[r + 1, i] + c * rows[r + 2, i] + d * rows[r + 3, i]
    for r in range(whole, weights.size):
        a = weights[r]
        for i in range(out.size):
            out[i] += a * rows[r, i]


def pack(parts: Sequence[ArrayLike]) -> Array:
    """Lay arrays of up to two axes end to end in one buffer, each starting on a cache line.

    Every array argument adds to the cost of calling a kernel, so constant tables travel as one.
    Read them back with ``vector``, ``matrix`` and, for float32 arrays, which stay float32,
    ``matrix32``. Everything else becomes float64. A pack can be a part of another.
    """
    arrays = [np.atleast_2d(part) for part in parts]
    arrays = [np.ascontiguousarray(a, a.dtype if a.dtype == np.float32 else float) for a in arrays]
    lengths = np.array([3 * len(arrays), *(-(-a.nbytes // 8) for a in arrays)])
    ends = np.cumsum(-(-lengths // _ALIGNMENT) * _ALIGNMENT)
    spare = np.zeros(ends[-1] + _ALIGNMENT)
    packed = spare[-spare.ctypes.data // 8 % _ALIGNMENT :][: ends[-1]]
    for index, (array, start) in enumerate(zip(arrays, ends, strict=False)):
        packed[3 * index : 3 * index + 3] = start, *array.shape
        packed[start:].view(array.dtype)[: array.size] = array.ravel()
    return packed


def _address_of(context: Any, packed: Any, start: Any) -> Any:
    """Where ``packed[start]`` is. Views made from it count no references, which makes them almost free."""

    def generate(code: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = code.make_array(signature.args[0])(code, builder, args[0]).data
        return builder.bitcast(builder.gep(data, [args[1]]), code.get_value_type(numba.types.voidptr))

    return numba.types.voidptr(packed, numba.intp), generate


_address: Any = intrinsic(_address_of)
_view: Any = numba.carray


@inline
def vector(packed: Array, index: int) -> Array:
    """Part ``index`` of a pack, flat. Like the other views, it must not outlive the pack."""
    size = int(packed[3 * index + 1] * packed[3 * index + 2])
    return _view(_address(packed, int(packed[3 * index])), size, np.float64)


@inline
def matrix(packed: Array, index: int) -> Array:
    """Part ``index`` of a pack, with its two axes."""
    shape = int(packed[3 * index + 1]), int(packed[3 * index + 2])
    return _view(_address(packed, int(packed[3 * index])), shape, np.float64)


@inline
def matrix32(packed: Array, index: int) -> Array:
    """Float32 part ``index`` of a pack, with its two axes."""
    shape = int(packed[3 * index + 1]), int(packed[3 * index + 2])
    return _view(_address(packed, int(packed[3 * index])), shape, np.float32)
