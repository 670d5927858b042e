import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

import featmill
from tests.making import invoke, put

KAGGLE = (
    "Pregnancies,Glucose,BloodPressure,SkinThickness,Insulin,BMI,"
    "DiabetesPedigreeFunction,Age,Outcome"
)
COLUMNS = [
    "pregnancies",
    "glucose",
    "blood_pressure",
    "skin_thickness",
    "insulin",
    "bmi",
    "pedigree",
    "age",
]


def test_pima_keeps_the_sources_split(shared):
    table = featmill.build("pima", shared / "pimadiabetes")
    assert table.features == COLUMNS
    for split in ("training", "development", "testing"):
        expected = np.loadtxt(shared / "pimadiabetes" / f"{split}.txt", delimiter=",")
        assert np.array_equal(np.column_stack(table.xy(split)), expected)


def test_pima_is_the_same_with_kaggles_header_in_any_order(shared):
    plain = (shared / "pima-indians-diabetes.csv").read_text()
    expected = featmill.build("pima", put("a/d.csv", plain)).to_pandas()
    headed = pd.read_csv(put("b/d.csv", f"{KAGGLE}\n{plain}"))
    headed.iloc[:, ::-1].to_csv(put("c/d.csv", ""))
    for folder in "bc":
        pd.testing.assert_frame_equal(featmill.build("pima", folder).to_pandas(), expected)


def test_pima_imputes_only_the_zeros_that_cannot_be():
    put("p/training.txt", "0,0,1,1,1,1,0,1,0\n1,10,1,1,1,1,1,1,1\n1,20,1,1,1,1,1,1,0")
    put("p/testing.txt", "0,0,9,9,9,9,0,9,1\n0,900,9,9,9,9,0,9,1")
    assert featmill.build("pima", "p").xy("testing")[0][0, 1] == 0
    assert featmill.build("pima", "p", impute="median").xy("testing")[0][0].tolist() == [
        0,
        15,
        9,
        9,
        9,
        9,
        0,
        9,
    ]


def test_split_files_of_different_widths_are_refused():
    put("t/training.txt", "1,2,0\n3,4,1")
    put("t/testing.txt", "1,0")
    with pytest.raises(featmill.FeatmillError, match=r"training\.txt, line 1: its 3 columns"):
        featmill.build("txt", "t")


@pytest.mark.parametrize("name", ["spotify.csv", "top10s-cp1252.csv"])
def test_spotify_known_answers(shared, name):
    table = featmill.build("spotify", shared / "spotify" / name)
    assert (len(table), len(table.info["removed"])) == (549, 54)
    assert table.fields == ["title", "artist", "genre", "year"]
    assert table.info["fitted"]["scale"] == {
        "acousticness": [0, 75],
        "speechiness": [0, 29],
        "liveness": [0, 56],
    }
    other = featmill.build(
        "spotify", shared / "spotify" / name, columns="nrgy,BPM", label="top genre"
    )
    assert other.features == ["energy", "bpm"]


def test_csv_features_are_the_numeric_columns_but_label_id_and_group():
    rows = "\n".join(f"{n},{n // 4},name {n},{n / 2},{n % 2}" for n in range(40))
    table = featmill.build(
        "csv", put("t.csv", f"ID,Patient,name,x,Kind\n{rows}"), label="kind", group="patient"
    )
    assert (table.features, table.fields) == (["x"], ["source_id", "patient", "name"])
    assert table.to_pandas().groupby("patient")["split"].nunique().max() == 1
    for fitting, scoring in table.folds(4):
        assert not set(table.column("patient")[fitting]) & set(table.column("patient")[scoring])


def test_csv_split_column_is_the_sources_split():
    table = featmill.build("csv", put("t.csv", "x,split\n1,Train\n2,val\n3,test"))
    assert table.column("split").tolist() == ["training", "development", "testing"]


def test_identical_rows_stay_together_whatever_their_ids():
    rows = "\n".join(f"{n},{n % 10},word {n % 20}" for n in range(100))
    frame = featmill.build("csv", put("t.csv", f"id,x,word\n{rows}")).to_pandas()
    assert frame.groupby("word")["split"].nunique().max() == 1
    assert frame.groupby("x")["split"].nunique().max() > 1


def generated(command):
    return featmill.load(invoke("build", *command.split()).stdout.strip())


def test_blobs_equal_scikit_learns():
    table = generated(
        "blobs --samples 200 --centers 0,0;1,2 --data-seed 2019 --test-samples 200 --test-seed 2020"
    )
    for split, seed in (("training", 2019), ("testing", 2020)):
        expected = make_blobs(200, centers=[[0, 0], [1, 2]], random_state=seed)
        assert np.array_equal(np.column_stack(table.xy(split)), np.column_stack(expected))
    table = generated("blobs --samples 1000 --centers 6 --spread 2.5 --data-seed 4 --seed 9")
    assert np.array_equal(
        table.xy()[0], make_blobs(1000, centers=6, cluster_std=2.5, random_state=4)[0]
    )


def test_gaussian_has_the_mean_and_covariance_asked_for():
    X, y = generated("gaussian --samples 100000 --mean 0,3 --covariance 3,0.8;0.8,1").xy("training")
    assert y is None
    np.testing.assert_allclose(X.mean(0), [0, 3], atol=0.03)
    np.testing.assert_allclose(np.cov(X.T), [[3, 0.8], [0.8, 1]], atol=0.05)
    assert invoke("build", "gaussian", "--covariance", "1,2;2,1").exit_code == 2


def test_stray_value_in_the_split_column_is_an_error():
    with pytest.raises(featmill.FeatmillError, match=r"line 4, column 2 \(split\): 'holdout'"):
        featmill.build("csv", put("t.csv", "x,split\n1,train\n2,test\n3,holdout"))


def test_pima_is_not_misled_by_further_columns():
    put("d.csv", f"{KAGGLE},Age_group,class\n1,2,3,4,5,6,7,8,0,99,99")
    assert np.column_stack(featmill.build("pima", "d.csv", split="none").xy()).tolist() == [
        [*range(1, 9), 0]
    ]


def test_export_to_the_datasets_usual_place_does_not_hide_the_raw_data():
    put("data/pimadiabetes/training.txt", "1,2,3,4,5,6,7,8,0\n2,3,4,5,6,7,8,9,1")
    raw = featmill.build("pima").xy()[0]
    scaled = featmill.build("pima", scale="minmax")
    scaled.export("data/pima")
    scaled.export("data/pima", "csv")
    assert np.array_equal(featmill.build("pima").xy()[0], raw)
    for dataset in ("txt", "csv"):
        assert np.array_equal(
            featmill.build(dataset, "data/pima", split="none").xy()[0], scaled.xy()[0]
        )
