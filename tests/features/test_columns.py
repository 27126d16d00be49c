"""A row's features follow from the fit and its own values, and a saved plan tells no values."""

import datetime
import hashlib
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from trev_jax import TRevisionClassifier, load_config, train_and_evaluate
from trev_jax.features import bases, categories, columns, featurisers
from trev_jax.files import cells, dates

ROWS = 40
# Cells that some column might take as a hint of how to read the others.
STRAYS = ["2,5", "0.5", "8,500", "1.500", "8k", "45m", "2h", "3 kg", "4 pears", "", None, "?!"]
STRAYS += ["9999-12-31", "2024-01-01T10:00:00.123456789+05:00", "13/01/2024", "1ns", "99999 days"]


def reopened(featuriser):
    return featurisers.Featuriser(json.loads(json.dumps(featuriser.plan)), featuriser.arrays)


def read(trained, new, decimal=""):
    """The numbers that a column fitted on the `trained` cells makes of `new` ones."""
    (plan,), _ = columns.plan(pd.DataFrame({"a": trained * 10}), (), decimal)
    block = columns.features(pd.Series(new), plan | {"range": [-np.inf, np.inf]})[0]
    return block[:][:, 0].tolist()


def written_table(rng):
    def column(*forms):
        return [rng.choice(forms).format(n) for n in rng.integers(1, 28, ROWS)]

    table = {
        "thousands": column("{},500", "{}.25"),
        "commas": column("{},5", "{}.500"),
        "plain": column("{}00", ""),
        "apples": column("{} apples"),
        "counts": column("{}k", "{}"),
        "minutes": column("{}m"),
        "mass": column("{} kg", "{}00 g"),
        "span": column("1:{:02}:00", "{}h 30m"),
        "moment": column("2024-03-{:02} 10:00", "2024-04-{:02}T10:00+02:00", "9999-12-31"),
        "day": column("{}/03/2024", "{} Feb 2024"),
        "colour": column("red", "Blue", ""),
    }
    return pd.DataFrame(table, dtype=object)


@pytest.mark.parametrize(("seed", "decimal"), [(0, ""), (1, ",")])
def test_a_row_has_the_same_features_alone_and_in_any_company(seed, decimal):
    rng = np.random.default_rng(seed)
    table = written_table(rng)
    featuriser, fitted, _ = featurisers.fit(table, featurisers.Options(decimal=decimal))
    assert featuriser.columns == list(table)
    strays = pd.DataFrame({name: rng.permutation(STRAYS) for name in table}, dtype=object)
    everything, featuriser = pd.concat([table, strays]), reopened(featuriser)
    expected = featuriser.transform(everything)[0]
    np.testing.assert_array_equal(expected[:ROWS], fitted)
    for size in (1, 1, 1, 2, 8):
        rows = rng.integers(ROWS - 5, len(everything), size)
        part = everything.iloc[rows].astype(str(rng.choice(["object", "string", "category"])))
        np.testing.assert_array_equal(featuriser.transform(part)[0], expected[rows])


def retyped(column, decimal):
    """The same values in each type that can hold them, and as text."""
    kinds = [object, "category"]
    if column.dtype.kind in "biuf":
        kinds += ["float64", "float32", "Float32", "float64[pyarrow]"]
        kinds += ["Int64"] * (column.dropna() % 1 == 0).all().item()
    yield from map(column.astype, kinds)
    yield column.astype(str).str.replace(".", decimal if column.name != "code" else ".")
    if column.dtype.kind == "f":
        yield column.map(lambda value: Decimal(str(value)), "ignore")


