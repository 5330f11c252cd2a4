"""Reports: true to the options, exact in their numbers, and safe with users' text."""

import base64
import os
import re
import shutil
import subprocess

import docx
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from every_fit import CASES
from every_fit.classes import classes, people
from every_fit.structural import ITEMS, TWO, gaps, ratings, scores, survey
from report_reading import Page, page_of, run, word_text

import latentia as lt
from latentia.reports import latex, markdown
from latentia.results.document import Table, number
from latentia.results.prose import apa

ENDINGS = ["html", "docx", "tex", "md"]
NAMES = ["<script>", "50%_a&b", r"$x$\input{y}", "a|b*c*[d](e)", "年齢\x07é", r"\end{document}"]

#: For each choice: the data, the options, words that must be in the paragraph, and words that must not.
CHOICES = [
    (
        scores,
        {},
        ["maximum likelihood (ML)", "expected information", "one loading at 1"],
        ["robust", "missing"],
    ),
    (scores, {"std_lv": True}, ["variance at 1"], ["one loading"]),
    (scores, {"information": "observed"}, ["observed information"], ["expected"]),
    (scores, {"estimator": "MLF"}, ["first-order information"], ["expected"]),
    (scores, {"estimator": "MLM"}, ["Satorra and Bentler", "robust (sandwich)"], ["Yuan", "information"]),
    (scores, {"estimator": "MLMV"}, ["scaled and shifted"], ["Satorra"]),
    (scores, {"estimator": "MLR"}, ["Huber-White", "Yuan and Bentler"], ["Satorra"]),
    (scores, {"estimator": "GLS"}, ["generalized least squares"], ["likelihood"]),
    (scores, {"estimator": "ULS"}, ["unweighted least squares", "Browne"], ["likelihood"]),
    (scores, {"likelihood": "wishart"}, ["Wishart"], []),
    (scores, {"se": "none"}, ["No standard errors"], ["information"]),
    (scores, {"se": "bootstrap", "bootstrap": 30}, ["30 nonparametric bootstrap"], ["information"]),
    (scores, {"test": "bollen_stine", "bootstrap": 20}, ["20 Bollen-Stine"], ["percentile"]),
    (scores, {"orthogonal": True}, ["uncorrelated"], []),
    (scores, {"group": "school"}, ["Grant-White (n = 145)"], ["held equal"]),
    (
        scores,
        {"group": "school", "group_equal": ["loadings", "intercepts"], "group_partial": ["x3~1"]},
        ["across the groups: intercepts, loadings, except 'x3~1'"],
        [],
    ),
    (scores, {"group": "school", "group_label": "Pasteur"}, ["N = 156", "145 other rows were left out"], []),
    (gaps, {}, ["full-information", "N = 300", "1 other row was left out"], ["complete rows"]),
    (gaps, {"aux": "x9"}, ["auxiliary variables 'x9'"], []),
    (gaps, {"missing": "listwise"}, ["Only complete rows"], ["full-information", "No rows"]),
    (gaps, {"estimator": "MLM"}, ["Only complete rows"], ["full-information"]),
    (gaps, {"missing": "pairwise"}, ["pairwise"], ["full-information"]),
    (scores, {"na_values": [-99]}, ["Values of -99 counted as missing"], []),
    (survey, {"sampling_weights": "w"}, ["sampling weights in 'w'", "robust"], ["cluster"]),
    (survey, {"cluster": "site", "strata": "school"}, ["'site' gave the clusters", "strata"], ["weights"]),
    (survey, {"frequency": "sex"}, ["301 rows, which gave N = 456"], []),
    (ratings, {"ordered": True}, ["(WLSMV)", "ordinal", "delta"], ["maximum likelihood"]),
    (
        ratings,
        {"ordered": True, "parameterization": "theta", "estimator": "ULSMV"},
        ["theta", "unweighted"],
        [],
    ),
]


@pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")
@pytest.mark.parametrize(
    ("data", "options", "present", "absent"), CHOICES, ids=[str(row[1]) for row in CHOICES]
)
def test_the_method_follows_the_options(data, options, present, absent, tmp_path):
    method = page_of(lt.cfa(TWO, data(), **options), tmp_path).method
    assert [words for words in present if words not in method] == []
    assert [words for words in absent if words in method] == []


@pytest.mark.parametrize(
    ("name", "present", "absent"),
    [
        ("lca", ["2 classes", "8 starts", "observed information"], ["membership", "bootstrap"]),
        ("lca_membership", ["multinomial logit on 'age'"], []),
        ("lca_bootstrap", ["40 nonparametric bootstrap"], ["information"]),
        ("lca_mixed", ["poisson for 'visits'", "gaussian for 'u'"], []),
        ("lca_sizes", ["n_classes=1; n_classes=2", "maximum likelihood"], ["It had"]),
        ("lpa", ["EEI"], []),
        ("three_step_distal", ["BCH"], ["maximum likelihood"]),
        ("efa", ["geomin (oblique"], ["loading at 1"]),
        ("growth", ["latent growth"], ["scaled by"]),
        ("sem_two_level", ["two levels", "60 clusters"], []),
        ("cfa_moments", ["summary statistics"], ["rows"]),
        ("pool", ["3 imputed"], []),
    ],
)
def test_the_method_follows_the_model(name, present, absent, tmp_path):
    method = page_of(CASES[name].result, tmp_path).method
    assert [words for words in present if words not in method] == []
    assert [words for words in absent if words in method] == []


