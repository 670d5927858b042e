import gzip
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
from PIL import Image

import featmill
from benchmarks import inputs
from tests.making import put

IMAGES = inputs.digits(28)


def save_mat(path, **arrays):
    scipy.io.savemat(put(path, b""), arrays, appendmat=False)


def pixels(source, **options):
    return featmill.build("mat-digits", source, pixels=True, **options).xy()[0].reshape(-1, 28, 28)


def test_both_axis_orders_and_a_missing_suffix():
    save_mat("a/train_3_img", target_img=IMAGES[:5].transpose(1, 2, 0))
    save_mat("b/digit3_stu_train12.mat", target_img=IMAGES[:5])
    assert np.array_equal(pixels("a"), IMAGES[:5])
    assert np.array_equal(pixels("b"), IMAGES[:5])


def test_matlab_4():
    scipy.io.savemat(
        put("a/train_0_img.mat", b""), {"target_img": IMAGES[:5].reshape(5, -1)}, format="4"
    )
    scipy.io.savemat("a/train_0_label.mat", {"target_label": np.zeros(5)}, format="4")
    assert np.array_equal(pixels("a"), IMAGES[:5])


@pytest.mark.parametrize("header", [b"MATLAB 7.3 MAT-file", b"MATLAB 7.0 MAT-file"])
def test_matlab_73_whichever_version_its_header_gives(header):
    h5py = pytest.importorskip("h5py")
    with h5py.File(put("a/train_0_img.mat", b""), "w", userblock_size=512) as file:
        file["target_img"] = IMAGES[:5].transpose(1, 2, 0).T
    with open("a/train_0_img.mat", "r+b") as file:
        file.write(header)
    assert np.array_equal(pixels("a"), IMAGES[:5])


def test_28_images_are_settled_by_the_label_file_or_refused():
    save_mat("a/train_0_img.mat", target_img=IMAGES.transpose(1, 2, 0))
    with pytest.raises(featmill.FeatmillError, match="ambiguous"):
        pixels("a")
    save_mat("a/train_0_label.mat", target_label=np.zeros((28, 1)))
    assert np.array_equal(pixels("a"), IMAGES)
    save_mat("a/train_0_label.mat", target_label=np.ones((28, 1)))
    with pytest.raises(featmill.FeatmillError, match="label 1 is 1"):
        pixels("a")


def test_idx_files_gzipped_or_not_and_a_choice_of_digits():
    inputs.idx_files(Path("idx"), 70)
    table = featmill.build("mat-digits", "idx", digits="7,1", pixels=True, brightness=True)
    X, y = table.xy("training")
    chosen = inputs.digits(70)[10:][np.isin(np.arange(60) % 10, [1, 7])].reshape(12, -1)
    assert y.tolist() == [1, 7] * 6
    np.testing.assert_allclose(X, np.column_stack([chosen.mean(1), chosen.std(1), chosen]))
    for path in Path("idx").iterdir():
        put(Path("plain", path.stem), gzip.decompress(path.read_bytes()))
    assert np.array_equal(pixels("plain"), pixels("idx"))


def test_student_id_gives_the_students_own_files(shared):
    drawn = featmill.build("mat-digits", shared / "mat-digits", student_id=5486)
    given = featmill.build("mat-digits", shared / "mat-digits-5486")
    assert given.recipe["student_id"] == 5486
    for split in ("training", "testing"):
        ours, theirs = (np.column_stack(table.xy(split)).tolist() for table in (drawn, given))
        assert sorted(ours) == sorted(theirs)


def test_student_id_selects_among_subsets_and_may_not_contradict_them():
    for student in (12, 34):
        save_mat(f"a/digit0_stu_train{student}.mat", target_img=IMAGES[: student % 10])
    assert len(pixels("a", student_id=34)) == 4
    with pytest.raises(featmill.FeatmillError, match="contradicts"):
        pixels("a", student_id=56)
    with pytest.raises(featmill.FeatmillError, match="2 candidates"):
        pixels("a")


def test_every_encoding_and_folder_spelling_gives_the_same_table():
    frames = []
    for suffix in ("txt", "csv", "npy", "png"):
        inputs.digit_folders(Path(suffix), 21, suffix)
        if suffix == "png":
            for old, new in (("training", "Train"), ("development", "VAL"), ("testing", "test")):
                shutil.move(f"png/{old}", f"png/{new}")
        frame = featmill.build("mnist1100", suffix).to_pandas()
        frame["id"] = frame["id"].str.extract(r"(\d+)\.")[0].astype(int)
        frames.append(frame.sort_values("id", ignore_index=True))
        pd.testing.assert_frame_equal(frames[-1], frames[0])
    assert np.array_equal(frames[0].filter(like="pixel"), inputs.digits(21).reshape(21, -1))
    assert frames[0]["label"].tolist() == [n % 10 for n in range(21)]


@pytest.mark.parametrize("dataset", ["mnist1100", "images"])
def test_image_of_another_size_is_an_error_unless_resized(dataset):
    inputs.digit_folders(Path("in"), 21, "png")
    Image.new("L", (14, 56)).save("in/training/0/odd.png")
    with pytest.raises(featmill.FeatmillError, match=r"training/0/odd\.png: its size is 14 x 56"):
        featmill.build(dataset, "in")
    assert featmill.build(dataset, "in", resize="4x3").xy()[0].shape == (22, 12)


def test_duplicates_across_the_sources_split_are_reported(capsys):
    inputs.digit_folders(Path("in"), 21, "npy")
    shutil.copy("in/training/0/0.npy", "in/testing/0/copy.npy")
    featmill.build("mnist1100", "in")
    assert "testing/0/copy.npy = training/0/0.npy" in capsys.readouterr().err


def test_folder_that_names_no_split_is_not_passed_over():
    inputs.digit_folders(Path("in"), 21, "txt")
    shutil.move("in/development", "in/holdout")
    with pytest.raises(featmill.FeatmillError, match=r"holdout/.* not in a training"):
        featmill.build("mnist1100", "in")