@pytest.mark.parametrize("decimal", [".", ","])
def test_a_row_has_the_same_features_in_any_type(decimal):
    rng = np.random.default_rng(0)
    days = pd.to_timedelta(rng.integers(1, 10**7, ROWS), "s")
    table = pd.DataFrame(
        {
            "size": rng.normal(size=ROWS).round(3),
            "fever": rng.normal(37, 0.5, ROWS).round(1),
            "count": rng.choice([1, 2, 30, np.nan], ROWS),
            "flag": rng.random(ROWS) < 0.5,
            "code": rng.choice([7, 0.1, 2_000_000, np.nan], ROWS),
            "answer": rng.random(ROWS) < 0.5,
            "moment": pd.Timestamp("2024-01-01", tz="Asia/Tokyo") + days,
            "day": pd.Timestamp("2024-01-01") + days.round("60D"),
            "span": days,
        }
    )
    options = featurisers.Options(decimal=decimal, categorical=("code", "answer", "day"))
    featuriser, expected, _ = featurisers.fit(table, options)
    each = [list(retyped(column, decimal)) for _, column in table.items()]
    for turn in range(max(map(len, each))):
        again = pd.concat([ways[turn % len(ways)] for ways in each], axis=1)
        np.testing.assert_array_equal(featuriser.transform(again)[0], expected, f"{again.dtypes}")


@pytest.mark.parametrize("fitted_as", [np.float64, np.float32])
@pytest.mark.parametrize(("first", "step"), [(0, 1), (0, 0.1), (1000, 1), (10**6, 1)])
def test_codes_in_an_array_are_recognised_in_any_type(fitted_as, first, step):
    codes = first + step * np.random.default_rng(0).integers(40, size=(500, 6))
    featuriser, expected, _ = featurisers.fit(codes.astype(fitted_as))
    basis = bases.Codes.of(expected, 10, 400)
    for again in (codes, np.float32(codes), np.float64(codes), scipy.sparse.csr_array(codes)):
        features = reopened(featuriser).transform(again)[0]
        np.testing.assert_array_equal(features, expected)
        assert (np.count_nonzero(basis(features, None)[:, 6:], axis=1) == 6).all()


@pytest.mark.parametrize(
    ("trained", "decimal", "new", "values"),
    [
        (["1,200.5", "30"], "", ["8,500", "2,5", "2,5"], [8500, 2.5, 2.5]),
        (["1", "30"], ",", ["8,500", "0.5", "0.5", 1.234], [8.5, 0.5, 0.5, 1.234]),
        (["800", "30"], "", ["8k", "9k", "1.5M", "2 m", "4 kg"], [8e3, 9e3, 1.5e6, np.nan, np.nan]),
        (["3 apples", "1 apple"], "", ["4 apples", "5", "6 pears"], [4, 5, np.nan]),
        (["45m"] * 500 + ["2h"], "", ["45m", "2h", "1h 30m"], [2700, 7200, 5400]),
        (["45m"] * 30 + ["1h 30m"], "", ["45m", "1h 30m"], [2700, 5400]),
        (["45m", "30m"], "", ["45m", "2h", "1h 30m", "2 km"], [45, 120, 90, 2000]),
        (["45m", "30 cm"], "", ["45m", "2h"], [45, np.nan]),
        (["1,5 kg", "300 g"], "", ["1,250 kg", 1.234], [1250, 1234]),
        (["1:00:00", "3:45"], "", [datetime.timedelta(hours=-1), "1ns"], [-3600, 0]),
    ],
)
def test_cells_are_read_as_in_training(trained, decimal, new, values):
    assert read(trained, new, decimal) == pytest.approx(values, nan_ok=True, abs=1e-6)


@pytest.mark.parametrize(
    ("last", "decimal", "fraction"), [("9", "", True), ("9", ",", False), ("1.200", "", False)]
)
def test_a_point_is_a_decimal_mark_where_thousands_cannot_be_meant(last, decimal, fraction):
    table = pd.DataFrame({"a": ["0,5", "9,25"] * 100 + [last]})
    featuriser = featurisers.fit(table, featurisers.Options(decimal=decimal))[0]
    point, comma, large = (
        featuriser.transform(pd.DataFrame({"a": [cell]}))[0] for cell in ("6.126", "6,126", "6126")
    )
    assert comma != large and point == (comma if fraction else large)


def test_a_column_shows_its_own_decimal_mark_or_takes_the_tables():
    table = {"comma": ["2,5"] * 30, "point": ["8,500", "1,200.5"] * 15, "either": ["1,500"] * 30}
    table["stray"] = ["1,500"] * 29 + ["0.5"]
    assert list(cells.decimal_marks(pd.DataFrame(table)).values()) == [",", ".", ",", ","]


