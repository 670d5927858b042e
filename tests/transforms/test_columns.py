import numpy as np
import pytest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import featmill
from featmill.transforms.moments import moments_of
from tests.making import put


def write(**splits):
    for name, rows in splits.items():
        put(f"rows/{name}.csv", "\n".join(",".join(map(str, row)) for row in rows))
    return "rows"


@pytest.fixture
def gappy():
    random = np.random.default_rng(0)
    values = random.normal([0, 50, -3], [1, 20, 0.1], (60, 3)) * np.linspace(1, 3, 60)[:, None]
    values[random.random(values.shape) < 0.1] = np.nan
    rows = [[*("" if np.isnan(v) else v for v in row), n % 2] for n, row in enumerate(values)]
    header = [["a", "b", "c", "label"]]
    return write(testing=header + rows[:20], training=header + rows[20:]), values


@pytest.mark.parametrize(
    ("scale", "scaler"), [("minmax", MinMaxScaler), ("standard", StandardScaler)]
)
def test_imputing_and_scaling_learn_from_training_rows_alone(gappy, scale, scaler):
    source, values = gappy
    table = featmill.build("csv", source, impute="median", scale=scale)
    pipeline = make_pipeline(SimpleImputer(strategy="median"), scaler())
    np.testing.assert_allclose(
        table.xy()[0], pipeline.fit(values[20:]).transform(values), atol=1e-12
    )
    for fitting, _ in table.folds(3):
        expected = pipeline.fit(values[fitting]).transform(values)
        np.testing.assert_allclose(table.refitted(table.xy()[0], fitting), expected, atol=1e-12)


@pytest.mark.parametrize("scale", ["minmax", "standard"])
def test_constant_column_scales_to_zero(scale):
    source = write(training=[[0.1, n, 0] for n in range(7)], testing=[[5, 1, 1]])
    assert not featmill.build("txt", source, scale=scale).xy()[0][:, 0].any()


def test_outliers_leave_only_the_training_rows(capsys):
    source = write(training=[[n % 3, 1] for n in range(30)] + [[99, 0]], testing=[[999, 0]])
    table = featmill.build("txt", source, outliers=3, scale="minmax")
    assert [row["id"] for row in table.info["removed"]] == ["training.csv:30"]
    assert "Removed 1 training row" in capsys.readouterr().err
    assert table.xy("training")[0].max() == 1
    assert table.xy("testing")[0].tolist() == [[499.5]]


def test_one_hot_knows_only_the_training_categories():
    header = ["colour", "size"]
    source = write(
        training=[header, ["red", 1], ["blue", 2]], testing=[header, ["green", 3], ["red", 4]]
    )
    table = featmill.build("csv", source, columns="colour,size")
    assert table.features == ["colour_blue", "colour_red", "size"]
    assert table.xy("testing")[0].tolist() == [[0, 0, 3], [0, 1, 4]]


@pytest.mark.parametrize("size", [1e-300, 1, 1e300])
def test_moments_of_chunks_are_those_of_the_whole(size):
    values = np.random.default_rng(0).normal([[1e6], [0], [-3]], [[1], [1e-3], [5]], (3, 1000))
    found = moments_of(np.array_split(values * size, [1, 400], axis=1))
    expected = values.min(1), values.max(1), values.mean(1), values.std(1)
    np.testing.assert_allclose(np.array(found) / size, expected, rtol=1e-9)