def test_syntax_overrides_the_options_in_the_method(tmp_path):
    fit = lt.cfa("f =~ NA*x4 + a*x5 + a*x6\nf ~~ 1*f", scores())
    assert "variance at 1. Parameters that share a label" in page_of(fit, tmp_path).method
    method = page_of(lt.efa(scores(), 2, items=ITEMS, estimator="pca", rotation="varimax"), tmp_path).method
    assert "principal components" in method
    assert "varimax (orthogonal" in method
    assert "likelihood" not in method


def test_a_failure_to_converge_is_stated(tmp_path):
    with pytest.warns(lt.LatentiaWarning):
        page = page_of(lt.cfa(TWO, scores(), max_iter=1), tmp_path)
    assert "The estimation did not converge." in page.method
    assert "Standard errors" not in page.method
    assert "χ²(" not in page.text


def test_the_numbers_are_those_of_the_fit(tmp_path):
    fit = CASES["cfa"].result
    page, row = page_of(fit, tmp_path), fit.estimates(standardized=True).iloc[1]
    assert "χ²(8) = 24.36, p = .002, CFI = .975, TLI = .953, RMSEA = .082, 90% CI [.046, .121]" in page.text
    header, marker, second = page.tables["Factor Loadings"][:3]
    assert header == ["Factor", "Indicator", "Estimate", "SE", "95% CI", "z", "p", "Standardized"]
    assert marker[:4] == ["visual", "x1", "1.000", "fixed"]
    limits = f"[{row.ci_lower:.3f}, {row.ci_upper:.3f}]"
    assert second[1:] == [
        "x2",
        f"{row.est:.3f}",
        f"{row.se:.3f}",
        limits,
        f"{row.z:.2f}",
        "< .001",
        f"{row.std_all:.3f}",
    ]


def test_a_summary_table_gains_its_intervals(tmp_path):
    fit = CASES["lca_membership"].result
    row = fit.estimates().query("rhs == 'age'").iloc[0]
    table = page_of(fit, tmp_path).tables["Class membership (log odds)"]
    assert table[0] == ["", "Estimate", "SE", "95% CI", "z", "p"]
    assert next(own for own in table if own[0] == "age")[3] == f"[{row.ci_lower:.3f}, {row.ci_upper:.3f}]"


def test_apa_numbers():
    assert [apa.probability(p) for p in (0.0007, 0.0012, 0.05, 0.9996)] == [
        "< .001",
        ".001",
        ".050",
        "> .999",
    ]
    assert apa.interval(-0.5, 1.25) == "[−0.500, 1.250]"
    assert apa.interval(1.2e-5, 3.4e-5) == "[1.2e-05, 3.4e-05]"
    assert apa.interval(np.nan, np.nan) == ""


def test_a_wide_table_is_split_between_its_classes():
    header = ["Item", *(name for k in range(12) for name in (f"Class {k}", "Std.Err"))]
    parts = apa.styled(Table("T", [["x", *(number(j / 10) for j in range(24))]], header))
    assert len(parts) > 1
    assert all(part.header[0] == "Item" and part.header[-1] == "SE" for part in parts)
    assert [cell for part in parts for cell in part.rows[0][1:]] == [f"{j / 10:.3f}" for j in range(24)]


def test_several_fits_side_by_side(tmp_path):
    data = scores()
    fits = {"free": lt.cfa(TWO, data), "apart": lt.cfa(TWO, data, orthogonal=True)}
    lt.report(fits, tmp_path / "both.html")
    page, table = Page((tmp_path / "both.html").read_text("utf-8")), lt.compare(fits)
    assert page.tables["Tests of Nested Models"][1] == [
        "apart",
        f"{table.chisq_diff.iloc[1]:.2f}",
        "1",
        "< .001",
    ]
    assert "For apart: Factors were uncorrelated" in page.method
    pd.testing.assert_frame_equal(run(page.code, data=data), table)


def test_the_record_is_a_copy_without_rows(tmp_path):
    items, data = ["a", "b", "c", "d", "e"], people()
    fit = lt.lca(data, np.int64(2), items=items, n_starts=4, seed=11, n_jobs=1)
    items.pop()
    page = page_of(fit.reorder([2, 1]), tmp_path)
    assert "Seed of any random steps: 11" in page.text
    assert "n_jobs" not in page.code
    assert repr(run(page.code, data=data)) == repr(fit.reorder([2, 1]))