def test_cells_with_the_other_decimal_mark_are_named():
    featuriser = featurisers.fit(pd.DataFrame({"a": ["1.5", "3"]}))[0]
    (note,) = featuriser.transform(pd.DataFrame({"a": ["8,500", "2,5"]}))[1]
    assert "has '2,5'. If '8,500' has that other mark" in note


def test_a_row_without_its_vector_can_be_predicted_alone():
    table = pd.DataFrame({"a": ["", "[1, 2]", "[3, 5]", None]})
    featuriser, expected, _ = featurisers.fit(table)
    for rows in ([0], [3], [0, 1]):
        np.testing.assert_array_equal(featuriser.transform(table.iloc[rows])[0], expected[rows])


@pytest.mark.parametrize(
    ("cell", "order", "moment"),
    [
        ("9999-12-31", None, "9999-12-31"),
        ("9999-12-31T23:59:59.9999999-05:00", None, "10000-01-01T05:00"),
        ("0001-01-01 00:00:00+01:00", None, "0000-12-31T23:00"),
        ("1600/2/29 3:04", None, "1600-02-29T03:04"),
        ("2024-01-01T103000Z", None, "2024-01-01T10:30"),
        ("2024-01-01 10:30:00,5 +0530", None, "2024-01-01T05:00:00.5"),
        ("2024-01-01 12:30 AM UTC", None, "2024-01-01T00:30"),
        ("31.12.9999", "day", "9999-12-31"),
        ("1/1/0001 1:00 pm", "month", "0001-01-01T13:00"),
        ("December 31st, 9999", "day", "9999-12-31"),
        ("3-Feb-75", "month", "2075-02-03"),
        ("03/02/76", "day", "1976-02-03"),
        (datetime.date.max, None, "9999-12-31"),
        (datetime.datetime.min, None, "0001-01-01"),
        (pd.Timestamp(np.datetime64("0001-01-01", "s")), None, "0001-01-01"),
        ("2023-02-29", None, "NaT"),
        ("2024-13-01", None, "NaT"),
        ("2024-01-01 25:00", None, "NaT"),
        ("13/01/2024", "month", "NaT"),
    ],
)
def test_dates_of_any_year_and_zone(cell, order, moment):
    expected = (np.datetime64(moment, "ms") - np.datetime64(0, "ms")) / np.timedelta64(1, "D")
    days = dates.days(cells.as_text(pd.Series([cell], dtype=object)), order)
    np.testing.assert_allclose(days, [expected], rtol=0, atol=1e-7)


@pytest.mark.parametrize("kind", [object, "datetime64[s]"])
@pytest.mark.parametrize("share", [1, 30])
def test_dates_that_mean_never_do_not_squeeze_the_real_ones(kind, share):
    real = (np.datetime64("2024-01-01") + np.arange(40).astype("m8[D]")).astype(str).tolist()
    moments = np.array(["0001-01-01", *real, *["9999-12-31"] * share], kind)
    _, features, notes = featurisers.fit(pd.DataFrame({"until": moments}))
    assert features.shape[1] == 1 and not notes
    assert (np.diff(features[:42, 0]) > 0.01).all()


def test_the_last_date_in_a_column_that_has_a_zone():
    moments = pd.Series(np.array(["1970-01-02", "9999-12-31T18:00"], "datetime64[us]"))
    tokyo = moments.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    assert dates.days(cells.as_text(tokyo)).tolist() == [1, 2_932_896.75]


@pytest.mark.parametrize("kind", ["date32[pyarrow]", "timestamp[us, tz=Asia/Tokyo][pyarrow]"])
def test_dates_in_arrows_types(kind):
    column = pd.Series(pd.to_datetime(["1970-01-02", None, "1970-01-11"], utc=True)).astype(kind)
    np.testing.assert_array_equal(dates.days(cells.as_text(column)), [1, np.nan, 10])


