"""The saved file itself: labels of any type, interrupted saves, damage, and later formats."""

import datetime
import decimal
import io
import json
import os
import stat
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from every_fit import CASES, classes
from every_fit.structural import TWO, scores
from pandas.testing import assert_frame_equal

import latentia as lt
from latentia.saving import catalog
from latentia.saving.archive import from_bytes, to_bytes
from latentia.saving.codec import Reader, Writer


@pytest.fixture(scope="module")
def fit():
    return CASES["cfa"].result


def edited(fit, change):
    """A file's bytes after `change(head, members)`, without the checksums that would give it away."""
    with zipfile.ZipFile(io.BytesIO(to_bytes(fit, False))) as archive:
        members = {name: archive.read(name) for name in archive.namelist() if name != "checksums.json"}
    head = json.loads(members.pop("fit.json"))
    change(head, members)
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in ({"fit.json": json.dumps(head)} | members).items():
            archive.writestr(name, member)
    return file.getvalue()


def npy(array, claimed=None):
    np.save(file := io.BytesIO(), array, allow_pickle=True)
    return file.getvalue().replace(b"(1,), }" + b" " * 11, claimed or b"(1,), }" + b" " * 11)


DAYS = pd.to_datetime(["2020-01-01", "2021-06-01"])


@pytest.mark.parametrize(
    "labels",
    [
        ["<b>é", "名前\n"],
        [False, True],
        [0.1, 2.5],
        np.array([0.1, 2.5], dtype=np.float32),
        [2**62, 2**62 + 1],
        DAYS,
        DAYS.tz_localize("Europe/Paris"),
        DAYS.to_period("M"),
        DAYS - DAYS[0],
        [datetime.date(2020, 1, 1), datetime.date(2020, 1, 2)],
        [decimal.Decimal("1.10"), decimal.Decimal("2")],
        pd.cut([1, 5], [0, 2, 9]),
        pd.Categorical(["b", "a"], ["b", "a"]),
        pd.array([1, 2], dtype="Int8"),
        pd.array(["a", "b"], dtype="string[pyarrow]"),
    ],
    ids=lambda labels: type(labels[0]).__name__,
)
def test_labels_of_any_type_survive(labels):
    column = pd.Series(labels).take(np.arange(301) % 2).reset_index(drop=True)
    data = scores().assign(g=column)
    data.index = pd.MultiIndex.from_arrays([column, range(301)], names=["label", None])
    fit = lt.cfa(TWO, data, group="g")
    bare, whole = from_bytes(to_bytes(fit, False)), from_bytes(to_bytes(fit, True))
    assert repr(bare) == repr(fit)
    assert_frame_equal(bare.predict(data), fit.predict(data))
    assert whole.predict().index.tolist() == data.index.tolist()


def test_tables_and_matrices_survive():
    frame = pd.DataFrame({"a": [1.5, np.inf], "b": ["x", None], "c": pd.Categorical([2, 1]), "d": DAYS})
    matrix = scipy.sparse.csc_array(np.eye(3)[::-1])
    writer = Writer(True)
    text = json.dumps(writer.write([frame, frame[:0], matrix, {(1, "a"): {np.nan}}]), allow_nan=False)
    first, empty, sparse, keyed = Reader(writer.records, writer.arrays, 1).read(json.loads(text))
    assert_frame_equal(first, frame)
    assert_frame_equal(empty, frame[:0])
    assert (sparse.format, (sparse != matrix).nnz, repr(keyed)) == ("csc", 0, "{(1, 'a'): {nan}}")


def test_weights_and_cluster_labels_are_not_saved():
    data = scores().assign(w=np.linspace(0.5, 2, 301), site=[f"clinic-{row // 5}" for row in range(301)])
    fit = lt.cfa(TWO, data.assign(secret="hidden"), sampling_weights="w", cluster="site")
    weights = fit.design.sampling[7:9].tobytes()
    assert weights in to_bytes(fit, True)
    assert weights not in to_bytes(fit, False)
    for content in (to_bytes(fit, True), to_bytes(fit, False)):
        text = zipfile.ZipFile(io.BytesIO(content)).read("fit.json")
        assert b"clinic" not in text
        assert b"hidden" not in text


def test_the_size_does_not_grow_with_the_rows():
    small, large = (lt.lpa(CASES["lpa"].result.simulate(n), 2, n_starts=4) for n in (500, 20_000))
    assert len(to_bytes(large, False)) < len(to_bytes(small, False)) + 200


