import json
import os
import zipfile

import pandas as pd
import pytest

import featmill
from featmill.datasets.audio_mnist import DEMO
from tests.making import encoded, invoke, put, report, sound, speakers_meta, spoken_digits


@pytest.fixture
def sixty():
    corpus = spoken_digits("AudioMNIST-master/data", 60, 1, 1, 100)
    speakers_meta(corpus, 60)
    return corpus


def speakers_by_split(table):
    return {
        split: set(map(int, rows)) for split, rows in table.to_pandas().groupby("split")["speaker"]
    }


def test_names_give_digit_speaker_and_take():
    spoken_digits("data/AudioMNIST-master/data")
    row = featmill.build("audio-mnist").to_pandas().iloc[-1]
    assert list(row[["id", "digit", "speaker", "take", "label"]]) == [
        "05/1_05_1.wav",
        1,
        "05",
        1,
        1,
    ]


def test_metadata_is_typed_uniform_and_its_flaws_are_reported(capsys):
    entry = {"accent": "German", "native speaker": "No", "recordingdate": "17-06-22-11-04-28"}
    entries = {
        "01": entry | {"age": 30},
        "02": entry | {"age": "1234", "accent": "german"},
        "03": entry | {"age": "25"},
    }
    put("corpus/audioMNIST_meta.txt", json.dumps(entries))
    frame = featmill.build("audio-mnist", spoken_digits(speakers=4, digits=1, takes=1)).to_pandas()
    assert frame["age"].fillna(0).tolist() == [30, 0, 25, 0]
    assert frame["accent"].fillna("").tolist() == ["german"] * 3 + [""]
    assert frame["native_speaker"][0] == "no"
    assert frame["recordingdate"][0] == pd.Timestamp(2017, 6, 22, 11, 4, 28)
    said = capsys.readouterr().err
    assert "speaker 02: impossible age 1234" in said
    assert "speaker 04: not in the metadata" in said


def test_rows_without_the_chosen_label_are_left_out_and_listed():
    speakers_meta(corpus := spoken_digits(), 4)
    table = featmill.build("audio-mnist", corpus, label="Gender")
    assert set(table.xy()[1]) == {"female", "male"}
    assert [row["id"][:2] for row in table.info["removed"]] == ["05"] * 4


def test_default_split_keeps_speakers_apart_and_is_stratified_by_gender(sixty):
    parts = speakers_by_split(featmill.build("audio-mnist", sixty, label="gender"))
    assert {split: len(each) for split, each in parts.items()} == {
        "training": 36,
        "development": 12,
        "testing": 12,
    }
    assert [sum(n % 4 == 0 for n in parts[split]) for split in ("development", "testing")] == [3, 3]
    assert speakers_by_split(featmill.build("audio-mnist", sixty, label="gender", seed=1)) != parts


def test_speaker_as_label_is_split_at_random():
    table = featmill.build("audio-mnist", spoken_digits(), label="speaker")
    assert table.recipe["split"] == "random"
    assert set(table.xy("testing")[1]) == {"01", "02", "03", "04", "05"}


@pytest.mark.parametrize("split", ["speaker", "random"])
def test_identical_files_stay_together(split):
    corpus = spoken_digits(speakers=8)
    put(corpus / "07/1_07_1.wav", (corpus / "02/0_02_0.wav").read_bytes())
    for seed in range(10):
        parts = (
            featmill.build("audio-mnist", corpus, split=split, seed=seed)
            .to_pandas()
            .set_index("id")["split"]
        )
        assert parts["07/1_07_1.wav"] == parts["02/0_02_0.wav"]


def test_split_does_not_depend_on_listing_order():
    corpus, frames = spoken_digits(), []
    for reverse in (False, True):
        with zipfile.ZipFile(f"{reverse}.zip", "w") as archive:
            for path in sorted(corpus.rglob("*.wav"), reverse=reverse):
                archive.write(path, path.relative_to(corpus))
        frames.append(featmill.build("audio-mnist", f"{reverse}.zip", split="random").to_pandas())
    pd.testing.assert_frame_equal(*frames)


