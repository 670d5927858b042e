import struct
import zlib

import numpy as np
import pytest
from PIL import Image

import featmill
from featmill import BadFile
from featmill.formats.images.decoder import ImageDecoder
from tests.formats.test_images import GREY, decoded, grid, npy, saved
from tests.making import put, run

RAMP = np.linspace(0, 1, 256).reshape(16, 16)
PICTURE = Image.fromarray(np.rint(RAMP * 255).astype(np.uint8))


def tiff(samples, tags=(), deflated=False, data=None):
    """One strip, in the samples' own byte order, which Pillow does not write."""
    order = ">" if samples.dtype.byteorder == ">" else "<"
    data = data or (zlib.compress(samples.tobytes()) if deflated else samples.tobytes())
    height, width, channels = np.atleast_3d(samples).shape
    entries = {
        256: width,
        257: height,
        258: 8 * samples.itemsize,
        259: 8 if deflated else 1,
        262: 2 if channels == 3 else 1,
        273: 8,
        277: channels,
        279: len(data),
        339: "uif".index(samples.dtype.kind) + 1,
    } | dict(tags)
    head = (b"MM\0*" if order == ">" else b"II*\0") + struct.pack(f"{order}I", 8 + len(data))
    table = [struct.pack(f"{order}HHIHH", tag, 3, 1, n, 0) for tag, n in sorted(entries.items())]
    return head + data + struct.pack(f"{order}H", len(table)) + b"".join(table) + bytes(4)


@pytest.mark.parametrize("deflated", [False, True])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    ("dtype", "low", "high", "white"),
    [
        ("f4", 0, 0.5, 1),
        ("f4", -1, 900, 1),
        ("f8", 0, 1.25, 1),
        ("u2", 0, 1023, 65_535),
        ("i1", -128, 127, 255),
        ("i2", -1000, 3000, 65_535),
        ("i4", 0, 255, 65_535),
        ("u4", 0, 2**32 - 1, 65_535),
    ],
)
def test_white_follows_from_the_type_and_no_level_is_lost(dtype, low, high, white, order, deflated):
    samples = (low + RAMP * (high - low)).astype(order + dtype)
    image = decoded(tiff(samples, deflated=deflated))
    np.testing.assert_allclose(image, samples.astype(float) * 255 / white, rtol=1e-6)


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), (">u2", 65_535), ("f4", 1)])
def test_white_is_zero(dtype, white):
    image = decoded(tiff((RAMP * white).astype(dtype), {262: 0}))
    np.testing.assert_allclose(image, 255 - RAMP * 255, atol=1.01)


def test_twelve_bits_reach_white():
    packed = tiff(np.zeros((2, 2), "u2"), {258: 12}, data=bytes.fromhex("000555aaafff"))
    assert decoded(packed).tolist() == [[0, 85], [170, 255]]


@pytest.mark.parametrize("deflated", [False, True])
@pytest.mark.parametrize("dtype", ["<u2", ">u2"])
def test_dim_colour_of_sixteen_bits_keeps_its_levels(dtype, deflated):
    samples = (np.dstack([RAMP, 1 - RAMP, RAMP / 2]) * 1023).astype(dtype)
    np.testing.assert_allclose(decoded(tiff(samples, (), deflated), color="rgb"), samples / 257)


def test_resizing_sixteen_bits_stays_between_black_and_white():
    image = decoded(tiff(((RAMP > 0.5) * 65_000).astype("u2")), resize=(40, 40))
    assert (image.min(), image.max()) == (0, 255)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
def test_odd_exif_tag_refuses_nothing_and_the_picture_is_upright(format):
    turned = struct.pack("<HHII", 274, 3, 1, 6)
    resolution_as_text = struct.pack("<HHI4s", 283, 2, 4, b"300\0")
    exif = b"Exif\0\0II*\0\x08\0\0\0\2\0" + turned + resolution_as_text + bytes(4)
    plain = decoded(saved(PICTURE, format))
    assert np.array_equal(decoded(saved(PICTURE, format, exif=exif)), np.rot90(plain, -1))
    assert np.array_equal(decoded(saved(PICTURE, format, exif=b"Exif\0\0" + b"?" * 9)), plain)


