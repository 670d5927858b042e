import numpy as np
import pytest
from PIL import Image

import featmill
from benchmarks import inputs
from featmill.formats.images.decoder import ImageDecoder
from featmill.pipeline.new_files import featurize
from tests.formats.test_images import GREY, decoded, npy, saved
from tests.making import put

COLOURS = np.random.default_rng(0).integers(0, 256, (12, 5, 6, 3), np.uint8)


@pytest.fixture
def folder():
    for number, image in enumerate(COLOURS):
        put(f"in/{'ab'[number // 6]}/{number:02}.png", saved(Image.fromarray(image)))
    return "in"


def test_pixels_and_brightness_have_a_column_for_each_channel(folder, capsys):
    table = featmill.build("images", folder, color="rgb", pixels=True, brightness=True)
    frame = table.to_pandas().sort_values("id")
    assert np.array_equal(frame.filter(like="pixel").to_numpy().reshape(COLOURS.shape), COLOURS)
    assert np.array_equal(frame["pixel_7_blue"], COLOURS[:, 1, 1, 2])
    np.testing.assert_allclose(frame["brightness_mean_green"], COLOURS[..., 1].mean((1, 2)))
    np.testing.assert_allclose(frame["brightness_std_red"], COLOURS[..., 0].std((1, 2)))
    assert table.recipe["color"] == "rgb"
    assert "grey" not in capsys.readouterr().err


def test_making_colours_grey_is_said(folder, capsys):
    put("in/a/grey.png", saved(Image.fromarray(COLOURS[0]).convert("L").convert("RGB")))
    featmill.build("images", folder)
    assert "Made 12 colour pictures grey; color='rgb' keeps" in capsys.readouterr().err


@pytest.mark.parametrize(("color", "mode"), [("grey", "L"), ("rgb", "RGB")])
def test_new_files_are_resized_as_pillow_does_in_the_tables_colours(folder, color, mode):
    table = featmill.build("images", folder, color=color, resize="4x3")
    expected = Image.fromarray(COLOURS[0]).convert(mode).resize((4, 3))
    assert np.array_equal(np.ravel(table.featurize("in/a/00.png")), np.ravel(expected))


def test_recipe_without_a_color_featurizes_in_grey(folder):
    table = featmill.build("images", folder)
    info = table.file.info
    del info["recipe"]["color"]
    _, columns = featurize(info, ["in/a/00.png"], None)
    assert np.array_equal(np.ravel(columns), np.ravel(Image.fromarray(COLOURS[0]).convert("L")))


def test_own_featurizer_gets_three_channels(folder):
    def blue(image):
        return {"blue": image[0, 0, 2]}

    frame = featmill.build("images", folder, color="rgb", featurizer=blue).to_pandas()
    assert np.array_equal(frame.sort_values("id")["blue"], COLOURS[:, 0, 0, 2])


def test_grey_digits_get_three_equal_channels(tmp_path):
    inputs.idx_files(tmp_path / "idx", 30)
    grey, rgb = (featmill.build("mat-digits", "idx", pixels=True, color=c) for c in ("grey", "rgb"))
    assert np.array_equal(rgb.xy()[0], grey.xy()[0].repeat(3, axis=1))
    new = put("new.png", saved(Image.new("RGB", (28, 28), (1, 2, 3))))
    assert np.ravel(rgb.featurize(new))[:3].tolist() == [1, 2, 3]


@pytest.mark.parametrize("scale", [np.uint8(1), np.int64(1), 1 / 255])
def test_colour_arrays_keep_their_numbers_with_channels_last_or_first(scale):
    image = COLOURS[0] * scale
    for array in (image, image[None], image.transpose(2, 0, 1)):
        assert np.array_equal(decoded(npy(array), color="rgb"), image)
        grey = Image.fromarray(COLOURS[0]).convert("L")
        np.testing.assert_allclose(decoded(npy(array)) / scale, grey, atol=0.51)
        assert decoded(npy(array), color="rgb", resize=(2, 4)).shape == (4, 2, 3)


@pytest.mark.parametrize("color", ["grey", "rgb"])
def test_any_stack_can_be_had_in_colour(color):
    picture, decoder = Image.fromarray(COLOURS[0]), ImageDecoder((4, 3), color)
    stack = decoder(saved(picture), "")
    assert np.array_equal(stack.in_colour().pixels, [picture.resize((4, 3))])
    assert np.array_equal(stack.in_colour(own_size=True).pixels, COLOURS[:1])
    assert decoder(npy(GREY), "").in_colour().pixels.shape == (1, 3, 4, 3)
