"""Damaged files give a result or one of our own errors, and nothing else."""

import gzip
import io
import struct
from contextlib import suppress
from itertools import product

import numpy as np
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from featmill import BadFile, FeatmillError
from featmill.arrow import from_list
from featmill.blocks.packed import Blocks
from featmill.datasets.catalog import Catalog
from featmill.datasets.csv import Csv
from featmill.datasets.discovery.speakers import speaker_fields
from featmill.featurizers.mfcc import Mfcc
from featmill.formats.audio.recording import Recording
from featmill.formats.images.decoder import ImageDecoder
from tests.formats.test_delimited import SAVED
from tests.formats.test_images import GREY, grid, npy, saved
from tests.making import encoded, sound

IDX = struct.pack(">HBB3I", 0, 8, 3, 1, 4, 6) + GREY.tobytes()
PIECES = [b"", b"\0", b"\xff\xff\xff\xff", b"\0\0\0\0", b'"', b",", b"\n", b";", b"e9", b"-", b" "]


def damaged(originals):
    edit = st.tuples(
        st.one_of(st.integers(0, 90), st.integers(0, 3000)),
        st.integers(0, 4),
        st.one_of(st.sampled_from(PIECES), st.binary(max_size=4)),
    )

    def apply(data, edits, end):
        for place, length, piece in edits:
            place %= len(data) + 1
            data = data[:place] + piece + data[place + length :]
        return data[:end]

    ends = st.one_of(st.none(), st.none(), st.integers(0, 300))
    return st.builds(apply, st.sampled_from(originals), st.lists(edit, max_size=4), ends)


@settings(max_examples=600)
@given(
    damaged(
        [
            encoded(sound(0, 300, 2), 8000, subtype)
            for subtype in ("PCM_16", "PCM_24", "FLOAT", "ULAW")
        ]
        + [encoded(sound(0, 300), 8000, None, f) for f in ("WAVEX", "RF64", "FLAC", "OGG", "MP3")]
    )
)
def test_recordings(data):
    with suppress(BadFile):
        (block,) = Mfcc(48_000).compute([Recording(data, 48_000)])
        assert isinstance(block, BadFile) or np.isfinite(block).all()


@pytest.mark.parametrize("stacks", [False, True])
@settings(max_examples=500)
@given(
    data=damaged(
        [
            IDX,
            gzip.compress(IDX),
            npy(GREY),
            grid(GREY),
            grid(GREY, "%.3e", " "),
            saved(Image.fromarray(GREY)),
        ]
    )
)
def test_images(data, stacks):
    with suppress(BadFile):
        images = ImageDecoder(stacks=stacks)(data, "").pixels
        assert images.ndim == 3
        assert images.size
        assert np.isfinite(images).all()


@settings(max_examples=800)
@given(damaged([each.encode() if isinstance(each, str) else each for each in SAVED.values()]))
def test_delimited_text(data):
    with suppress(FeatmillError):
        block = Csv().decoder()(data, "").to_block()
        rows = Csv().rows(Catalog.of(["t"], ["t"]), None, Blocks.of([block]))
        assert all(np.isfinite(column).all() for column in rows.columns.values())


@settings(max_examples=300)
@given(damaged([b'{"01": {"age": "30", "recordingdate": "17-06-22-11-04-28", "x": [1]}, "2": {}}']))
def test_speaker_metadata(data):
    with suppress(BadFile):
        fields, _ = speaker_fields(data, from_list(["01", "02"]))
        assert all(len(column) == 2 for column in fields.values())


def test_every_flipped_bit_of_an_uncompressed_mat_file():
    file = io.BytesIO()
    scipy.io.savemat(file, {"target_img": np.ones((4, 4, 3), np.uint8)})
    data, refused = file.getvalue(), 0
    for place, bit in product(range(124, len(data)), range(8)):
        try:
            ImageDecoder(stacks=True)(
                data[:place] + bytes([data[place] ^ 1 << bit]) + data[place + 1 :], ""
            )
        except BadFile:
            refused += 1
    assert refused > 100
