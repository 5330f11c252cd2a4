"""Every kind of result is saved, holds no rows, and loads as it was."""

import io
import json
import pickle
import re
import zipfile

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import saved_fits
from every_fit import CASES, each
from pandas.testing import assert_frame_equal, assert_series_equal

import latentia as lt
from latentia.errors import quietly
from latentia.saving import catalog


def content(result, data=False):
    result.save(file := io.BytesIO(), data=data)
    return file.getvalue()


def reloaded(result, data=False):
    return lt.load(io.BytesIO(content(result, data)))


def members(result):
    with zipfile.ZipFile(io.BytesIO(content(result))) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except lt.LatentiaError as error:
        return pd.DataFrame([str(error)])


def marks(figure):
    """The texts and lines of a figure."""
    plt.close(figure)
    return [
        ([text.get_text() for text in ax.texts], [line.get_xydata().tobytes() for line in ax.lines])
        for ax in figure.axes
    ]


@each()
def test_a_loaded_result_prints_the_same(case):
    loaded = reloaded(case.result)
    assert type(loaded) is type(case.result)
    assert (repr(loaded), loaded.warnings) == (repr(case.result), case.result.warnings)
    assert repr(reloaded(loaded)) == repr(pickle.loads(pickle.dumps(loaded))) == repr(loaded)


@each("fit")
def test_a_loaded_fit_gives_the_same_numbers(case):
    fit, loaded = case.result, reloaded(case.result)
    assert_frame_equal(loaded.estimates(), fit.estimates(), check_exact=True)
    assert_frame_equal(loaded.vcov(), fit.vcov(), check_exact=True)
    assert_series_equal(loaded.fit_measures(), fit.fit_measures(), check_exact=True)
    assert_frame_equal(outcome(loaded.predict, case.data), outcome(fit.predict, case.data), check_exact=True)


@each("fit", "comparison")
def test_a_loaded_fit_plots_the_same(case):
    assert marks(reloaded(case.result).plot()) == marks(case.result.plot())


@each("fit")
def test_the_fitted_rows_are_there_only_if_asked_for(case):
    whole, bare = reloaded(case.result, data=True), reloaded(case.result)
    assert (whole.has_rows, bare.has_rows) == (True, False)
    assert_frame_equal(outcome(whole.predict), outcome(case.result.predict), check_exact=True)
    if "predict" not in case.refuses:
        with pytest.raises(lt.DataError, match="data=True"):
            bare.predict()


@each()
def test_no_array_has_a_value_for_each_row(case):
    sizes = {len(case.data), getattr(case.result, "n_obs", 0), getattr(case.result, "n_units", 0)}
    for name, member in members(case.result).items():
        if name.endswith(".npy"):
            shape = np.load(io.BytesIO(member)).shape
            assert not any(size in shape for size in sizes if size > 100), f"{name} has the shape {shape}"


@each()
def test_no_value_or_label_of_a_row_is_in_the_file(case):
    """Every measured value is made unique, and every row gets a label that can be recognised."""
    if not isinstance(case.data, pd.DataFrame):
        return
    data, random = case.data.copy(), np.random.default_rng(0)
    measured = [name for name in data.select_dtypes(float) if data[name].nunique() > 20]
    measured = [name for name in measured if not (data[name].dropna() % 1 == 0).all()]
    for name in measured:
        shifts = random.uniform(1e-7, 2e-7, len(data))[pd.factorize(data[name])[0]]
        data[name] *= 1 + shifts
    if isinstance(data.index, pd.RangeIndex) and "neighbors" not in case.result.call.arguments:
        data.index = pd.Index([f"patient-{row}" for row in data.index])
    with quietly():
        stored = members(case.run(data))
    assert not any(
        b"patient-" in member or "patient-".encode("utf-32-le") in member for member in stored.values()
    )
    numbers = []
    json.loads(stored.pop("fit.json"), parse_float=lambda text: numbers.append(float(text)))
    arrays = [np.load(io.BytesIO(member)).ravel() for name, member in stored.items() if ".npy" in name]
    numbers = np.concatenate([numbers, *(array for array in arrays if array.dtype == float)])
    values = data[measured].to_numpy().ravel()
    found = set(np.intersect1d(numbers, values[values != 0]))
    if re.search(r"\b[bn]s\(", repr(case.result.call)):
        # A spline is defined by its knots.
        found -= set(data[measured].quantile([0, 0.25, 0.5, 0.75, 1]).to_numpy().ravel())
    assert not found


def test_the_listed_fields_are_those_of_the_classes():
    """A change needs a new format with a migration, unless it only adds a field with a default."""
    lines = [line.split() for line in catalog.LIST.read_text().splitlines()]
    for name, place, *fields in lines:
        assert catalog.place_of(catalog.class_of(name)) == place, saved_fits.COMMAND
        assert saved_fits.signature(catalog.class_of(name)) == fields, f"{name}. {saved_fits.COMMAND}"
    assert len({place for _, place, *_ in lines}) == len(lines), saved_fits.COMMAND
    assert list(catalog.MIGRATIONS) == list(range(1, catalog.FORMAT))


@pytest.mark.parametrize("name", sorted({*CASES, *(path.stem for path in saved_fits.FOLDER.iterdir())}))
def test_the_files_of_earlier_releases_open(name):
    path = saved_fits.FOLDER / f"{name}.latentia"
    assert path.exists(), f"{saved_fits.COMMAND} {name}"
    saved_fits.check(path)
