"""Which column is which, what its values are, and which files belong together."""

import gzip
import re

import numpy as np
import pandas as pd
import pytest

import featmill
from featmill import FeatmillError
from tests.formats.workbooks import xlsx
from tests.making import class_folders, encoded, put, sound, spoken_digits


def built(content, **options):
    return featmill.build("csv", put("t.csv", content), split="none", **options)


def clips(folder="d", count=4):
    for number in range(count):
        put(f"{folder}/c{number}.wav", encoded(sound(number + len(folder))))


def labels(cells):
    rows = "".join(f'{number * number},"{cell}"\n' for number, cell in enumerate(cells))
    return built(f"x,label\n{rows}").column("label").tolist()


@pytest.mark.parametrize(
    "cells",
    [
        ["2.1", "2.10", "2.2"],
        ["007", "7"],
        ["01.5", "1.5"],
        ["1E3", "10E2"],
        ["9007199254740993", "9007199254740992"],
        ["None", "1", "2"],
        ["$5", "€5"],
        [f"4.{number}" for number in range(1, 40)],
    ],
)
def test_labels_are_not_merged_by_being_read_as_numbers(cells):
    assert labels(cells) == cells


def test_one_number_in_two_spellings_is_one_label():
    assert labels(["1", "1.0", "+1", "0"]) == [1, 1, 1, 0]
    prices = [f"{number / 4:.2f}" for number in range(40)]
    assert labels([*prices, "0.5"]) == [*map(float, prices), 0.5]


def test_na_is_still_missing_beside_codes():
    with pytest.raises(FeatmillError, match="'NA' is not a label"):
        labels(["none", "1", "NA", "2"])


def test_codes_stay_apart_across_meta_files():
    clips()
    first, second = "file,label\nc0,2.1\nc1,2.2", "file,label\nc2,2.10\nc3,2.2"
    table = featmill.build(
        "audio", "d", meta=[put("a.csv", first), put("b.csv", second)], split="none"
    )
    assert table.column("label").tolist() == ["2.1", "2.2", "2.10", "2.2"]
    with pytest.raises(FeatmillError, match="lines 2, 4: they differ"):
        featmill.build("audio", "d", meta=put("a.csv", first + "\nc0,2.10"))


def test_titles_that_differ_by_case_are_told_apart():
    content = "t,T,x\n1,300,5\n2,310,7"
    assert built(content).features == ["t_1", "t_2", "x"]
    assert built(content, columns="T").xy()[0].tolist() == [[300], [310]]
    assert built(content, label="T").xy()[1].tolist() == [300, 310]
    assert built(content, label="t").features == ["t_2", "x"]
    with pytest.raises(FeatmillError, match="no field 'T'"):
        built(content, group="T")


@pytest.mark.parametrize("title", ["Label", "label.1"])
def test_second_label_column_is_never_a_feature(title):
    table = built(f"x,{title},label\n5,0,0\n7,1,1\n6,1,0")
    assert (table.features, table.column("label").tolist()) == (["x"], [0, 1, 0])


def test_renamed_id_does_not_replace_another_column():
    frame = built("ID,source_id,x\na,b,1\nc,d,2").to_pandas()
    assert (frame["source_id"][0], frame["source_id_"][0]) == ("b", "a")


def test_names_of_meta_fields_are_unique_whatever_their_case():
    clips()
    rows = "".join(f"c{n}.wav,i{n},s{n},a,b,r,{n % 2}\n" for n in range(4))
    meta = put("m.csv", f"file,ID,Source_id,T,t,room,LABEL\n{rows}")
    table = featmill.build("audio", "d", meta=meta, pattern="c{Room}.wav", split="none")
    assert table.fields == ["source_id_", "source_id", "t_1", "t_2", "room"]


def test_labels_from_folders_are_said_when_meta_has_none(capsys):
    clips("d/part_a", 1)
    put("d/part_b/c1.wav", encoded(sound(1)))
    featmill.build("audio", "d", meta=put("m.csv", "file,bird\nc0,owl\nc1,tit"), split="none")
    assert "from the paths (part_a, part_b), unless label=" in capsys.readouterr().err


def test_codes_chosen_as_a_feature_are_categories():
    rows = "".join(f"{'A' * (n % 3 == 0)}{n % 6},{n * n}\n" for n in range(12))
    assert built(f"cabin,x\n{rows}").features == ["x"]
    assert len(built(f"cabin,x\n{rows}", columns="cabin").features) == 6


TRAIN = "x,target\n" + "".join(f"{n * n},{n % 2}\n" for n in range(20))


@pytest.mark.parametrize("test", ["x\n1\n2", "id,x\n1,1\n2,2", "x,target\n1,\n2,?"])
def test_unlabelled_testing_file_is_left_out_and_the_split_is_drawn(test, capsys):
    put("k/train.csv", TRAIN), put("k/test.csv", test), put("k/sample_submission.csv", "id\n1")
    table = featmill.build("csv", "k", label="target")
    assert (len(table), table.recipe["split"]) == (20, "random")
    assert table.column("id")[0] == "train.csv:0"
    assert "Left out test.csv, which has no labels" in capsys.readouterr().err