def test_figures_are_inside_the_file_or_beside_it(tmp_path):
    fit, open_before = CASES["lpa"].result, plt.get_fignums()
    (image,) = page_of(fit, tmp_path, figures=True).images
    assert base64.b64decode(image.removeprefix("data:image/png;base64,")).startswith(b"\x89PNG")
    for ending in ENDINGS[1:]:
        fit.report(tmp_path / f"my 50% paper.{ending}")
    assert len(docx.Document(str(tmp_path / "my 50% paper.docx")).inline_shapes) == 1
    assert image in (tmp_path / "my 50% paper.md").read_text("utf-8")
    (name,) = re.findall(
        r"includegraphics\[.*\]\{([\w.-]+)\}", (tmp_path / "my 50% paper.tex").read_text("utf-8")
    )
    assert (tmp_path / name).read_bytes().startswith(b"%PDF")
    assert plt.get_fignums() == open_before


def test_a_loaded_fit_says_what_its_figure_and_diagnosis_lack(tmp_path):
    CASES["mixture"].result.save(tmp_path / "saved")
    page = page_of(lt.load(tmp_path / "saved"), tmp_path, figures=True, diagnose=True)
    assert len(page.images) == 1
    assert "no observed values are drawn" in page.text
    assert "Influential rows: the fit was saved without its rows" in page.text


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """The four reports of a fit whose columns, groups and title have markup in them."""
    folder, data = (
        tmp_path_factory.mktemp("awkward"),
        scores().rename(columns=dict(zip(ITEMS, NAMES, strict=True))),
    )
    data["school"] = data["school"].map({"Pasteur": "</td><b>```", "Grant-White": "[1] --- #2"})
    fit = lt.cfa("f =~ " + " + ".join(f"`{name}`" for name in NAMES), data, group="school")
    for ending in ENDINGS:
        fit.report(folder / f"report.{ending}", title="</title>& $5 {", figures=False)
    return folder, fit, data


def test_names_stay_text_in_html_and_word(awkward):
    folder, fit, data = awkward
    page, word = Page((folder / "report.html").read_text("utf-8")), word_text(folder / "report.docx")
    assert "script" not in page.tags
    assert page.of("h1") == ["</title>& $5 {"]
    for name in (name.replace("\x07", r"\x07") for name in NAMES):
        assert name in page.of("td")
        assert name in word.split("\n")
    assert run(page.code, data=data).loglik == fit.loglik


def test_names_stay_text_in_markdown(awkward):
    parser = pytest.importorskip("markdown_it").MarkdownIt("commonmark").enable(["table", "strikethrough"])
    page = Page(parser.render((awkward[0] / "report.md").read_text("utf-8")))
    assert not page.tags & {"script", "a", "b", "img", "title", "hr"}
    assert {name.replace("\x07", r"\x07") for name in NAMES} <= set(page.of("td"))
    assert run(page.code, data=awkward[2]).loglik == awkward[1].loglik
    for line in ["1. x", "- x", "---", "# x", "> x", "[1, 2](x)", "[a]: b", "~~x~~", "&amp;", "`x`"]:
        assert Page(parser.render(markdown._prose(line))).blocks == [["p", line]]


def test_names_stay_text_in_latex(awkward):
    source = (awkward[0] / "report.tex").read_text("utf-8")
    assert r"\input" not in source
    assert source.count(r"\end{document}") == 1
    assert r"50\%\_a\&b" in source
    assert "\x07" not in source
    assert (
        latex._text("^^5c~--年")
        == r"\textasciicircum{}\textasciicircum{}5c\textasciitilde{}-{}-\glyph{年}{5E74}"
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_compiles(awkward):
    command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "-no-shell-escape", "report.tex"]
    assert subprocess.run(command, cwd=awkward[0], capture_output=True, timeout=120).returncode == 0


def test_an_interrupted_report_leaves_the_old_file(tmp_path, monkeypatch):
    (path := tmp_path / "report.md").write_text("old")

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        CASES["cfa"].result.report(path, figures=False)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_bad_arguments(tmp_path):
    fit = CASES["cfa"].result
    with pytest.raises(lt.ModelError, match=r"'paper\.pdf' names no format.*'\.docx'"):
        fit.report(tmp_path / "paper.pdf")
    with pytest.raises(FileNotFoundError, match="no folder"):
        fit.report(tmp_path / "absent" / "paper.md")
    with pytest.raises(lt.ModelError, match="name of a file"):
        fit.report(3)
    with pytest.raises(lt.ModelError, match="list or dict of fits"):
        lt.report(scores(), tmp_path / "paper.md")
    with pytest.raises(lt.ModelError, match="single fit"):
        classes(people(), [1]).report(tmp_path / "paper.md", diagnose=True)
    assert not list(tmp_path.iterdir())
