"""Tables that once gave a wrong number, or were refused for no good cause."""

import io

import numpy as np
import pandas as pd
import pytest

import calibrant
from calibrant.data.splits import table_split
from calibrant.data.user_tables import read_table
from calibrant.errors import InputError
from calibrant.experiments.fit_table import fitted_to
from calibrant.gp import SVGPClassifier, SVGPRegressor, VWGPRegressor
from calibrant.metrics import coverage, nll, rmse
from calibrant.store.datasets import read_dataset, write_dataset

DAYS = pd.date_range("2024-01-01", periods=120)


@pytest.fixture
def crops():
    random = np.random.default_rng(0)
    rain, soil = random.uniform(0, 4, size=120).round(3), random.integers(3, size=120)
    y = (rain + soil + 0.2 * random.normal(size=120)).round(3)
    return pd.DataFrame({"rain": rain, "soil": np.array(["clay", "loëss", "sand"])[soil], "y": y})


@pytest.fixture
def read(tmp_path):
    def of(content, target="y", **options):
        text = content if isinstance(content, str) else content.to_csv(index=False)
        (tmp_path / "t.txt").write_text(text)
        return read_table(tmp_path / "t.txt", target=target, **options)

    return of


@pytest.fixture
def gp(run):
    def scores(rows, *options):
        rows.to_csv("t.csv", index=False)
        said = run("gp", "t.csv", "--target", "y", "--models", "svgp", "--json", *options)
        return pd.read_json(io.StringIO(said.out)).groupby(["method", "metric"])["value"].mean()

    return scores


def same(ours, theirs):
    return ours.table.inputs == pytest.approx(np.asarray(theirs.table.inputs))


def test_arff_and_json_lines_are_the_csv(read, crops):
    crops["soil"] = crops["soil"].replace("loëss", "loess")
    header = "% from a farm\n@RELATION crops\n@attribute rain numeric\n"
    header += "@attribute soil {clay,loess,sand}\n@attribute y real\n\n@data\n"
    assert same(read(header + crops.to_csv(index=False, header=False)), read(crops))
    assert same(read(crops.to_json(orient="records", lines=True)), read(crops))


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%Y", "%-m/%-d/%Y %I:%M %p", "%b %d, %Y"])
def test_a_later_row_settles_which_is_the_day(read, crops, spelling):
    assert same(read(crops.assign(day=DAYS.strftime(spelling))), read(crops.assign(day=DAYS)))


def test_dates_that_nothing_settles_are_refused(read, crops):
    with pytest.raises(InputError, match="the day or the month"):
        read(crops[:12].assign(day=DAYS[:12].strftime("%d/%m/%Y")))


@pytest.mark.parametrize("spelling", ["%Y-%m", "%Y/%m", "%b %Y", "%m/%Y", "%YQ%q"])
def test_a_month_is_its_first_day(read, crops, spelling):
    months = pd.period_range("1990-01", periods=360, freq="M")[::3]
    written, whole = (
        crops.assign(on=x) for x in (months.strftime(spelling), months.to_timestamp())
    )
    assert same(read(written), read(whole))


@pytest.mark.parametrize("marks", [",.", ".,", " ,", "'."])
def test_marks_for_thousands(read, crops, marks):
    plain = pd.DataFrame({"price": (crops.rain * 1000).round(2) + 0.25, "y": crops.y})
    spelled = plain.map(lambda x: f"{x:,.4f}".translate(str.maketrans(",.", marks)))
    found = read(spelled)
    assert same(found, read(plain))
    assert found.table.targets == pytest.approx(crops.y)


def test_a_category_is_one_however_it_was_typed(read, crops):
    typed = crops.copy()
    typed.loc[::5, "soil"] = typed.soil.replace({"loëss": "loe\u0308ss", "sand": "Sand."})
    assert same(read(typed), read(crops))
    assert len(read(crops.assign(soil=["Aa", "AA", "aa"] * 40)).encoding.features[1].levels) == 3


