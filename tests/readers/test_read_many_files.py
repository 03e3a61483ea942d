import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bayescal.readers import read_spectra


@pytest.fixture
def line(write):
    """Save a two-column file whose value is twice its wavelength."""

    def save(name, axis, header="x,y"):
        return write(f"{header}\n" + "".join(f"{x},{2 * x}\n" for x in axis), name)

    return save


def test_a_folder_is_read_in_natural_order_with_its_references(line, write):
    for name in ["run/s10.csv", "run/s2.csv", "run/.hidden.csv"]:
        line(name, [400, 402, 404])
    write("Taken on Monday", "run/notes.txt")
    references = write("file,fat\ns10.csv,1\ns2,2\n", "run/lab.csv")
    with pytest.warns(UserWarning, match=r"no spectra were found: 'notes.txt'"):
        data = read_spectra(references.parent, references=references)
    assert_array_equal(data["specimen"], ["s2", "s10"])
    assert_array_equal(data["fat"], [2, 1])


def test_tables_are_stacked_with_gaps_for_absent_columns(write):
    paths = [write("id,Fat,400,402\nA,1,1,2\n", "a.csv"), write("402,400\n4,3\n6,5\n", "b.csv")]
    data = read_spectra(paths)
    assert_array_equal(data["specimen"], ["A", "b_1", "b_2"])
    assert_array_equal(data["spectra"], [[1, 2], [3, 4], [5, 6]])
    assert_array_equal(data["Fat"], [1, np.nan, np.nan])


def test_nothing_to_read(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.csv"):
        read_spectra(tmp_path / "absent.csv")
    with pytest.raises(ValueError, match="no files of spectra"):
        read_spectra(tmp_path)


def test_different_axes_are_refused_by_name(line):
    paths = [line("a.csv", [400, 402, 404]), line("b.csv", [400.001, 402, 404])]
    assert read_spectra(paths).sizes["wavelength"] == 3
    with pytest.raises(ValueError, match=r"c.csv \(3 channels from 401.*a.csv.*--resample"):
        read_spectra([*paths, line("c.csv", [401, 403, 405])])


@pytest.mark.parametrize("header", ["cm-1,Absorbance", "nm,Transmittance"])
def test_different_units_are_refused_even_when_resampling(line, header):
    paths = [line("a.csv", [400, 402], "nm,Absorbance"), line("b.csv", [400, 402], header)]
    with pytest.raises(ValueError, match=r"b.csv is in .* but .*a.csv is in"):
        read_spectra(paths, resample=True)


@pytest.mark.parametrize("seed", range(10))
def test_resampling_keeps_a_line_straight_and_stays_inside_every_file(line, seed):
    rng = np.random.default_rng(seed)
    axes = [400 + rng.uniform(0, 5) + rng.uniform(1, 2) * np.arange(20) for _ in range(3)]
    data = read_spectra([line(f"{k}.csv", axis) for k, axis in enumerate(axes)], resample=True)
    axis = data["wavelength"].values
    assert max(map(min, axes)) <= axis[0] < axis[-1] <= min(map(max, axes))
    assert_allclose(data["spectra"], np.tile(2 * axis, (3, 1)))


def test_resampling_onto_a_given_axis_never_extrapolates(line):
    path = line("a.csv", [400, 402, 404])
    assert_array_equal(read_spectra(path, resample=[401, 403])["spectra"], [[802, 806]])
    with pytest.raises(ValueError, match=r"a.csv.*never extrapolated"):
        read_spectra(path, resample=[401, 405])


def test_crop_is_inclusive_recorded_and_applied_before_axes_are_compared(line):
    paths = [line("a.csv", range(400, 410, 2)), line("b.csv", range(402, 420, 2))]
    data = read_spectra(paths, crop=(406, 402))
    assert_array_equal(data["wavelength"], [402, 404, 406])
    assert data["spectra"].attrs["crop"] == [402, 406]
    with pytest.raises(ValueError, match=r"leaves nothing of .*a.csv, which has 5 channels"):
        read_spectra(paths, crop=(1, 2))
