"""A fitted inverse model as labelled arrays to look at: r(y), the noise, and the CV surface."""

from dataclasses import dataclass, is_dataclass
from functools import cached_property

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from bayescal._util.arrays import Array
from bayescal.core.decomposition import Decomposition
from bayescal.inputs.calibration_set import CalibrationSet
from bayescal.inputs.spectra import WAVELENGTH, refuse_non_finite
from bayescal.inverse.model import InverseModel
from bayescal.inverse.projection import Projections
from bayescal.inverse.spectral_model import Described
from bayescal.posterior.analyte import Analyte
from bayescal.pretreatments.view import View


def heaviest_view(model: InverseModel) -> View:
    """The pretreatment of the candidate with the most weight."""
    name = model.surface.views[model.surface.weights.max(axis=(1, 2)).argmax()]
    return next(each.view for each in model.spectral if each.view.name == name)


def pretreatments_of(model: object) -> list[str]:
    """The pretreatments with weight, heaviest first, in the inverse model within any `Model`."""
    if isinstance(model, InverseModel) and isinstance(model.read, Projections):
        weights = model.surface.weights.max(axis=(1, 2))
        return [model.surface.views[i] for i in np.argsort(-weights, kind="stable") if weights[i]]
    parts = vars(model).values() if is_dataclass(model) else ()
    return next(filter(None, map(pretreatments_of, parts)), [])


@dataclass
class Description:
    """Of the heaviest candidate, where the model averages several."""

    analyte: Analyte[InverseModel]
    data: CalibrationSet

    @property
    def _units(self) -> dict[str, str]:
        units = self.analyte.reference.units
        return {"units": units} if units else {}

    @cached_property
    def surface(self) -> xr.DataArray:
        surface, scale = self.analyte.model.surface, self.analyte.scale.unit
        dims = ("pretreatment", "bandwidth", "n_components")
        coords = {
            "pretreatment": surface.views,
            "bandwidth": ("bandwidth", surface.bandwidths * scale, self._units),
            "n_components": surface.n_components,
            "weight": (dims, surface.weights),
        }
        is_error = surface.is_error
        loss = surface.loss * scale if is_error else surface.loss + np.log(scale)
        attrs = (
            {"long_name": "RMSECV", **self._units}
            if is_error
            else {"long_name": "negative log density"}
        )
        return xr.DataArray(loss, coords, dims, "loss", attrs)

    @cached_property
    def heaviest(self) -> dict[str, xr.DataArray]:
        weight = self.surface["weight"]
        position = np.unravel_index(weight.values.argmax(), weight.shape)
        return {
            str(dim): xr.DataArray(weight[dim].values[index], name=dim)
            for dim, index in zip(weight.dims, position, strict=True)
        }

    @cached_property
    def _model(self) -> Described:
        view = heaviest_view(self.analyte.model)
        return next(model for model in self.analyte.model.spectral if model.view is view)

    @property
    def _view(self) -> View:
        return self._model.view

    def _axis(self, width: int) -> xr.Variable:
        axis = self.data.axis.coordinate()
        return axis if len(axis) == width else xr.Variable(WAVELENGTH, np.arange(width))

    def _signal_units(self) -> dict[str, str]:
        units = self.data.axis.signal_units
        return {"units": units} if units and self._view.pretreatment.name == "raw" else {}

    def regression_curve(self, y: ArrayLike | None = None) -> xr.DataArray:
        values = self.analyte.reference.values
        y = np.linspace(values.min(), values.max(), 101) if y is None else np.ravel(y)
        r = self._model.r(self.analyte.scale.forward(y))
        r /= self._view.root_weights(r.shape[1])
        coords = {"y": ("y", y, self._units), WAVELENGTH: self._axis(r.shape[1])}
        return xr.DataArray(r, coords, name="r", attrs=self._signal_units())

    def eigenpairs(self) -> xr.Dataset:
        noise = self._model.noise()
        d = len(noise.axes)
        functions = noise.axes.T / self._view.root_weights(d) * np.sqrt(d)
        largest = np.take_along_axis(functions, np.abs(functions).argmax(axis=1)[:, None], axis=1)
        return xr.Dataset(
            {
                "eigenvalues": ("component", noise.variances / d),
                "eigenfunctions": (("component", WAVELENGTH), functions * np.sign(largest)),
            },
            {"component": np.arange(1, len(functions) + 1), WAVELENGTH: self._axis(d)},
        )

    def pretreated(self, spectra: xr.DataArray) -> xr.DataArray:
        refuse_non_finite(spectra)
        rows = self._view.pretreatment(spectra.values.reshape(-1, spectra.shape[-1]).astype(float))
        coords = dict(spectra.isel({WAVELENGTH: 0}, drop=True).coords)
        return xr.DataArray(
            rows.reshape(*spectra.shape[:-1], -1),
            coords | {WAVELENGTH: self._axis(rows.shape[1])},
            spectra.dims,
            self._view.name,
            self._signal_units(),
        )

    def residuals(self, spectra: xr.DataArray) -> xr.DataArray:
        """The part of each spectrum outside the calibration's main directions, r's among them."""
        kept = np.delete(self.analyte.rows, self.analyte.model.set_aside)
        standards = self._view.pretreatment(self.data.spectra[kept])
        decomposition = Decomposition.of_rows(standards, np.empty((len(standards), 0)))
        # Few directions keep a local fault from being smeared along the whole axis.
        most = min(len(decomposition.eigenvalues) // 3, 10)
        main = decomposition.leading(min(self.heaviest["n_components"].item() + 1, most))

        def unexplained(rows: Array) -> Array:
            centred = rows - decomposition.mean
            return centred - centred @ main @ main.T

        usual = unexplained(standards).std(axis=0)
        treated = self.pretreated(spectra)
        scaled = unexplained(treated.values) / np.maximum(usual, 0.01 * usual.mean() + 1e-300)
        return xr.DataArray(scaled, treated.coords, treated.dims, "residual")
