import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from featmill import BadFile
from featmill.formats.images.decoder import ImageDecoder
from featmill.formats.images.grids import read_grid

GREY = (np.arange(24).reshape(4, 6) * 11).astype(np.uint8)


def saved(picture, format="PNG", **options):
    file = io.BytesIO()
    picture.save(file, format, **options)
    return file.getvalue()


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def grid(array, format="%d", separator=","):
    file = io.BytesIO()
    np.savetxt(file, array, format, separator)
    return file.getvalue()


def decoded(data, **settings):
    return ImageDecoder(**settings)(data, "").pixels[0]


def palette():
    picture = Image.fromarray(255 - GREY).convert("P")
    picture.putpalette([level for n in range(256) for level in [255 - n] * 3])
    return picture


def rotated():
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(Image.fromarray(np.rot90(GREY)), exif=exif)


@pytest.mark.parametrize(
    "data",
    [
        saved(Image.fromarray(GREY).convert("RGB"), "BMP"),
        saved(palette()),
        saved(Image.fromarray(GREY).convert("CMYK"), "TIFF"),
        saved(Image.fromarray(GREY.astype(np.uint16) * 257)),
        saved(Image.fromarray(GREY.astype(np.uint16) * 257), "PPM"),
        saved(Image.fromarray(np.dstack([GREY * 0] * 3 + [255 - GREY]))),
        rotated(),
        npy(np.asfortranarray(GREY.astype(">f4"))),
        npy(np.dstack([GREY] * 3)),
        grid(GREY, "%.18e", " "),
        grid(GREY, "%4d", "\t"),
        grid(GREY, "%.1f", ";").replace(b".", b","),
        grid(GREY).decode().replace("\n", ",\r\n\r\n").encode("utf-16"),
        b"Digit seven\n" + grid(GREY),
        b",0,1,2,3,4,5\n" + grid(np.column_stack([range(4), GREY])),
    ],
    ids=range(15),
)
def test_image_comes_out_as_it_looks(data):
    image = decoded(data)
    assert image.dtype == np.uint8
    assert np.array_equal(image, GREY)


def test_resize_equals_pillows():
    picture = Image.fromarray(GREY)
    assert np.array_equal(decoded(saved(picture), resize=(3, 9)), picture.resize((3, 9)))


@given(
    arrays(float, (3, 4), elements=st.floats(-1e6, 1e6)),
    st.sampled_from(["%d", "%.3f", "%g", "%.18e", "%.17g", "%.12f", "%.5E"]),
    st.sampled_from([",", " ", ", "]),
)
def test_text_grid_equals_loadtxt(array, format, separator):
    data = grid(array, format, separator)
    assert np.array_equal(read_grid(data), np.loadtxt(io.BytesIO(data), delimiter=separator[0]))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"1,2,3\n4,5\n6,7,8\n", "line 2, column 3"),
        (b"1,2,3\n4,,6\n6,7,8\n", "line 2, column 2: the cell is empty"),
        (b"1 2 3\n4 5 x\n6 7 8\n", "line 2, column 3: 'x' is not a number"),
        (npy(np.array([[1, np.nan], [2, 3]])), "row 1, column 2"),
        (npy(np.array([{}, {}])), "not numbers"),
        (npy(GREY)[:-1], "cut short"),
        (saved(Image.fromarray(GREY))[:-30], "cut short"),
        (b"", "empty file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_image_is_named_with_its_cause(data, cause):
    with pytest.raises(BadFile, match=cause):
        decoded(data)
