"""Each message about images that gives advice, followed to a right table."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import featmill
from benchmarks import inputs
from tests.datasets.test_digits import IMAGES, save_mat
from tests.formats.test_images import npy, saved
from tests.formats.test_pictures import tiff
from tests.making import put

FLAT = np.full((6, 6), 90, np.uint8)
RGB = np.dstack([FLAT] * 3)
PNG, JPEG = (saved(Image.fromarray(FLAT), format) for format in ("PNG", "JPEG"))


def pixels(dataset="images", source="in", **options):
    return featmill.build(dataset, source, pixels=True, split="none", **options).xy()[0]


REPLACED = [
    ("heic", b"\0\0\0\x18ftypheix" + bytes(30), "a HEIC .* convert it to JPEG", "jpg", JPEG),
    ("jxl", b"\xff\x0a" + bytes(30), "JPEG XL .* convert it to PNG", "png", PNG),
    ("psd", b"8BPS\0\1" + bytes(30), "Photoshop .* export it as PNG", "png", PNG),
    ("svg", b'<?xml version="1.0"?>\n<svg/>', "SVG .* export it as PNG", "png", PNG),
    ("dcm", bytes(128) + b"DICM\2\0", "DICOM .* export it as PNG", "png", PNG),
    ("dng", tiff(FLAT, {50706: 1}), "raw .* export it as JPEG or TIFF", "tif", tiff(FLAT)),
    ("tif", tiff(RGB.astype("f4")), "three for RGB, as .npy", "npy", npy(RGB.astype("f4"))),
    ("tif", tiff(FLAT.astype("f2")), "save one channel", "npy", npy(FLAT.astype("f2"))),
    ("npy", npy(np.ones((9, 6, 6))), "each image in a file of its own", "npy", npy(FLAT)),
    ("npy", npy(np.dstack([RGB, np.eye(6)])), "save the first three", "npy", npy(RGB * 1.0)),
    ("png", b"version https://git-lfs.github.com", "git lfs pull", "png", PNG),
    ("jpg", b"<!DOCTYPE html>", "download the raw file", "jpg", JPEG),
]


@pytest.mark.parametrize(
    ("suffix", "data", "advice", "new_suffix", "new"), REPLACED, ids=[row[2] for row in REPLACED]
)
def test_file_replaced_as_advised(suffix, data, advice, new_suffix, new):
    put("in/good.png", PNG)
    bad = put(f"in/other.{suffix}", data)
    with pytest.raises(featmill.FeatmillError, match=f"other.{suffix}: .*{advice}"):
        pixels()
    assert len(pixels(skip_bad=True)) == 1
    bad.unlink()
    put(f"in/other.{new_suffix}", new)
    assert pixels().tolist() == [[90] * 36] * 2


@pytest.mark.parametrize(
    ("sides", "options", "advice", "advised", "columns"),
    [
        ((6, 6, 9), {}, "resize= makes them alike", {"resize": "6x6"}, 36),
        ((400,) * 3, {}, "as in resize='64x64'", {"resize": "64x64"}, 4096),
        ((200,) * 3, {"color": "rgb"}, "as in resize='64x64'", {"resize": "64x64"}, 12_288),
        ((6,) * 3, {"resize": "64"}, "such as 64x48", {"resize": "64x48"}, 3072),
        ((6,) * 3, {"color": "yes"}, "one of grey, rgb", {"color": "rgb"}, 108),
    ],
)
def test_option_given_as_advised(sides, options, advice, advised, columns):
    for number, side in enumerate(sides):
        put(f"in/{number}.png", saved(Image.new("L", (side, side), 90)))
    with pytest.raises(featmill.FeatmillError, match=advice):
        pixels(**options)
    assert pixels(**options | advised).tolist() == [[90] * columns] * 3


def test_matlab_file_saved_with_v7_needs_no_h5py(monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    put("in/train_0_img.mat", b"MATLAB 7.3".ljust(512) + b"\x89HDF\r\n\x1a\n")
    with pytest.raises(featmill.FeatmillError, match="save with -v7"):
        pixels("mat-digits")
    save_mat("in/train_0_img.mat", target_img=IMAGES[:5].transpose(1, 2, 0))
    assert np.array_equal(pixels("mat-digits"), IMAGES[:5].reshape(5, -1))


def test_folder_that_holds_both_idx_files():
    inputs.idx_files(Path("in"), 30)
    with pytest.raises(featmill.FeatmillError, match="`source` is the folder that holds both"):
        pixels("mat-digits", "in/train-images-idx3-ubyte.gz")
    assert len(pixels("mat-digits")) == 30


def test_course_folder_put_in_data():
    inputs.digit_folders(Path("mnist1100"), 21, "txt")
    with pytest.raises(featmill.FeatmillError, match="put it in data/"):
        pixels("mnist1100", None)
    shutil.move("mnist1100", "data/mnist1100")
    assert len(pixels("mnist1100", None)) == 21


def test_compress_is_given_a_png():
    with pytest.raises(featmill.FeatmillError, match=r"beyond black or white.* Give a JPEG or PNG"):
        featmill.compress(put("a.tif", tiff(FLAT.astype("f4"))))
    deep = put("a.png", saved(Image.fromarray(FLAT.astype("u2") * 257)))
    assert np.allclose(featmill.compress(deep).numbers["centroids"], 90 / 255)
