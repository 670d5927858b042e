import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image

from featmill.errors import BadFile
from featmill.formats.images.resizing import resized

SIDES = st.integers(1, 150)


def by_pillow(image, size):
    if image.dtype != np.uint8 and image.ndim == 3:
        return np.dstack([by_pillow(image[..., channel], size) for channel in range(3)])
    return np.asarray(Image.fromarray(image).resize(size))


@pytest.mark.parametrize("channels", [(), (3,)])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@settings(max_examples=150)
@given(height=SIDES, width=SIDES, size=st.tuples(SIDES, SIDES))
@example(height=2000, width=10, size=(5, 7))
@example(height=10, width=2000, size=(5, 7))
@example(height=28, width=28, size=(28, 28))
def test_pixels_are_pillows(dtype, channels, height, width, size):
    noise = np.random.default_rng(0).uniform(-60, 315, (2, height, width, *channels))
    images = noise.clip(0, 255).astype(dtype) if dtype == np.uint8 else noise.astype(dtype)
    expected = np.stack([by_pillow(image, size) for image in images])
    # Where Pillow's compiler fuses a product and a sum, as for ARM, a float's last bit may differ.
    np.testing.assert_allclose(resized(images, *size), expected, rtol=0, atol=1e-4)


def test_side_past_the_limit_is_refused():
    with pytest.raises(BadFile, match="the limit is 1,000,000 pixels a side"):
        resized(np.zeros((1, 1, 1_000_001), np.uint8), 2, 2)
