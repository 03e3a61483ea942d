import itertools
import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bayescal.readers import read_spectra


def jcamp(data, points, extra="", form="XYDATA=(X++(Y..Y))", title="one"):
    return (
        f"##TITLE={title}\n##JCAMP-DX=4.24\n##XUNITS=1/CM\n##YUNITS=ABSORBANCE\n##FIRSTX=1\n"
        f"##LASTX={points}\n##NPOINTS={points}\n{extra}##{form}\n{data}\n##END=\n"
    )


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ("1 1.5E+01 -2,3 $$ remark\n4 ?", [15, -2, 3, np.nan]),
        ("1+10-20+30", [10, -20, 30]),
        ("1A0E1e2", [10, 51, -52]),
        ("1A0J5A2", [10, 25, 12]),
        ("1A0%S2", [10] * 13),
        ("1A0UB", [10, 10, 10, 2]),
        ("1A0JT\n3A2k\n4A0", [10, 11, 12, 10]),
    ],
)
def test_jcamp_forms_of_numbers(write, data, expected):
    spectra = read_spectra(write(jcamp(data, len(expected)), "a.jdx"))["spectra"]
    assert_array_equal(spectra, [expected])
    assert (spectra.attrs["units"], spectra["wavelength"].attrs["units"]) == ("absorbance", "cm-1")


@pytest.mark.parametrize("seed", range(10))
def test_jcamp_difference_form_round_trips(write, seed):
    def packed(number, letters):
        digits = str(abs(number))
        return letters[int(digits[0]) + 9 * (number < 0)] + digits[1:]

    rng = np.random.default_rng(seed)
    values = np.repeat(rng.integers(-30, 30, 12), rng.integers(1, 25, 12)).cumsum()
    lines = []
    for start in range(0, len(values), 40):
        line = f"{start + 1}{packed(values[start], '@ABCDEFGHIabcdefghi')}"
        for step, run in itertools.groupby(np.diff(values[start : start + 41])):
            times = len(list(run))
            line += packed(step, "%JKLMNOPQRjklmnopqr") + packed(times, " STUVWXYZs") * (times > 1)
        lines.append(line)
    path = write(jcamp("\n".join(lines), len(values), "##YFACTOR=0.5 $$ half\n"), "a.dx")
    assert_array_equal(read_spectra(path)["spectra"], [values / 2])


def test_jcamp_blocks_are_named_by_title(write):
    pairs = jcamp("0.5, 5; 1, 6", 2, "##XFACTOR=2\n", "XYPOINTS=(XY..XY)", title="008")
    text = f"##TITLE=all\n##DATA TYPE=LINK\n{jcamp('1 3 4', 2, title='007')}{pairs}##END=\n"
    data = read_spectra(write(text, "a.jdx"))
    assert_array_equal(data["specimen"], ["007", "008"])
    assert_array_equal(data["spectra"], [[3, 4], [5, 6]])


def test_jcamp_pages(write):
    pages = "".join(f"##PAGE=T={k}\n##DATA TABLE=(X++(Y..Y)), XYDATA\n1 {k} 4\n" for k in (2, 6))
    text = (
        "##TITLE=run\n##JCAMP-DX=5\n##NTUPLES=IR\n##SYMBOL=X, Y, T\n##VAR_DIM=2, 2, 2\n"
        f"##FIRST=400,,\n##LAST=402,,\n##FACTOR=1, 0.5, 1\n{pages}##END NTUPLES=IR\n##END=\n"
    )
    assert_array_equal(read_spectra(write(text, "a.jdx"))["spectra"], [[1, 2], [3, 2]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (jcamp("1 1 2", 3), "2 points, but ##NPOINTS= 3"),
        (jcamp("1 1 2", 10**12), "past the limit"),
        (jcamp("1As99999999999", 3), "runs past ##NPOINTS"),
        (jcamp("1AJ\n2CJ", 3), "check value on line 10"),
        (jcamp("1 1 2", 2).removesuffix("##END=\n"), "cut short"),
        (jcamp("1,2", 1, form="PEAK TABLE=(XY..XY)"), "peak table"),
    ],
)
def test_faulty_jcamp_is_refused(write, text, message):
    with pytest.raises(ValueError, match=message):
        read_spectra(write(text, "a.jdx"))


def spc(rows, flags=0, exponent=-128, points=3, count=None, axis=b"", kind="f"):
    header = struct.pack(
        "<BBxbIddIBB", flags, 0x4B, exponent, points, 400, 404, count or len(rows), 3, 2
    )
    own_exponent = exponent if len(rows) > 1 else 0
    subfiles = (struct.pack(f"<xb30x3{kind}", own_exponent, *row) for row in rows)
    return header.ljust(512, b"\0") + axis + b"".join(subfiles) + b"a trailing log"