@pytest.mark.parametrize("drop_missing", [False, True])
def test_rows_of_totals_and_of_units_are_named(read, crops, drop_missing):
    header, body = crops.to_csv(index=False).split("\n", 1)
    for text, cause in {
        f"{header}\n{body}1.5,Total,2\n": "line 122.*totals",
        f"{header}\n{body}{crops.rain.sum():.2f},,{crops.y.sum():.2f}\n": "line 122.*totals",
        f"{header}\nmm,kind,t/ha\n{body}": "line 2.*'mm'",
    }.items():
        with pytest.raises(InputError, match=cause):
            read(text, drop_missing=drop_missing)


def test_a_mostly_empty_column_costs_no_rows(read, crops):
    rare = np.where(np.arange(120) % 10, None, "seen twice")
    assert same(read(crops.assign(remark=rare)), read(crops))
    inputs = read(crops.assign(depth=crops.rain.where(pd.notna(rare)))).table.inputs
    assert (len(inputs), np.isnan(inputs).sum()) == (120, 108)


def test_a_header_that_is_one_name_short(read, crops):
    def with_first(cells):
        return "rain,soil,y\n" + crops.set_index(pd.Index(cells)).to_csv(header=False)

    assert same(read(with_first(range(1, 121))), read(crops))
    for column in (range(1900, 2020), DAYS):
        with pytest.raises(InputError, match="header has 3 names"):
            read(with_first(column))


def test_splits_and_weights_are_no_inputs(read, crops):
    marked = read(crops.assign(subset=np.repeat(["train", "val", "test"], 40)))
    assert same(marked, read(crops))
    assert table_split(marked.table, 1)[1].tolist() == list(range(80, 120))
    with pytest.raises(InputError, match="no GP takes"):
        read(crops.assign(sample_weight=crops.rain))