def test_digits_of_another_script_are_one_gap():
    values = cells.numbers(cells.as_text(pd.Series(["3", "\u0661\u0662"])), ".")
    np.testing.assert_array_equal(values, [3, np.nan])


def test_a_fitted_plan_keeps_no_ones_values():
    rng, people = np.random.default_rng(0), np.arange(300) % 30
    phones = rng.integers(2 * 10**9, 10**10, 300)
    table = pd.DataFrame(
        {
            "mail": [f"person{n}@example.org" for n in people],
            "name": [f"Surname{n}" for n in people],
            "declared": phones[people],
            "phone": phones,
            "bonus": [48_213.77] + [0] * 299,
            "debt": [91_357.31] + [np.nan] * 299,
            "loan": [1234.56, 7654.32] + [np.nan] * 298,
        }
    )
    featuriser, features, _ = featurisers.fit(table, featurisers.Options(categorical=("declared",)))
    for _, block in list(featuriser.by_column(features))[:3]:
        assert (block.argmax(axis=1) == block[:30].argmax(axis=1)[people]).all()
        assert len(np.unique(block, axis=0)) == 30

    stored = json.dumps(featuriser.plan).lower()
    digest = hashlib.sha256(b"person1@example.org").hexdigest()[:8]
    assert not any(word in stored for word in ("example", "surname", digest, *map(str, phones)))
    low, high = featuriser.plan["columns"][3]["range"]
    assert np.abs(phones - (3 * low + 2 * high) / 5).min() > 1000  # The 1% quantile, if unrounded.
    mean, scale = (featuriser.arrays[name][-5:] for name in ("mean", "scale"))
    worked_out = np.r_[300 * mean, 16 * scale, mean, mean - scale, mean + scale]
    assert np.abs(worked_out[:, None] - [48_213.77, 91_357.31, 1234.56, 7654.32]).min() > 1


def test_trying_all_values_does_not_single_out_the_categories():
    plan = categories.concealed({"categories": ["5550123", "5550456"]})
    tried = cells.as_text(pd.Series(range(5_550_000, 5_580_000)))
    places = categories.places(tried, plan)
    assert places[[123, 456]].tolist() == [0, 1]
    assert 2 < (places >= 0).sum() - 2 < 15


def test_categories_that_differ_only_in_spelling_stay_apart():
    plan = categories.concealed({"categories": ["1.1", "1.10", "07", "7"]})
    assert categories.places(cells.as_text(pd.Series(["7", "07", "1.10"])), plan).tolist() == [
        3,
        2,
        1,
    ]


def test_an_earlier_plan_reads_rows_alike_and_is_saved_without_its_names():
    number = {"name": "a", "kind": "number", "range": [0, 9999], "gaps": False}
    category = {"name": "b", "kind": "category", "categories": ["ann@example.org", "7"]}
    plan = {"kind": "table", "decimal": ",", "columns": [number, category]}
    featuriser = featurisers.Featuriser(plan, {"mean": np.zeros(3), "scale": np.ones(3)})
    table = pd.DataFrame({"a": ["8,500", "0.5", "4 kg"], "b": ["Ann@example.org", 7, "new"]})
    assert featuriser.transform(table)[0].tolist() == [[8.5, 1, 0], [0.5, 0, 1], [4, 0, 0]]
    assert "example" not in json.dumps(featuriser.plan)


def test_a_workbooks_numbers_are_fitted_as_numbers_under_a_decimal_comma(tmp_path):
    sizes = 1.001 + np.arange(40) * 0.05
    frame = pd.DataFrame({"size": sizes.round(3), "label": np.where(sizes < 2, "small", "big")})
    frame.to_excel(tmp_path / "t.xlsx", index=False, engine="openpyxl")
    config = load_config("custom")
    config.data.path, config.data.decimal, config.model.name = (
        str(tmp_path / "t.xlsx"),
        ",",
        "linear",
    )
    train_and_evaluate(config, tmp_path / "run", progress=False)
    model = TRevisionClassifier.load(tmp_path / "run")
    assert model.predict(pd.DataFrame({"size": [1.1, 2.9]})).tolist() == ["small", "big"]