@pytest.mark.parametrize(
    ("options", "scale"),
    [({}, 1), ({"exponent": 33, "kind": "i"}, 2), ({"exponent": 15, "kind": "h", "flags": 1}, 0.5)],
)
def test_spc_number_formats(write, caplog, options, scale):
    data = read_spectra(write(spc([[1, -2, 3]], **options), "a.spc"))
    assert_array_equal(data["spectra"], scale * np.array([[1, -2, 3]]))
    assert_array_equal(data["wavelength"], [400, 402, 404])
    assert not caplog.records


def test_spc_with_several_spectra_on_a_listed_axis(write):
    content = spc([[1, 2, 3], [4, 5, 6]], flags=0x8C, axis=struct.pack("<3f", 9, 5, 4))
    data = read_spectra(write(content, "a.SPC"))
    assert_array_equal(data["wavelength"], [4, 5, 9])
    assert_array_equal(data["spectra"], [[3, 2, 1], [6, 5, 4]])


def opus(points=3, result=(1, 2, 3)):
    def parameter(name, kind, value):
        packed = struct.pack(("<i", "<d", "4s")[kind], value)
        return struct.pack("<4s2h", name, kind, len(packed) // 2) + packed

    status = b"".join(
        [parameter(name, 0, value) for name, value in [(b"DPF", 1), (b"NPT", points)]]
        + [parameter(name, 1, value) for name, value in [(b"FXV", 8), (b"LXV", 4), (b"CSF", 2)]]
        + [parameter(b"DXU", 2, b"WN"), b"END".ljust(8, b"\0")]
    )
    absorbance, single_channel = 0x100F, 0x0407
    blocks = {absorbance: struct.pack("<3f", *result), absorbance | 0x10: status}
    blocks |= {single_channel: struct.pack("<3f", 7, 8, 9), single_channel | 0x10: status}
    directory, start = b"", 24 + 12 * len(blocks)
    for kind, block in blocks.items():
        directory += struct.pack("<3i", kind, len(block) // 4, start)
        start += len(block)
    header = b"\n\n\xfe\xfe" + struct.pack("<d3i", 920622, 24, len(blocks), len(blocks))
    return header + directory + b"".join(blocks.values())


def test_opus_gives_the_result_unless_another_block_is_asked_for(write):
    path = write(opus(), "oil.0")
    assert_array_equal(read_spectra(path)["spectra"].sel(specimen="oil"), [6, 4, 2])
    assert_array_equal(read_spectra(path, signal="sample spectrum")["spectra"], [[18, 16, 14]])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.spc", spc([[1, 2, 3]], points=2**31), "past the limit"),
        ("a.spc", spc([[1, 2, 3]], flags=4, count=2**31), "past the limit"),
        ("a.spc", spc([[1, 2, 3]], points=10**6), "cut short"),
        ("a.spc", struct.pack("<BBhf", 0, 0x4D, 0, 1e12).ljust(300), "past the limit"),
        ("a.spc", bytes(600), "not a Galactic SPC file"),
        ("a.0", opus(points=2**31 - 1), "past the limit"),
        ("a.0", opus(points=1000), "no readable spectrum"),
        ("a.0", opus()[:-20], "past the end of the file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_false_header_is_refused(write, name, content, message):
    with pytest.raises(ValueError, match=message):
        read_spectra(write(content, name))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.spc", spc([[1, 2, 3]] * 2, flags=4)),
        ("a.0", opus()),
        ("a.jdx", jcamp("1A0JT\n3A2k\n4A0", 4).encode()),
        ("a.csv", b'title\nid,fat,400,402\n"A",<1,0.5,0.7\nB,2,0.6,0.8\n'),
        ("a.txt", b"nm;A;B\n400;0,5;1\n402;0,6;2\n404;0,7;3\n"),
    ],
    ids=["spc", "opus", "jcamp", "rows", "columns"],
)
def test_a_corrupted_file_is_read_or_refused_by_name(write, name, content):
    rng = np.random.default_rng(0)
    for _ in range(60):
        changed = bytearray(content[: rng.integers(1, 4 * len(content))])
        changed[rng.integers(min(len(changed), 300))] = rng.choice([*content, 255])
        try:
            assert read_spectra(write(bytes(changed), name))["spectra"].size
        except ValueError as error:
            assert name in str(error)
