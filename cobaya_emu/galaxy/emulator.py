"""Galaxy tables from the emulators.

The loop blocks are quadratic in the linear spectrum. So their process takes that spectrum's principal
components as its inputs, and has a quadratic covariance. It needs no cosmological parameter, and serves
whatever the linear emulator gives.
"""

from functools import cache
from os import PathLike

import numpy as np

from cobaya_emu.cosmology import background as bg
from cobaya_emu.cosmology import grid, linear
from cobaya_emu.cosmology.model import Cosmology
from cobaya_emu.emulation.domain import Domain
from cobaya_emu.emulation.kernels import Array, dot, exp, kernel, matrix, pack, vector
from cobaya_emu.emulation.process import predict
from cobaya_emu.emulation.weights import Weights, naming, shipped
from cobaya_emu.galaxy import table as layout

K_MAX = 0.5  # 1/Mpc
SPECTRA = ("smooth", "full")


class LoopModel:
    """Trained weights of the loop blocks: ``packed`` for the kernels, and their ``domain``."""

    def __init__(self, weights: Weights) -> None:
        self.domain = Domain("the galaxy emulator", weights.domain, bg.COLUMNS)
        for name in SPECTRA:
            process, expected = weights.processes[name], layout.BLOCK_COUNT * layout.NODES
            if (*weights.arrays[name].shape, process.mean.size) != (
                process.centre.size + 1,
                grid.SIZE,
                expected,
            ):
                raise ValueError("its arrays do not fit the k grid")
        self.packed = pack([pack([weights.arrays[n], weights.processes[n].packed]) for n in SPECTRA])

    def linear_for(self, cosmo: Cosmology) -> Array:
        """The packed linear emulator of ``cosmo``, once it is found to be inside both domains."""
        model = cosmo.linear_model
        self.domain.check(cosmo.rows)
        return model.packed

    def tables(self, cosmo: Cosmology, z: Array) -> Array:
        """The tables [z, row, node] of a single cosmology, at redshifts within ``mapping.Z_MAX``."""
        return _emulate_tables(cosmo.rows, self.linear_for(cosmo), self.packed, z, cosmo.pending_summary())


@cache
def _shipped_model() -> LoopModel:
    return load_model(shipped("loops.npz"))


def load_model(path: str | PathLike[str] | None = None) -> LoopModel:
    """A loop emulator from its weights file; the shipped one by default."""
    if path is None:
        return _shipped_model()
    weights = Weights.load(path, "loops")
    with naming(path):
        return LoopModel(weights)


@kernel
def _emulate_blocks(model: Array, power: Array, stretch: float, blocks: Array) -> None:
    """Write the blocks [block, node] of ``power``. The projector's first row measures its amplitude."""
    projector = matrix(model, 0)
    amplitude = dot(power, projector[0])
    components = np.empty(len(projector) - 1)
    for c in range(components.size):
        components[c] = dot(power, projector[c + 1]) / amplitude
    flat = blocks.reshape(blocks.size)
    predict(vector(model, 1), components, flat)
    scale = amplitude**2 / stretch**3
    for i in range(flat.size):
        flat[i] *= scale


@kernel
def fill_spectra(s: linear.Solution, loops: Array, z: float, table: Array) -> Array:
    """Write all of a table but σ8 and σ12, and return the linear spectrum on the whole grid."""
    full, smooth = np.empty(grid.SIZE), np.empty(grid.SIZE)
    rate = linear.log_power(s, z, full, smooth[:0])[1]
    linear.log_wiggles(s, smooth)
    for i in range(grid.SIZE):
        smooth[i] = exp(full[i] - smooth[i])
    linear.exponentiate(full)
    for i in range(layout.NODES):
        table[layout.SMOOTH, i], table[layout.FULL, i] = smooth[i], full[i]
    layout.start_header(table, smooth, full, s.stretch, 1, rate, K_MAX)
    distance = bg.transverse_distance(s.row, bg.comoving_distance(s.row, s.history, z))
    layout.set_epoch(table, z, bg.hubble(s.row, z), distance, s.row[bg.H0] / 100)
    _emulate_blocks(vector(loops, 0), smooth, s.stretch, table[layout.SMOOTH + 1 : layout.FULL])
    _emulate_blocks(vector(loops, 1), full, s.stretch, table[layout.FULL + 1 :])
    return full


@kernel
def fill_table(s: linear.Solution, loops: Array, z: float, table: Array) -> None:
    """Write the table of one cosmology at redshift z."""
    layout.set_amplitudes(table, fill_spectra(s, loops, z, table))


@kernel
def _emulate_tables(rows: Array, model: Array, loops: Array, z: Array, summary: Array) -> Array:
    """The tables [z, row, node] of the first cosmology of ``rows``.

    Also writes ``linear.SUMMARY`` to ``summary`` [1, quantity], which saves solving twice in a chain.
    """
    s = linear.solve(rows[0], model)
    tables = np.empty((z.size, layout.ROWS, layout.NODES))
    for i in range(z.size):
        fill_table(s, loops, z[i], tables[i])
    linear.summarise(s, summary[0])
    return tables
