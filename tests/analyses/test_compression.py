from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from featmill.analyses import compress
from tests.making import link


def noise(name, mode="RGB", format=None, **settings):
    pixels = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
    Image.fromarray(pixels).convert(mode).save(name, format, **settings)
    return name


def rgb(path):
    return np.asarray(Image.open(path).convert("RGB")) / 255


@pytest.mark.parametrize(("mode", "colors"), [("RGB", 5), ("L", 5), ("P", 1), ("RGB", 300)])
def test_a_png_has_just_those_colours_at_that_distance(mode, colors):
    report = compress(noise("a.png", mode), colors=colors, output="out")
    assert len(np.unique(rgb("out/a.png").reshape(-1, 3), axis=0)) == colors
    distance = np.linalg.norm(rgb("out/a.png") - rgb("a.png"))
    assert report.distance == pytest.approx(distance, rel=0.01)
    assert np.array_equal(np.loadtxt("out/centroids.txt", ndmin=2), report.centroids)


def test_an_image_of_few_colours_is_kept_as_it_is():
    Image.new("RGB", (4, 4), "teal").save("a.png")
    report = compress("a.png", output="out")
    assert report.distance == pytest.approx(0)
    assert "only 1 colour" in report.notes[0]
    assert np.array_equal(rgb("out/a.png"), rgb("a.png"))


def test_a_turned_photograph_comes_out_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    compress(noise("a.jpg", exif=exif), output="out")
    assert Image.open("out/a.jpg").size == (20, 30)


def test_a_name_without_a_known_suffix_is_written_as_png():
    compress(noise("centroids.txt", format="PNG"), output="out")
    assert Image.open("out/centroids.png").size == (30, 20)


@pytest.mark.parametrize("folder", [".", "link"])
def test_the_input_is_never_replaced(run, folder):
    before = Path(noise("a.jpg")).read_bytes()
    link("link", ".")
    assert "is an input" in run("compress", "a.jpg", "-o", folder, "--force", status=1).stderr
    assert Path("a.jpg").read_bytes() == before
    assert not Path("centroids.txt").exists()


@pytest.mark.parametrize("name", ["missing.jpg", "text.jpg", "."])
def test_what_is_not_an_image_is_named(run, name):
    Path("text.jpg").write_text("not an image")
    assert f"Cannot read the image {name}" in run("compress", name, status=1).stderr
