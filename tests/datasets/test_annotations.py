import numpy as np
import pytest
from PIL import Image

import featmill
from tests.formats.test_images import grid, saved
from tests.making import put

BOXES = "1 0.25 0.5 0.125 0.3\n0 0.75 0.5 0.25 0.1\n"
OUTLINES = ("2" + " 0.5" * 11 + "\n") * 12
IMAGES = np.random.default_rng(0).integers(0, 256, (8, 12, 12), np.uint8)


def ids():
    return sorted(featmill.build("images", "in", resize="4x4", split="none").to_pandas()["id"])


@pytest.mark.parametrize(
    ("picture", "text", "content"),
    [
        ("{folder}/{n}.png", "{folder}/{n}.txt", BOXES),
        ("{folder}/{n}.png", "{folder}/{n}.png.txt", BOXES),
        ("{folder}/{n}.png", "{folder}/{n}.txt", ""),
        ("images/{folder}/{n}.png", "labels/{folder}/{n}.txt", OUTLINES),
        ("{folder}/images/{n}.png", "{folder}/labels/{n}.txt", BOXES),
        ("{folder}/images/{n}.png", "{folder}/landmarks/{n}.csv", "3,4\n" * 68),
        ("{folder}/images/{n}.png", "{folder}/captions/about{n}.txt", "Two birds, 1 branch."),
        ("{folder}/images/{n}.png", "{folder}/{folder}_boxes.txt", "0.png\t1\t2\t9\t9\n" * 12),
        ("{folder}/{n}.png", "{folder}/track.txt", "1,2,9,9\n" * 12),
    ],
    ids=range(9),
)
def test_annotations_are_never_pictures(picture, text, content):
    for number, image in enumerate(IMAGES):
        place = {"folder": "ab"[number % 2], "n": number}
        put("in/" + text.format(**place), content)
        if number:  # one annotation has lost its picture
            put("in/" + picture.format(**place), saved(Image.fromarray(image)))
    assert [name[-4:] for name in ids()] == [".png"] * 7


def test_grids_are_images_beside_pictures_and_under_their_names():
    for number in range(3):
        put(f"in/a/{number}.png", saved(Image.fromarray(IMAGES[number])))
        put(f"in/b/{number}.txt", grid(IMAGES[number + 3]))
    put("in/a/lone.csv", grid(IMAGES[6]))
    put("in/c/small.txt", grid(IMAGES[7, :3, :4]))
    put("in/boxes/crate.txt", grid(IMAGES[7]))
    assert len(ids()) == 9