@pytest.mark.parametrize("label", ["digit", "gender"])
def test_official_folds_are_the_published_ones(shared, sixty, label):
    published = json.loads((shared / "audio-mnist-folds.json").read_text())[label]
    groups = {name: set(members) for name, members in published["groups"].items()}
    for fold, (development, testing) in enumerate(published["development_and_testing_by_fold"]):
        table = featmill.build("audio-mnist", sixty, split="official", fold=fold, label=label)
        training = set().union(*(groups[name] for name in groups.keys() - {development, testing}))
        expected = {
            "training": training,
            "development": groups[development],
            "testing": groups[testing],
        }
        assert speakers_by_split(table) == expected


def test_subsets_are_chosen_before_featurizing():
    speakers_meta(corpus := spoken_digits(speakers=8), 8)
    options = {"where": {"gender": "Male"}, "limit": 10, "split": "none"}
    assert report("audio-mnist", corpus, **options)["computed"] == 10
    frame = featmill.build("audio-mnist", corpus, **options).to_pandas()
    assert (set(frame["gender"]), frame["label"].value_counts().tolist()) == ({"male"}, [5, 5])
    done = invoke(
        "build",
        "audio-mnist",
        corpus,
        "--where",
        "age>=24,take!=0",
        "--where",
        "digit=0,5",
        "--json",
    )
    assert json.loads(done.stdout)["rows"] == 5


def test_every_bad_recording_is_named_and_the_others_are_cached():
    corpus = spoken_digits()
    put(corpus / "01/0_01_0.wav", encoded(sound())[:4140])
    put(corpus / "02/take two.wav", encoded(sound()))
    put(corpus / "03/5_03_0.WAV", encoded(sound(99)))
    os.symlink("nowhere", corpus / "04/7_04_0.wav")
    os.mkfifo(corpus / "05/7_05_0.wav")
    done = invoke("build", "audio-mnist", corpus)
    assert done.exit_code == 1
    assert done.stderr.splitlines()[-6:] == [
        "Error: 4 of 24 files could not be read. The others are cached.",
        "  01/0_01_0.wav: cut short (the header promises 8,000 bytes, the file has 4,096)",
        "  02/take two.wav: its name gives no label: it is not {digit}_{speaker}_{take}.wav",
        "  04/7_04_0.wav: a dangling link: its target does not exist",
        "  05/7_05_0.wav: not a regular file",
        "Replace them, or build without them with --skip-bad.",
    ]
    skipping = report("audio-mnist", corpus, skip_bad=True)
    assert (skipping["rows"], skipping["computed"], len(skipping["skipped"])) == (20, 0, 4)


def test_too_few_speakers_is_an_error():
    with pytest.raises(featmill.FeatmillError, match=r"Too few units.*split='random'"):
        featmill.build("audio-mnist", spoken_digits(speakers=2))


def test_demo_is_small_and_called_synthetic():
    done = invoke("build", "audio-mnist", "--demo")
    table = featmill.load(done.stdout.strip())
    assert len(table) >= 180
    assert os.path.getsize(DEMO) <= 2e6
    for shown in (done.stdout, done.stderr, table._repr_html_(), table.column("speaker")[0]):
        assert "synthetic" in shown.lower()


def test_random_split_flatters_real_recordings(shared):
    from sklearn.neighbors import KNeighborsClassifier

    def score(**options):
        table = featmill.build("audio-mnist", shared / "fsdd.zip", **options)
        return KNeighborsClassifier(5).fit(*table.xy("training")).score(*table.xy("testing"))

    assert score(split="random") > 0.9 > 0.65 > score()


def test_numbered_copy_does_not_become_a_new_speaker():
    put(spoken_digits() / "01/0_01_0_2.wav", encoded(sound(99)))
    with pytest.raises(featmill.FeatmillError, match=r"0_01_0_2\.wav: its name gives no label"):
        featmill.build("audio-mnist", "corpus")