@pytest.mark.parametrize(
    ("name", "use"),
    [
        ("cfa", lambda fit: fit.modification_indices()),
        ("cfa", lambda fit: fit.residuals("standardized")),
        ("cfa", lambda fit: fit.score_test(add="x1 ~~ x4").table),
        ("cfa_fiml", lambda fit: fit.fit_measures(robust=True)),
        ("cfa_ordinal", lambda fit: fit.modification_indices()),
        ("cfa_ordinal", lambda fit: fit.fit_measures(robust=True)),
        ("sem_two_level", lambda fit: fit.modification_indices()),
        ("lca", lambda fit: fit.bivariate_residuals()),
        ("lca", lambda fit: fit.reorder([2, 1]).estimates()),
        ("lca", lambda fit: fit.three_step(classes.people(), covariates="age").estimates()),
        ("mixture", lambda fit: len(fit.plot(observed=True).axes[0].collections)),
    ],
)
def test_a_method_that_needs_the_rows_says_how_to_get_them(name, use):
    fit = CASES[name].result
    assert repr(use(from_bytes(to_bytes(fit, True)))) == repr(use(fit))
    with pytest.raises(lt.DataError, match=r"save\(path, data=True\)"):
        use(from_bytes(to_bytes(fit, False)))


@pytest.mark.parametrize(
    ("name", "use"),
    [
        ("cfa", lambda fit: lt.compare(fit, lt.cfa(TWO, scores(), orthogonal=True))),
        ("cfa", lambda fit: (fit.residuals("cor"), fit.r_squared(), fit.estimates(standardized=True))),
        ("cfa", lambda fit: lt.pool([fit, fit])),
        ("cfa_groups", lambda fit: lt.compare(fit, lt.cfa(TWO, scores(), group="school"))),
        ("sem_bootstrap", lambda fit: fit.estimates(interval="bca")),
        ("lca", lambda fit: lt.compare(fit, CASES["lca_membership"].result)),
        ("lca", lambda fit: (fit.classification_table(), fit.average_posteriors(), fit.rename(["a", "b"]))),
        ("lca_bootstrap", lambda fit: fit.estimates(interval="bca")),
        ("lca_membership", lambda fit: fit.predict_membership(classes.people(), se=True)),
        ("lca_sizes", lambda fits: (fits.to_frame(), fits.best(), fits[2].predict(classes.people()))),
    ],
)
def test_summaries_of_the_rows_are_kept(name, use):
    assert repr(use(from_bytes(to_bytes(CASES[name].result, False)))) == repr(use(CASES[name].result))


def test_rows_that_were_not_saved_cannot_be_saved(fit, tmp_path):
    with pytest.raises(lt.DataError, match="loaded from a file without them"):
        from_bytes(to_bytes(fit, False)).save(tmp_path / "fit", data=True)