def test_every_format_is_read_under_its_suffix_or_none():
    suffixes = "jpe pnm jp2 j2k apng mpo tga pcx ico dib avif qoi sgi dds"
    for number, suffix in enumerate(suffixes.split()):
        PICTURE.convert("RGB").save(path := put(f"in/{number}.{suffix}", b""))
        put(f"in/bare{number}", path.read_bytes())
        put(f"in/odd{number}.dat", path.read_bytes())
    put("in/download.jpg_large", saved(PICTURE, "JPEG"))
    put("in/labels.mat", b"MATLAB 5.0 MAT-file")
    put("in/LICENSE", "Free to use.")
    X, _ = featmill.build("images", "in", split="none").xy()
    assert len(X) == 43
    assert np.abs(X - np.ravel(PICTURE)).max() < 8


def test_postscript_is_never_given_to_pillow(monkeypatch):
    data = saved(PICTURE, "EPS")
    monkeypatch.setattr("PIL.EpsImagePlugin.EpsImageFile._open", lambda self: pytest.fail("opened"))
    with pytest.raises(BadFile):
        decoded(data + bytes(8))
    with pytest.raises(BadFile):
        decoded(b"\xc5\xd0\xd3\xc6" + bytes(26) + data)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (bytes(500), "^not a picture"),
        (b'{"error": "no such key", "code": 404}', "^not a picture but JSON"),
        (b"404\n", "^not a picture but text"),
        (tiff(GREY, {50706: 1}), "camera's raw"),
        (tiff(GREY, {254: 1, 330: 8}), "camera's raw"),
        (tiff(np.array([[0, 1], [np.nan, 1]], "f4")), "row 2, column 1: the pixel is NaN"),
        (b"FUJIFILMCCD-RAW " + bytes(99), "camera's raw"),
        (b"\0\0\0\x18ftypcrx " + bytes(99), "camera's raw"),
        (b"%!PS-Adobe-3.0 EPSF-3.0", "PostScript"),
    ],
    ids=range(9),
)
def test_what_is_no_picture_is_called_what_it_is(data, cause):
    with pytest.raises(BadFile, match=cause):
        decoded(data)


def test_only_text_loses_a_first_row_that_numbers_the_columns():
    array = np.vstack([np.arange(9), np.ones((9, 9))])
    assert decoded(grid(array)).shape == (9, 9)
    assert np.array_equal(decoded(npy(array)), array)


def test_further_pages_and_values_past_white_are_said_also_from_the_cache(capsys):
    for format in ("GIF", "TIFF"):
        data = saved(PICTURE, format, save_all=True, append_images=[PICTURE.rotate(90)])
        assert np.array_equal(decoded(put(f"in/a.{format}", data).read_bytes()), PICTURE)
    put("in/hot.tif", tiff((RAMP * 2).astype("f4")))
    put("in/one.png", saved(PICTURE))
    for seed in (1, 2):
        featmill.build("images", "in", split="none", seed=seed)
        said = capsys.readouterr().err
        assert "first page or frame of 2 files: a.GIF, a.TIFF." in said
        assert "white (255) in 1 file: hot.tif." in said


def test_no_decoder_speaks_on_the_terminal():
    put("in/garbled.tif", tiff(GREY, deflated=True, data=b"not deflated"))
    put("in/bands.tif", tiff(GREY, {277: 200}))
    put("in/exif.jpg", saved(PICTURE, "JPEG", exif=b"Exif\0\0II*\0\x08\0\0\0\x09\0"))
    lines = run("build", "images", "in").stderr.splitlines()
    starts = [line.split()[0] for line in lines]
    assert starts == ["Error:", "bands.tif:", "garbled.tif:", "Replace"]


def test_hash_is_of_the_colours_whatever_is_asked_for():
    data = saved(Image.fromarray(np.dstack([GREY, GREY, 255 - GREY])))
    assert ImageDecoder()(data, "").hashes == ImageDecoder((2, 2), "rgb")(data, "").hashes


def test_png_of_sixteen_bits_in_colour_keeps_its_levels_on_white():
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    row = np.array([[100, 200, 300, 65_535], [5, 5, 5, 0]], ">u2").tobytes()
    header = b"IHDR" + struct.pack(">IIBBBBB", 2, 1, 16, 6, 0, 0, 0)
    chunks = map(chunk, [header, b"IDAT" + zlib.compress(b"\0" + row), b"IEND"])
    image = decoded(b"\x89PNG\r\n\x1a\n" + b"".join(chunks), color="rgb")
    np.testing.assert_allclose(image[0] * 257, [[100, 200, 300], [65_535] * 3])
