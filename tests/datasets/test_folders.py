import pytest

import featmill
from featmill.datasets.audio import Audio
from tests.making import encoded, put, report, settle, sound


def clips(*names):
    for seed, name in enumerate(names):
        put(f"in/{name}", encoded(sound(seed, 300)))


def columns(*names, **options):
    frame = featmill.build("audio", "in", **{"split": "none"} | options).to_pandas()
    return [tuple(row) for row in frame[list(names)].to_numpy()]


def test_folder_names_are_the_labels_even_if_one_is_train():
    clips("x/car/a.wav", "x/train/b.wav", "x/train/old/c.wav")
    assert columns("id", "label") == [
        ("car/a.wav", "car"),
        ("train/b.wav", "train"),
        ("train/old/c.wav", "train"),
    ]


@pytest.mark.parametrize("layout", ["{split}/{label}", "{label}/{split}"])
def test_split_folders_give_the_split(layout):
    clips(
        *(
            layout.format(split=s, label=label) + "/a.wav"
            for s in ("test", "train")
            for label in ("car", "dog")
        )
    )
    assert set(columns("split", "label", split=None)) == {
        (s, c) for s in ("testing", "training") for c in ("car", "dog")
    }


def test_file_beside_the_class_folders_has_no_label():
    clips("a/1.wav", "b/2.wav", "3.wav")
    with pytest.raises(featmill.FeatmillError, match=r"3\.wav: its place gives no label"):
        columns()


def test_pattern_gives_fields_and_a_split_by_speaker():
    clips(
        *(
            f"deep/{word}/0{speaker}_{take}.wav"
            for word in ("no", "yes")
            for speaker in range(3)
            for take in (0, 1)
        )
    )
    rows = columns(
        "id",
        "speaker",
        "take",
        "label",
        "split",
        split=None,
        pattern="{label}/{speaker}_{take}.wav",
    )
    assert rows[0][:4] == ("no/00_0.wav", "00", 0, "no")
    assert len({(row[1], row[4]) for row in rows}) == 3


def test_meta_joins_by_file_name_and_groups_stay_together():
    clips(*(f"audio/fold{n % 3}/{n}-x.wav" for n in range(12)))
    lines = [f"{n}-X.wav;{n % 3};{'ab'[n % 2]}" for n in range(14)]
    put("meta.csv", "\n".join(["Slice File;fold;class", *lines]))
    options = {
        "meta": "meta.csv",
        "join": "slice file",
        "label": "class",
        "group": "fold",
        "split": None,
    }
    rows = columns("id", "label", "fold", "split", **options)
    assert rows[1][:3] == ("fold0/3-x.wav", "b", 0)
    assert len({row[2:] for row in rows}) == 3


def test_meta_joins_by_a_patterns_field():
    clips("01_a.wav", "02_a.wav")
    put("meta.csv", "speaker,label\n2,old\n1,young")
    assert columns("speaker", "label", meta="meta.csv", join="speaker", pattern="{speaker}_*") == [
        ("01", "young"),
        ("02", "old"),
    ]


def test_changed_meta_relabels_and_computes_nothing():
    clips("a.wav", "b.wav")
    for labels in ("xy", "yx"):
        put("meta.csv", f"file,label\na,{labels[0]}\nb,{labels[1]}")
        settle()
        assert report("audio", "in", meta="meta.csv", split="none")["computed"] == 2 * (
            labels == "xy"
        )
        assert columns("label", meta="meta.csv") == [tuple(label) for label in labels]


def test_meta_that_contradicts_itself_is_refused():
    clips("a.wav", "b.wav")
    put("meta.csv", "file,label\na.wav,x\nb.wav,y\na.wav,y")
    with pytest.raises(featmill.FeatmillError, match="lines 2, 4"):
        columns(meta="meta.csv")


def test_own_dataset_object_is_asked_again_on_every_build():
    class Birds(Audio):
        name = "birds"

        def __init__(self, names):
            self.names = names

        def fields(self, path):
            return (
                {"label": self.names[path[0]], "site": int(path[1])}
                if path[0] in self.names
                else None
            )

    clips("r1.wav", "w2.wav", "x3.wav")
    settle()
    for names in ({"r": "robin", "w": "wren"}, {"r": "rook", "w": "wagtail"}):
        table = featmill.build(Birds(names), "in", mfcc=5, sample_rate=8000, split="none")
        assert table.xy()[1].tolist() == list(names.values())
        assert table.column("site").tolist() == [1, 2]
    assert (table.featurize("in/w2.wav") == table.xy()[0][1]).all()


@pytest.mark.parametrize(
    "homes",
    [
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("train/images", "test/images"),
        ("test/training_set", "test/test_set"),
        ("train/train", "test1"),
    ],
)
@pytest.mark.parametrize("pattern", [None, "{label}/{n}.wav"])
def test_split_folders_as_people_name_them(homes, pattern):
    if pattern and "/" in homes[0].removeprefix("test/"):
        pattern = "{split}/**/{label}/{n}.wav"
    clips(*(f"{home}/{label}/1.wav" for home in homes for label in ("cat", "dog")))
    expected = {(split, label) for split in ("training", "testing") for label in ("cat", "dog")}
    assert set(columns("split", "label", split=None, pattern=pattern)) == expected


def test_unlabelled_testing_folder_is_left_out_or_labelled_by_meta():
    clips("train/cat/1.wav", "train/dog/2.wav", "test/3.wav")
    assert columns("label", split=None) == [("cat",), ("dog",)]
    put("in/jingle.wav", encoded(sound()))
    put("meta.csv", "n,file,label\n3,1.wav,x\n1,2.wav,y\n2,3.wav,z")
    rows = columns("split", "label", meta="meta.csv", split=None)
    assert rows == [("testing", "z"), ("training", "x"), ("training", "y")]


def test_classes_are_found_past_a_loose_file_and_never_guessed():
    clips("banner.wav", "data/cat/1.wav", "data/dog/2.wav")
    assert columns("label") == [("cat",), ("dog",)]
    clips("examples/demo.wav")
    with pytest.raises(featmill.FeatmillError, match="Cannot tell which folders are the classes"):
        columns()


def test_class_is_one_across_splits_whatever_its_case():
    clips("train/cat/1.wav", "train/dog/2.wav", "test/Cat/3.wav", "test/dog/4.wav")
    assert set(columns("label")) == {("cat",), ("dog",)}
