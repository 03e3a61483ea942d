import json
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from spectra import band, uniform

import bayescal as bc
from bayescal.model_file import container

pytestmark = pytest.mark.filterwarnings("ignore::bayescal.notices.BayescalWarning")
# Released files and what they predicted. They are never written again.
RELEASED = Path(__file__).parent / "released"
Y = uniform(30)
X = pd.DataFrame(band(Y, 0.1), [f"00{row}" for row in range(30)], np.arange(1100.0, 1140, 2))
NEW = band([2, 7, 14], 0.1, seed=1)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "fat.nc"
    bc.InverseCalibration().fit(X, Y).save(path)
    return path


@pytest.fixture
def copy(saved, tmp_path):
    return Path(shutil.copy(saved, tmp_path))


@pytest.mark.parametrize(
    "model",
    [
        bc.InverseCalibration(
            prior=stats.gamma(2, scale=3), bounds={"fat g/100 g": (0, None), "µ": None}
        ),
        bc.InverseCalibration.published(),
        bc.StackedCalibration(),
    ],
)
def test_a_loaded_model_is_the_same_model(model, tmp_path):
    y = pd.DataFrame({"fat g/100 g": Y, "µ": np.where(Y > 1, 2 * Y, np.nan)}, X.index)
    model.fit(X, y).save(tmp_path / "model.nc")
    loaded = bc.load(tmp_path / "model.nc")
    tables = [m.predict_posterior(NEW).summary() for m in (model, loaded, clone(loaded).fit(X, y))]
    for table in tables[1:]:
        pd.testing.assert_frame_equal(table, tables[0], rtol=1e-9)
    pd.testing.assert_frame_equal(*(m.held_out("µ")[0].summary() for m in (model, loaded)))
    with pytest.raises(ValueError, match="is not the calibration's"):
        loaded.predict(X.rename(columns=lambda wavelength: wavelength + 1))


def test_any_netcdf_reader_sees_the_calibration_data(saved):
    with xr.open_dataset(saved) as file:
        assert file.attrs["format_version"] == container.FORMAT_VERSION
        assert file.attrs["bayescal_version"] == bc.__version__
        np.testing.assert_array_equal(file["spectra"], X)
        np.testing.assert_array_equal(file["reference"][:, 0], Y)
        assert list(file["specimen"].values) == list(X.index)


def test_released_files_predict_as_they_did_without_pymc():
    script = (
        "import json, sys, warnings, bayescal as bc\n"
        "warnings.simplefilter('ignore')\n"
        "X, paths = json.load(sys.stdin)\n"
        "tables = [bc.load(path).predict_posterior(X).summary().iloc[:, :5] for path in paths]\n"
        "assert not {'pymc', 'pytensor', 'arviz', 'matplotlib'} & set(sys.modules)\n"
        "print(json.dumps([table.values.tolist() for table in tables]))"
    )
    expected = json.loads((RELEASED / "version-1-predictions.json").read_text())
    assert len(expected) == len(list(RELEASED.glob("version-1-*.nc"))) >= 4
    request = json.dumps([NEW.tolist(), [str(RELEASED / name) for name in expected]])
    output = subprocess.check_output([sys.executable, "-c", script], input=request, text=True)
    for found, (name, released) in zip(json.loads(output), expected.items(), strict=True):
        # The rows are NEW's for each analyte, and the columns plug-in, mean, sd, lower and upper.
        found, released = (np.reshape(table, (3, -1, 5)) for table in (found, released))
        moved = np.abs(found - released) / released[..., 2:3]
        assert moved[:2, :, :3].max() < 0.25, name
        assert moved[:2, :, 3:].max() < 0.5, name
        # The last spectrum is beyond the standards, where its interval may have grown.
        assert moved[2, :, 1].max() < 1, name


@pytest.mark.parametrize(
    "path", sorted(RELEASED.glob("version-1-*.nc")), ids=lambda path: path.name
)
def test_released_files_open_whole_and_save_again(path, tmp_path):
    model = bc.load(path)
    assert len(bc.validate(model).specimens) == 30 * len(model.analytes_)
    model.save(tmp_path / "again.nc")
    np.testing.assert_array_equal(bc.load(tmp_path / "again.nc").predict(NEW), model.predict(NEW))


