"""Bringing blocks of spectra onto one ascending axis."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from bayescal import limits
from bayescal.readers.block import Block
from bayescal.readers.messages import listing

# Axes are the same if they differ by less than this share of a step, as rounding in an export does.
_TOLERANCE = 0.01


def share_axis(
    blocks: list[Block], crop: tuple[float, float] | None, resample: bool | ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """The common axis, and the values of all the blocks on it."""
    blocks = [_ascending(block) for block in blocks]
    if resample is False or resample is None:
        blocks = [_cropped(block, crop) for block in blocks]
        _refuse_different_axes(blocks)
        axis = blocks[0].axis
    else:
        axis = _overlap(blocks) if resample is True else _given_axis(resample)
        axis = axis[_within(axis, crop, "the resampled axis")]
    limits.check_shape("The files together", sum(len(block.values) for block in blocks), len(axis))
    parts = [_on_axis(block, axis) for block in blocks]
    values = parts[0] if len(parts) == 1 else np.concatenate(parts)
    return axis, np.ascontiguousarray(values, dtype=float)


def _ascending(block: Block) -> Block:
    axis = np.asarray(block.axis, dtype=float)
    if not axis.size or not np.isfinite(axis).all():
        raise ValueError(f"{block.source} has no usable wavelengths. Export it again.")
    order = np.argsort(axis)
    repeated = axis[order][1:][np.diff(axis[order]) == 0]
    if repeated.size:
        raise ValueError(
            f"{block.source} has the wavelength {repeated[0]:g} more than once. Export the axis "
            "with more digits, or remove the repeat."
        )
    values = block.values if np.all(np.diff(axis) > 0) else block.values[:, order]
    return replace(block, axis=axis[order], values=values)


def _within(axis: np.ndarray, crop: tuple[float, float] | None, source: str) -> slice:
    if crop is None:
        return slice(None)
    start, stop = np.searchsorted(axis, crop[0]), np.searchsorted(axis, crop[1], side="right")
    if start == stop:
        raise ValueError(
            f"Cropping to {crop[0]:g}-{crop[1]:g} leaves nothing of {source}, which has "
            f"{_describe(axis)}. Give the range in the units of the axis."
        )
    return slice(start, stop)


def _cropped(block: Block, crop: tuple[float, float] | None) -> Block:
    kept = _within(block.axis, crop, block.source)
    return replace(block, axis=block.axis[kept], values=block.values[:, kept])


def _describe(axis: np.ndarray) -> str:
    return f"{len(axis)} channels from {axis[0]:.7g} to {axis[-1]:.7g}"


def _slack(axis: np.ndarray) -> float:
    return _TOLERANCE * float(np.median(np.diff(axis))) if len(axis) > 1 else 0.0


def _same(one: np.ndarray, other: np.ndarray) -> bool:
    return one.shape == other.shape and bool(np.abs(one - other).max() <= _slack(one))


def _refuse_different_axes(blocks: list[Block]) -> None:
    first = blocks[0]
    odd = [block for block in blocks if not _same(first.axis, block.axis)]
    if odd:
        others = f" So are {listing((block.source for block in odd[1:]), 5)}." if odd[1:] else ""
        raise ValueError(
            f"{odd[0].source} ({_describe(odd[0].axis)}) is on a different axis from "
            f"{first.source} ({_describe(first.axis)}).{others} Pass resample=True (--resample) "
            "to interpolate them onto one axis."
        )


def _overlap(blocks: list[Block]) -> np.ndarray:
    """The first block's axis, where every block covers it."""
    axis = blocks[0].axis
    for block in blocks:
        axis = axis[_covers(block, axis)]
        if not axis.size:
            raise ValueError(
                f"{block.source} ({_describe(block.axis)}) shares no wavelengths with the spectra "
                "before it, so they cannot be resampled onto one axis. Read it separately."
            )
    return axis


def _given_axis(resample: ArrayLike) -> np.ndarray:
    axis = np.asarray(resample, dtype=float)
    if axis.ndim != 1 or not axis.size or not np.isfinite(axis).all():
        raise ValueError("resample must be True, False or a one-dimensional array of wavelengths.")
    return np.unique(axis)


def _covers(block: Block, axis: np.ndarray) -> np.ndarray:
    slack = _slack(block.axis)
    return (axis >= block.axis[0] - slack) & (axis <= block.axis[-1] + slack)


def _on_axis(block: Block, axis: np.ndarray) -> np.ndarray:
    if _same(axis, block.axis):
        return block.values
    if not _covers(block, axis).all():
        raise ValueError(
            f"{block.source} ({_describe(block.axis)}) does not cover the axis to resample onto "
            f"({_describe(axis)}), and spectra are never extrapolated. Crop to the shared range."
        )
    return np.array([np.interp(axis, block.axis, spectrum) for spectrum in block.values])