def test_testing_file_whose_label_has_another_name_is_refused():
    put("k/train.csv", TRAIN), put("k/test.csv", "x,class\n1,0")
    with pytest.raises(FeatmillError, match="differ in class, target"):
        featmill.build("csv", "k", label="target")


@pytest.mark.parametrize(
    "names",
    [
        ["iris_train.csv", "iris_test.csv"],
        ["IrisTraining.csv", "IrisTest.csv"],
        ["train-00000-of-00002.csv", "train-00001-of-00002.csv", "test-00000-of-00001.csv"],
    ],
)
def test_files_that_differ_by_a_splits_name_are_the_sources_split(names):
    for number, name in enumerate(names):
        put(f"k/{name}", f"x,y\n{number},1")
    table = featmill.build("csv", "k")
    assert (len(table.rows("training")), len(table.rows("testing"))) == (len(names) - 1, 1)


def test_folder_is_read_past_our_own_tables_and_the_workbook_beside_its_csv(capsys):
    put("k/t.csv.gz", gzip.compress(TRAIN.encode())), put("k/~$t.xlsx", "lock")
    featmill.build("csv", "k", output="k/out.parquet")
    assert featmill.build("csv", "k").column("id")[0] == "t.csv.gz:0"
    put("j/t.csv", TRAIN), put("j/codebook.xlsx", xlsx(a=[["x", "square"]]))
    assert len(featmill.build("csv", "j")) == 20
    assert "Read t.csv, and not codebook.xlsx" in capsys.readouterr().err


@pytest.mark.parametrize("scale", ["none", "standard"])
def test_table_edited_in_pandas_comes_back_with_its_fields_as_fields(scale):
    meta = "speaker,age,height\n" + "".join(
        f"0{n},{'' if n == 2 else n},1.{n}\n" for n in range(1, 6)
    )
    options = {"pattern": "{label}_{speaker}_{take}.wav", "mfcc": 3, "scale": scale}
    old = featmill.build("audio", spoken_digits(), meta=put("m.csv", meta), **options)
    edited = pd.read_parquet(old.path).drop(index=[0, 3, 4]).assign(extra=range(17))
    edited.to_parquet("edited.parquet")
    new = featmill.build("csv", "edited.parquet")
    assert new.features == [*old.features, "extra"]
    assert np.array_equal(new.xy()[0], edited[new.features])
    assert new.recipe["speaker"] == "speaker"
    edited.to_csv("edited.csv")
    assert featmill.build("csv", "edited.csv").features == new.features
    back = new.to_pandas()
    assert back["source_id"].tolist() == edited["id"].tolist()
    for name in ("split", "label", "speaker", "take", "height"):
        assert back[name].tolist() == edited[name].tolist()


def test_edited_table_of_columns_keeps_its_features():
    rows = "".join(f"{n * n},{'' if n == 2 else n % 5},{n},{n % 3},{n % 2}\n" for n in range(30))
    old = built(f"year,age,step,pixel_1,label\n{rows}", columns="step,pixel_1")
    old.to_pandas().to_parquet("edited.parquet")
    assert featmill.build("csv", "edited.parquet").features == ["step", "pixel_1"]


def test_fields_that_pandas_carries_along_are_not_features():
    frame = pd.DataFrame({"width": [1.5, 2.5], "x": [0.5, 0.25]})
    frame.attrs = {"featmill": {"fields": ["width"]}}
    frame.to_parquet("edited.parquet")
    assert featmill.build("csv", "edited.parquet", split="none").features == ["x"]


def test_drop_leaves_columns_out_as_if_they_were_not_there():
    lines = [f"{n % 7 / 3},{n * n % 11},word{n},{n % 2}" for n in range(30)]
    put("wide.csv", "\n".join(["x,Leak Y,note,label", *lines]))
    put("narrow.csv", "\n".join(["x,label", *(re.sub(",.*,", ",", line) for line in lines)]))
    dropped = featmill.build("csv", "wide.csv", drop="leak y,note").to_pandas()
    assert dropped.drop(columns="id").equals(
        featmill.build("csv", "narrow.csv").to_pandas().drop(columns="id")
    )
    with pytest.raises(featmill.UsageError, match="drop=: there is no field 'z'"):
        featmill.build("csv", "wide.csv", drop="z")


def test_one_hot_columns_are_unique_whatever_their_case():
    put("t.csv", "c,label\n" + "Red,a\nred,b\n" * 9)
    assert featmill.build("csv", "t.csv", columns="c", split="none").features == ["c_Red", "c_red_"]


def test_eval_beside_train_and_test_is_for_development():
    for number, name in enumerate(("eval", "test", "train")):
        put(f"in/{name}.csv", f"x,label\n{number}.5,a\n")
    assert list(featmill.build("csv", "in").column("split")) == [
        "development",
        "testing",
        "training",
    ]


def test_edited_table_of_windows_keeps_its_recordings_together_and_its_times_as_fields():
    table = featmill.build("audio", class_folders(), window=0.1, mfcc=3, scale="standard")
    pd.read_parquet(table.path).query("start < 0.2").to_parquet("edited.parquet")
    again = featmill.build("csv", "edited.parquet")
    assert (again.features, again.info["groups"]) == (table.features, ["file"])