@pytest.mark.parametrize(
    "path", sorted(RELEASED.glob("version-2-*.nc")), ids=lambda path: path.name
)
def test_files_of_format_2_predict_their_own_spectra_as_they_did(path):
    model, expected = (
        bc.load(path),
        json.loads((RELEASED / "version-2-predictions.json").read_text()),
    )
    table = model.predict_posterior(model.data_.axis.wrap(model.data_.spectra[:3])).summary()
    # The quadrature is not in the file, and is good to 1% of an sd.
    errors = (table.iloc[:, :5] - np.array(expected[path.name])).div(table["sd"], axis=0)
    np.testing.assert_allclose(errors, 0, atol=0.01)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (bc.InverseCalibration(pretreatments=PCA(3)), "PCA"),
        (bc.StackedCalibration([Ridge()]), "Ridge"),
    ],
)
def test_a_users_component_is_refused_by_name_and_nothing_is_lost(model, name, copy):
    before = copy.read_bytes()
    with pytest.raises(ValueError, match=f"Cannot save {name}"):
        model.fit(X, Y).save(copy)
    assert copy.read_bytes() == before


DAYS = pd.date_range("2024-01-01", periods=30)


@pytest.mark.parametrize(
    "index",
    [
        DAYS,
        DAYS.date,
        DAYS.to_pydatetime().astype(object),
        DAYS.tz_localize("Europe/Paris"),
        DAYS.to_period("M"),
        pd.MultiIndex.from_arrays([DAYS.date, range(30)]),
    ],
)
def test_an_index_of_dates_comes_back(index, tmp_path):
    model = bc.InverseCalibration(pretreatments="raw").fit(X.set_axis(index), Y)
    model.save(tmp_path / "model.nc")
    assert list(bc.load(tmp_path / "model.nc").data_.names) == list(model.data_.names)


def test_ids_of_other_kinds_come_back_as_text(tmp_path):
    ids = [uuid.UUID(int=row) for row in range(30)]
    bc.InverseCalibration(pretreatments="raw").fit(X.set_axis(ids), Y).save(tmp_path / "model.nc")
    assert list(bc.load(tmp_path / "model.nc").data_.names) == list(map(str, ids))


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_write_that_fails_raises_and_leaves_the_old_file(copy):
    script = (
        "import gc, resource, sys, bayescal as bc\n"
        "model = bc.load(sys.argv[1])\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))\n"
        "try:\n    model.save(sys.argv[1])\n"
        "except OSError as error:\n    print(error)\n"
        "gc.collect()"
    )
    before = copy.read_bytes()
    output = subprocess.check_output([sys.executable, "-c", script, copy], text=True)
    assert f"Cannot write {copy}: File too large" in output
    assert {path.name: path.read_bytes() for path in copy.parent.iterdir()} == {"fat.nc": before}


@pytest.mark.parametrize("share", [0.01, 0.5, 0.99])
def test_a_truncated_file_is_refused(copy, share):
    content = copy.read_bytes()
    copy.write_bytes(content[: int(share * len(content))])
    with pytest.raises(ValueError, match="truncated or damaged"):
        bc.load(copy)


def test_a_changed_number_is_noticed(copy):
    with h5py.File(copy, "r+") as file:
        file["float64"][100] += 1
    with pytest.raises(ValueError, match="checksum"):
        bc.load(copy)


def test_foreign_and_newer_files_are_refused(copy, tmp_path):
    X.to_csv(tmp_path / "table.csv")
    xr.Dataset({"a": 1}).to_netcdf(tmp_path / "other.nc", engine="h5netcdf")
    for name in ("table.csv", "other.nc"):
        with pytest.raises(ValueError, match="not a bayescal model file"):
            bc.load(tmp_path / name)
    with h5py.File(copy, "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(ValueError, match=r"newer format \(version 99.*Upgrade"):
        bc.load(copy)


def test_a_small_file_that_claims_a_huge_array_is_refused(copy):
    with h5py.File(copy, "r+") as file:
        del file["spectra"]
        file.create_dataset("spectra", (10**7, 10**5), float, chunks=(10, 10))
    with pytest.raises(ValueError, match="claims more bytes"):
        bc.load(copy)


@pytest.mark.parametrize(
    "state",
    [
        {"is": "os.getcwd", "id": 0, "has": {}},
        {"is": "inverse_calibration", "id": 0, "has": {"predict": 1}},
        {"is": "inverse_calibration", "id": 0, "has": {"bandwidth_": 1}},
        {"is": "distribution", "id": 0, "has": {"name": "describe", "args": [[1]], "kwds": []}},
    ],
)
def test_a_file_cannot_name_code(copy, state):
    with h5py.File(copy, "r+") as file:
        del file["state"]
        file["state"] = np.frombuffer(json.dumps(state).encode(), np.uint8)
        file.attrs["crc32"] = container._checksum(
            {name: file[name][()] for name in file}, container._attribute(file, "fingerprint")
        )
    with pytest.raises(
        ValueError, match=r"damaged.*(getcwd|unexpected keyword|replace|not a distribution)"
    ):
        bc.load(copy)
