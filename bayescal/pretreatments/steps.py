"""The built-in steps by name. Once they have learned, all act on one spectrum at a time."""

from collections.abc import Callable

import numpy as np

from bayescal._util.arrays import Array
from bayescal.inputs.spectra import FEWEST_CHANNELS
from bayescal.pretreatments import corrections
from bayescal.pretreatments.derivatives import default_window, derivative, runs_between

type Done = dict[str, Array]
"""Results that pretreatments of the same spectra can share, by name."""

PRETREATMENTS = ("raw", "snv", "d1", "d2", "snv+d1", "d2+snv")
"""The usual candidates."""
STEPS = ("raw", "snv", "d1", "d2", "log", "msc", "emsc", "detrend", "baseline", "despike")
DERIVATIVES = {"d1", "d2"}
DAMPED = "+damped"
_NOISE_ROWS = 500
# The mean square of sizes whose mean is one: pi / 2 for Gaussian noise, up to 1.7 in real spectra.
_SPIKY = 2.0


def is_pretreatment(name: str) -> bool:
    """Whether `name` is built-in steps joined by "+", such as "snv+d1"."""
    return all(step in STEPS for step in name.split("+"))


def is_defined(name: str, n_channels: int) -> bool:
    """Scatter correction and derivatives mean nothing on a handful of channels."""
    return name in ("raw", "log") or n_channels >= FEWEST_CHANNELS


def chained(*names: str) -> str:
    """The name of these pretreatments, one after another."""
    return "+".join(name for name in names if name not in ("", "raw")) or "raw"


def pretreat(
    spectra: Array,
    name: str,
    window: int | None = None,
    done: Done | None = None,
    gaps: tuple[int, ...] = (),
    learned: dict[str, Array] | None = None,
) -> Array:
    """Apply the steps of `name` from left to right. "raw" returns `spectra` itself.

    Calls on the same spectra and window can share their first steps through `done`. Steps that
    need something from the calibration's spectra take it from what `learn` gave.
    """
    done = {} if done is None else done
    if name in done:
        return done[name]
    before, _, step = name.rpartition("+")
    treated = pretreat(spectra, before, window, done, gaps, learned) if before else spectra
    known = learned or {}
    match step:
        case "snv":
            treated = corrections.standard_normal_variate(treated)
        case "d1" | "d2":
            width = window or default_window(spectra.shape[1])
            treated = derivative(treated, int(step[1]), width, gaps)
        case "log":
            treated = corrections.absorbance(treated, known[name])
        case "msc" | "emsc":
            treated = corrections.scatter_corrected(treated, known[name])
        case "detrend":
            treated = corrections.detrended(treated, known[name])
        case "baseline":
            treated = corrections.without_baseline(treated, gaps)
        case "despike":
            treated = corrections.despiked(treated, known[name], gaps)
    done[name] = treated
    return treated


def learn(
    step: str, given: Callable[[], Array], positions: Array, gaps: tuple[int, ...]
) -> Array | None:
    """What a step keeps of the spectra that it is `given`, if anything. y plays no part."""
    match step:
        case "log":
            spectra = given()
            if not corrections.has_logarithm(spectra):
                raise ValueError(
                    '"log" takes log(1/R), so it needs reflectance or transmittance, but the '
                    f"spectra go down to {spectra.min():g}. Put it first, exclude the channels "
                    "without light, or leave it out if they are absorbances already."
                )
            return corrections.learn_knee(spectra)
        case "msc" | "emsc":
            trends = corrections.polynomials(positions, 2 if step == "emsc" else 0)
            return corrections.learn_scatter(given(), trends)
        case "detrend":
            return corrections.polynomials(positions, 2)
        case "despike":
            return corrections.learn_sharpness(some_rows(given()), gaps)
    return None


def some_rows(spectra: Array) -> Array:
    """Enough rows to judge the noise by."""
    return spectra[:: -(-len(spectra) // _NOISE_ROWS)]


def roughness(spectra: Array, gaps: tuple[int, ...]) -> Array:
    """Second differences along the axis. The ends of a run repeat their neighbours'."""
    result = np.zeros(spectra.shape)
    for run in runs_between(gaps, spectra.shape[1]):
        if run.stop - run.start >= 3:
            part = result[:, run]
            part[:, 1:-1] = np.diff(spectra[:, run], 2, axis=1)
            part[:, 0], part[:, -1] = part[:, 1], part[:, -2]
    return result


def looks_spiky(spectra: Array, gaps: tuple[int, ...]) -> bool:
    """Whether a few cells hold most of the roughness, and not whole channels or spectra."""
    rough = roughness(spectra, gaps)
    size = np.abs(rough - rough.mean(axis=0))
    for axis in (0, 1):
        size /= size.mean(axis=axis, keepdims=True) + 1e-300
    return bool(np.mean(size**2) > _SPIKY)


def damping(spectra: Array, gaps: tuple[int, ...] = ()) -> tuple[Array, float]:
    """A factor for each channel that mutes those far noisier than the median one.

    Also returns the channels' root mean square noise over the median channel's. Noise is judged
    by second differences along the axis, spread over a derivative's window. y plays no part.
    """
    variances = roughness(some_rows(spectra), gaps).var(axis=0)
    width = default_window(spectra.shape[1]) + 2
    noise = np.concatenate(
        [
            np.convolve(np.pad(run, width // 2, mode="edge"), np.ones(width), mode="valid")
            for run in np.split(variances, gaps)
        ]
    )
    if not noise.any():
        return np.ones(len(noise)), 1.0
    noise /= np.median(noise[noise > 0])
    return 1 / np.hypot(1, noise / 3), float(np.sqrt(noise.mean()))