def test_a_table_with_dates_is_scored_forward_in_time(read, crops):
    dated = crops.assign(day=DAYS[np.arange(120) // 2]).sample(frac=1, random_state=0)
    table = read(dated).table
    for split in range(1, 11):
        train, test = (dated.day.iloc[rows] for rows in table_split(table, split))
        assert train.max() < test.min()
        assert len(test) == 6
    assert read(crops.assign(day=45292 + np.arange(120))).table.times is not None
    assert read(dated, time="none").table.times is None
    for options in ({"group": "soil"}, {}):
        with pytest.raises(InputError, match="--time none"):
            read(dated.assign(born=DAYS[::-1]), **options)


@pytest.mark.parametrize(("time", "clock"), [(None, 4), ("none", None)])
def test_dates_make_a_series_unless_time_is_none(read, crops, tmp_path, time, clock):
    write_dataset(tmp_path / "stored", read(crops.assign(day=DAYS), time=time).table)
    model = calibrant.AutoRegressor(epochs=2)
    fitted_to(model, read_dataset(tmp_path / "stored"), np.arange(120))
    assert model.clock_ == clock
    assert model.inputs_.cycles == [[4, 7]]  # the weekday counts either way


def test_copies_of_noise_predict_nothing_and_the_constant_is_shown(gp):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=["a", "b", "y"])
    found = gp(pd.concat([noise] * 3))
    assert found["svgp", "rmse"] == pytest.approx(found["constant", "rmse"], rel=0.2)
    assert found["constant", "rmse"] == pytest.approx(noise.y.std(), rel=0.3)


def test_a_saved_model_finds_columns_and_categories_by_name(run, read, crops):
    crops.assign(day=DAYS).to_csv("crops.csv", index=False)
    run("gp", "crops.csv", "--target", "y", "--inducing", 10, "--save", "model")
    model, new = calibrant.load("model"), crops.assign(day=DAYS)
    right = model.predict(np.asarray(read(new).table.inputs))[new.soil != "clay"]
    new = new[new.soil != "clay"].iloc[:, ::-1]
    assert model.predict(new) == pytest.approx(right)
    assert model.predict(read(new).table.inputs[:9]) == pytest.approx(right[:9])
    with pytest.raises(InputError, match="no column 'rain'"):
        model.predict(new.drop(columns="rain"))


@pytest.mark.parametrize(("others", "trend"), [(0, 0), (3, 0), (0, 6)])
def test_a_gp_finds_a_short_length_scale(others, trend):
    random = np.random.default_rng(0)
    X = random.random((600, 1 + others))
    y = np.sin(2 * np.pi * 15 * X[:, 0]) + trend * X[:, 0] + 0.1 * random.normal(size=600)
    model = SVGPRegressor(inducing=60).fit(X[:400], y[:400])
    assert rmse(model.predict_distribution(X[400:]), y[400:]) < 0.15


def test_so_does_a_classifier():
    x = np.random.default_rng(0).random((600, 1))
    y = np.sin(2 * np.pi * 10 * x[:, 0]) > 0
    assert (
        SVGPClassifier(inducing=50, epochs=150).fit(x[:400], y[:400]).score(x[400:], y[400:]) > 0.9
    )


@pytest.mark.parametrize("ending", [[], ["softplus"]])
def test_tied_targets_do_not_ruin_a_warp(ending):
    random = np.random.default_rng(0)
    x = random.uniform(-2, 2, size=(600, 1))
    mean = np.exp(x[:, 0] / 2)
    y = np.where(random.random(600) < 0.5, 0, random.gamma(4, mean / 2))
    model = VWGPRegressor(inducing=20, warp=["sinh_arcsinh", "affine", *ending])
    found = model.fit(x[:400], y[:400]).predict_distribution(x[400:])
    assert rmse(found, y[400:]) < 1.1 * np.sqrt(np.mean((y - mean)[400:] ** 2))
    assert np.isfinite(nll(found, y[400:]))
    low, high = model.predict_quantiles(x[400:], [0.025, 0.975]).T
    assert coverage(found, y[400:]) == np.mean((low <= y[400:]) & (y[400:] <= high))


QUARTERS = np.arange(120) % 96


@pytest.mark.parametrize(
    "spelling",
    [
        "%H:%M",
        "%-H:%M",
        "%H:%M:%S",
        "%H.%M.%S",
        "%-I:%M %p",
        "%Hh %Mm",
        "%-H hours %-M min",
        "PT%HH%MM",
    ],
)
def test_a_clock_time_or_a_duration_is_a_number_of_hours(read, crops, spelling):
    times = (DAYS[0] + pd.to_timedelta(15 * QUARTERS, "min")).strftime(spelling)
    assert same(read(crops.assign(at=times)), read(crops.assign(at=QUARTERS / 4)))


def test_so_are_those_of_a_frame_or_a_typed_file(read, crops, tmp_path):
    spans = pd.to_timedelta(QUARTERS - 30, "h").where(QUARTERS != 5)
    typed = crops.assign(span=spans, at=(DAYS[0] + pd.to_timedelta(QUARTERS, "min")).time)
    right = np.c_[np.where(QUARTERS == 5, np.nan, QUARTERS - 30), QUARTERS / 60]
    typed.to_parquet(tmp_path / "typed")
    for found in (read(typed), read_table(tmp_path / "typed", target="y")):
        np.testing.assert_allclose(found.table.inputs[:, -2:], right)
        for rows in (typed, found.table.inputs):
            np.testing.assert_allclose(found.encoding.by_name(rows)[:, -2:], right)


@pytest.mark.parametrize(
    ("cells", "options", "cause"),
    [
        (["59:30", "1:02:30"], {}, "line 2.*or minutes and seconds"),
        (["07:45", "08:15", "09:00", "late"], {}, "line 5.*'late'.*--categorical"),
        (["07:45", "08:15", "09:00"], {"target": "at"}, "holds times"),
    ],
)
def test_times_that_could_be_misread_are_refused(read, crops, cells, options, cause):
    with pytest.raises(InputError, match=cause):
        read(crops.assign(at=np.resize(cells, 120)), **options)


@pytest.mark.parametrize(
    "cells", [["3m", "6m", "12m"], ["16:9", "4:3", "1:1"], ["1st", "2nd", "3rd"]]
)
def test_what_only_looks_like_a_time_is_a_category(read, crops, cells):
    assert read(crops.assign(at=np.resize(cells, 120))).encoding.features[-1].kind == "category"


@pytest.mark.parametrize(
    ("code", "unit", "rows"),
    [
        (-999, 1, 1),
        (-200, 400, 9),
        (999, 90, 4),
        (-99.9, 1, 70),
        (99, 1, 3),
        (-9, 1, 5),
        (1e20, 1, 2),
    ],
)
@pytest.mark.parametrize("decimal", [".", ","])
def test_a_code_for_a_gap_is_a_gap(read, crops, code, unit, rows, decimal):
    def with_gaps(gap):
        changed = crops.assign(rain=(crops.rain * unit).round(3).mask(crops.index < rows, gap))
        return read(changed.to_csv(index=False, sep=";", decimal=decimal))

    found = with_gaps(code)
    np.testing.assert_array_equal(found.table.inputs, with_gaps(np.nan).table.inputs)
    assert f"in 'rain' ({rows} of its rows)" in found.notes[0]


@pytest.mark.parametrize(
    "values",
    [
        np.arange(120),
        np.arange(120) - 99,
        np.resize([-10, 0, 10], 120),
        np.resize([0, 999], 120),
        np.resize([0, 1, 2, 10, 100, 1000], 120),
        np.resize([9.99, 19.99, 49.99, 99.99], 120),
        np.random.default_rng(0).normal(0, 10, 120).clip(-12).round(),
    ],
)
def test_a_true_value_is_no_code(read, crops, values):
    np.testing.assert_array_equal(read(crops.assign(x=values)).table.inputs[:, -1], values)


def test_a_code_in_the_target_is_asked_about(read, crops):
    coded = crops.assign(y=crops.y.mask(crops.index % 30 == 2, -999))
    with pytest.raises(
        InputError, match=r"line 4.*-999.*missing.*--drop-missing.*--gap-codes none"
    ):
        read(coded)
    assert same(read(coded, drop_missing=True), read(crops[coded.y > -999]))
    assert read(coded, gap_codes=["none"]).table.targets.min() == -999
    first = str(crops.rain[0])
    assert np.isnan(read(crops, gap_codes=[f"77,{first}"]).table.inputs[0, 0])
    with pytest.raises(InputError, match="give numbers"):
        read(crops, gap_codes=["n/a"])


def test_a_saved_model_knows_codes_that_its_training_rows_lacked(run, crops):
    crops.to_csv("crops.csv", index=False)
    run("gp", "crops.csv", "--target", "y", "--inducing", 10, "--save", "model")
    crops[:1].assign(rain=-999).to_csv("new.csv", index=False)
    run("apply", "model", "new.csv", "--out", "out.csv")
    right = calibrant.load("model").predict(crops[:1].assign(rain=np.nan))
    assert pd.read_csv("out.csv")["mean"][0] == pytest.approx(right[0])


@pytest.mark.parametrize("share", [0.05, 0.2, 0.5])
def test_rows_that_share_gaps_are_no_copies_but_whole_rows_are(read, share):
    random = np.random.default_rng(0)
    tests = pd.DataFrame(random.normal(size=(600, 3)).round(2), columns=list("abc"))
    tests[random.random(600) < share] = np.nan
    people = tests.assign(age=random.integers(20, 90, 600), y=random.choice(["ill", "well"], 600))
    assert len(read(people).table.targets) == 600
    if share < 0.1:
        assert len(read(pd.concat([people, people.dropna()[:50]])).table.targets) == 600


def test_ties_of_one_rounded_input_are_no_copies(read):
    age = np.random.default_rng(0).normal(50, 10, 300).round(1)
    assert len(read(pd.DataFrame({"age": age, "y": age > 55})).table.targets) == 300