@pytest.mark.parametrize("step", ["fsync", "replace"])
def test_an_interrupted_save_leaves_the_old_file_whole(fit, tmp_path, monkeypatch, step):
    def interrupt(*_):
        raise KeyboardInterrupt

    fit.save(path := tmp_path / "fit.latentia")
    before = path.read_bytes()
    monkeypatch.setattr(os, step, interrupt)
    with pytest.raises(KeyboardInterrupt):
        CASES["lca"].result.save(path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


@pytest.mark.skipif(os.name == "nt", reason="POSIX permissions")
def test_a_replaced_file_keeps_its_permissions_and_its_links(fit, tmp_path):
    (path := tmp_path / "fit").touch(0o600)
    (link := tmp_path / "link").symlink_to(path)
    fit.save(str(link))
    assert (link.is_symlink(), stat.S_IMODE(path.stat().st_mode)) == (True, 0o600)
    assert repr(lt.load(path)) == repr(fit)


def test_a_bad_path_is_named(fit, tmp_path):
    with pytest.raises(FileNotFoundError, match="there is no folder"):
        fit.save(tmp_path / "absent" / "fit")
    with pytest.raises(lt.ModelError, match="not a file"):
        fit.save(tmp_path)
    with pytest.raises(lt.ModelError, match="path must be"):
        lt.load(3)


def test_a_file_cut_anywhere_is_called_cut_short(fit):
    content = to_bytes(fit, False)
    for length in [*range(50), *range(50, len(content), 97), len(content) - 1]:
        with pytest.raises(lt.DataError, match="cut short"):
            from_bytes(content[:length])


def test_a_changed_byte_is_noticed_or_harmless(fit):
    content, random = to_bytes(fit, False), np.random.default_rng(0)
    for position in random.integers(len(content), size=300):
        damaged = bytearray(content)
        damaged[position] ^= int(random.integers(1, 256))
        try:
            loaded = from_bytes(damaged)
        except lt.DataError:
            continue
        assert to_bytes(loaded) == content


def test_other_files_are_called_foreign():
    np.savez(arrays := io.BytesIO(), x=np.ones(3))
    with zipfile.ZipFile(other := io.BytesIO(), "w") as archive:
        archive.writestr("fit.json", "[1]")
    for content in (b"x1,x2\n1,2\n", b"\x80\x04K\x01.", arrays.getvalue(), other.getvalue()):
        with pytest.raises(lt.DataError, match="not a fit saved by latentia"):
            from_bytes(content)


@pytest.mark.parametrize(
    "change",
    [
        lambda head, _: head.update(format=catalog.FORMAT + 1, records=None),
        lambda head, _: head["records"][-1].update(type="collections:OrderedDict"),
        lambda head, _: head["records"][-1]["fields"].update(__class__=1),
    ],
)
def test_a_newer_file_asks_for_an_upgrade(fit, change):
    with pytest.raises(lt.DataError, match=r"saved by version .* Upgrade"):
        from_bytes(edited(fit, change))


def classes_without_end(head, _):
    next(each for each in head["records"] if each["type"] == "profiles")["fields"]["n_classes"] = 10**9


def columns_without_end(head, members):
    members["arrays/0.npy"] = npy(np.zeros(100_000))
    head.update(
        records=[], root={"frame": [{"range_index": [0, 100_000, 1, None]}, [], *[{"array": 0}] * 10_000]}
    )


def items_without_end(head, _):
    fields = next(each for each in head["records"] if each["type"] == "profiles")["fields"]
    fields.update(items=["x"] * 30_000, covariance="VVV")


@pytest.mark.parametrize(
    "change",
    [
        lambda _, members: members.update({"arrays/0.npy": bytes(30_000_000)}),
        lambda _, members: members.update({"arrays/0.npy": npy(np.ones(1), b"(100000000000,), }")}),
        lambda _, members: members.update({"arrays/0.npy": npy(np.array([None]))}),
        lambda _, members: members.update({"fit.json": '{"root":' + "[" * 100_000}),
        lambda _, members: members.pop("arrays/1.npy"),
        lambda head, _: head.update(n_arrays=10**12),
        lambda head, _: head.update(root={"record": 0}),
        lambda head, _: head.update(root={"eval": ["1"]}),
        lambda head, _: head.update(root={"objects": [{"range": [0, 10**9, 1]}, {"range": [0, 10**9, 1]}]}),
        lambda head, _: head.update(root={"dict": [{"range": [0, 10**9, 1]}, {"range": [0, 10**9, 1]}]}),
        lambda head, _: head.update(
            root={"frame": [{"range_index": [0, 10**9, 1, None]}, {"range": [0, 10**9, 1]}]}
        ),
        lambda head, _: head["records"][0]["fields"].update(lhs={"record": 0}),
        lambda head, _: head["records"][-1]["fields"].pop("est"),
        columns_without_end,
        classes_without_end,
        items_without_end,
    ],
)
def test_a_damaged_file_is_refused_in_little_memory(change):
    content = edited(CASES["lpa"].result, change)
    tracemalloc.start()
    try:
        with pytest.raises(lt.DataError, match="is damaged"):
            from_bytes(content)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


def test_a_migration_brings_an_old_file_up_to_date(fit, monkeypatch):
    def as_it_was(head, _):
        record = head["records"][-1]
        record["type"], record["fields"]["steps"] = "old_fit", record["fields"].pop("iterations")
        del record["fields"]["draws"]

    def migrate(record):
        if record["type"] == "old_fit":
            record["type"], record["fields"]["iterations"] = "sem_fit", record["fields"].pop("steps")

    old = edited(fit, as_it_was)
    monkeypatch.setitem(catalog.MIGRATIONS, catalog.FORMAT, migrate)
    monkeypatch.setattr(catalog, "FORMAT", catalog.FORMAT + 1)
    assert repr(from_bytes(old)) == repr(fit)


def test_a_file_names_no_module(fit):
    text = zipfile.ZipFile(io.BytesIO(to_bytes(fit))).read("fit.json").decode()
    assert not any(place.partition(":")[0] in text for place in catalog.places().values() if "." in place)
