"""Parallel analysis, sampling adequacy and the test of sphericity."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latentia import _core, options
from latentia.arrays import Floats
from latentia.data.answers import Answers, ordinal_items, read_answers
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes, NaValues
from latentia.data.rows import Rows
from latentia.data.sample import labelled_matrix, read_moments
from latentia.errors import DataError, ModelError, listing, quoted
from latentia.models.scale.covariances import core_method, pair_problems
from latentia.options import Names, Runtime
from latentia.results.fit import announce
from latentia.results.scale.factor_count import Factorability, ParallelAnalysis
from latentia.workers import spread

#: Draws × eigenvalues.
MAX_VALUES = 50_000_000


def parallel_analysis(
    data: Any = None,
    *,
    items: Names | None = None,
    ordered: bool | Names | None = None,
    missing: str | None = None,
    draws: int = 200,
    quantile: float = 0.95,
    simulate: str | None = None,
    communalities: str = "one_factor",
    sample_cov: Any = None,
    sample_nobs: int | None = None,
    na_values: NaValues = None,
    seed: int = 0,
    n_jobs: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
    **unknown: object,
) -> ParallelAnalysis:
    """How many factors and principal components have larger eigenvalues than unrelated items give.

    Parameters
    ----------
    data : DataFrame
        One row per person, from pandas or polars.
    items : list of str, optional
        By default all columns.
    ordered : bool or list of str, optional
        The items that get polychoric correlations; by default the ordered categoricals.
    missing : {"pairwise", "listwise"}, default "pairwise"
        Simulated data have the same gaps as the real data.
    draws : int, default 200
        The number of simulated data sets.
    quantile : float, default 0.95
        The quantile of the simulated eigenvalues that a real one must exceed.
    simulate : {"permutation", "normal"}, optional
        Shuffle each item's answers, or draw normal values. By default the first, unless there is only
        `sample_cov`. On complete data the time of "normal" does not depend on the number of rows.
    communalities : {"one_factor", "smc"}, default "one_factor"
        The diagonal for factors: from a minimum-residual factor, or squared multiple correlations.
    sample_cov : DataFrame, optional
    sample_nobs : int, optional
        A labelled covariance or correlation matrix and its number of rows, in place of `data`.
    na_values : list or dict, optional
        Codes that mean missing, for all columns or by column.
    seed : int, default 0
    n_jobs : int, optional
        The number of threads; by default one per core. It never changes the result.
    executor : Executor or Client, optional
        A ``concurrent.futures.Executor`` or a Dask client, whose workers run the draws.
    progress : bool, optional
        Show a progress bar; by default once the simulation has run for 2 s.

    Returns
    -------
    ParallelAnalysis
        With `n_factors`, `n_components`, the frame `eigenvalues` and the scree `plot`.
    """
    options.refuse_unknown("parallel_analysis", unknown, parallel_analysis.__annotations__)
    draws, quantile = options.whole("draws", draws, 10, 1_000_000), options.proportion("quantile", quantile)
    communalities = options.choice("communalities", communalities, ["one_factor", "smc"])
    simulate = simulate or ("normal" if data is None else "permutation")
    normal = options.choice("simulate", simulate, ["permutation", "normal"]) == "normal"
    runtime, seed = Runtime.of(n_jobs), options.seed(seed)
    source = _Correlated.read(data, items, ordered, missing, sample_cov, sample_nobs, na_values, runtime)
    answers, size = source.answers, len(source.matrix)
    if size < 3:
        raise ModelError(f"parallel analysis needs three items or more, not {listing(answers.names)} alone.")
    if answers.categories and normal:
        raise ModelError("simulate='normal' gives continuous values. Ordinal items need 'permutation'.")
    if answers.values is None and not normal:
        raise ModelError("simulate='permutation' needs the rows of data, not sample_cov.")
    if 2 * size * draws > MAX_VALUES:
        raise ModelError(f"with {size:,} items the limit is {MAX_VALUES // (2 * size):,} draws.")
    if communalities == "smc":
        source.require_inverse("communalities='smc'")
    observed = _core.scale_eigenvalues(source.matrix, json.dumps(communalities), runtime)
    plan = {"method": core_method(answers, bool(answers.categories)), "communalities": communalities}
    plan |= {"normal": normal, "n_rows": answers.n_obs, "n_draws": draws, "seed": seed}
    with runtime.tracked(progress, draws, "draw") as tracked:
        values = np.empty((0, size), order="F") if answers.values is None else answers.values
        simulated = spread(executor, _core.scale_simulate)(json.dumps(plan), values, tracked)
    simulated, warnings = simulated[:, ~np.isnan(simulated[0])], source.warnings(observed[size - 1])
    if n_failed := draws - simulated.shape[1]:
        problem = f"{n_failed:,} of {draws:,} simulated data sets had undefined or singular correlations"
        if n_failed > draws / 2:
            raise DataError(f"{problem}: too few rows have each pair of items.")
        warnings.append(f"{problem}, and were left out.")
    columns = {
        "": observed,
        "_mean": simulated.mean(axis=1),
        "_quantile": np.quantile(simulated, quantile, axis=1),
    }
    parts = {"components": slice(size), "factors": slice(size, None)}
    table = {
        kind + suffix: column[part] for kind, part in parts.items() for suffix, column in columns.items()
    }
    facts = [["Simulated data", "normal" if normal else "permutation"], ["Draws", str(draws)]]
    return announce(
        ParallelAnalysis(
            eigenvalues=pd.DataFrame(table, index=pd.RangeIndex(1, size + 1, name="number")),
            correlations=pd.DataFrame(source.matrix, answers.names, answers.names),
            quantile=quantile,
            facts=[*source.facts(), *facts, ["Communalities", communalities]],
            n_obs=answers.n_obs,
            dropped=source.dropped,
            warnings=warnings,
        )
    )


def factorability(
    data: Any = None,
    *,
    items: Names | None = None,
    ordered: bool | Names | None = None,
    missing: str | None = None,
    sample_cov: Any = None,
    sample_nobs: int | None = None,
    na_values: NaValues = None,
    n_jobs: int | None = None,
    **unknown: object,
) -> Factorability:
    """The Kaiser–Meyer–Olkin measure of sampling adequacy, and Bartlett's test of sphericity.

    The arguments are those of `parallel_analysis`. The test always uses Pearson's correlations, for
    polychoric ones do not give it a χ² distribution.

    Returns
    -------
    Factorability
        With `kmo`, `item_kmo` and `bartlett`.
    """
    options.refuse_unknown("factorability", unknown, factorability.__annotations__)
    runtime = Runtime.of(n_jobs)
    source = _Correlated.read(data, items, ordered, missing, sample_cov, sample_nobs, na_values, runtime)
    answers, size = source.answers, len(source.matrix)
    source.require_inverse("the KMO")
    precision, apart = np.linalg.inv(source.matrix), ~np.eye(size, dtype=bool)
    plain = (source.matrix**2 * apart).sum(axis=1)
    partial = (precision**2 / np.outer(precision.diagonal(), precision.diagonal()) * apart).sum(axis=1)
    if not plain.all():
        alone = [name for name, total in zip(answers.names, plain, strict=True) if not total]
        raise DataError(f"the KMO is undefined: every correlation of {listing(alone)} is exactly 0.")
    facts = source.facts()
    if answers.categories:
        source.matrix = _correlations(answers, False, runtime)
        source.require_inverse("Bartlett's test")
    # By chance a squared correlation has the mean 1/(n − 1), so the pairs' counts average harmonically.
    count, df = 1 / (1 / (source.counts[apart] - 1)).mean(), size * (size - 1) / 2
    chisq = max(0.0, -(count - (2 * size + 5) / 6) * np.linalg.slogdet(source.matrix)[1])
    return announce(
        Factorability(
            kmo=float(plain.sum() / (plain + partial).sum()),
            item_kmo=pd.Series(plain / (plain + partial), answers.names),
            bartlett=pd.Series({"chisq": chisq, "df": df, "pvalue": _core.chisq_sf(chisq, df)}),
            facts=facts,
            n_obs=answers.n_obs,
            dropped=source.dropped,
            warnings=answers.warnings,
        )
    )


def _correlations(answers: Answers, polychoric: bool, runtime: Runtime) -> Floats:
    if answers.values is None:
        assert answers.cov is not None
        sd = np.sqrt(answers.cov.diagonal())
        return np.asfortranarray(answers.cov / sd / sd[:, None])
    method = json.dumps(core_method(answers, polychoric))
    return _core.scale_correlations(method, answers.values if polychoric else answers.scores(), runtime)


@dataclass
class _Correlated:
    answers: Answers
    dropped: dict[str, int]
    counts: Floats
    matrix: Floats

    @classmethod
    def read(
        cls,
        data: Any,
        items: Any,
        ordered: Any,
        missing: Any,
        cov: Any,
        nobs: Any,
        na_values: Any,
        runtime: Runtime,
    ) -> "_Correlated":
        if (data is None) == (cov is None) or (cov is None) != (nobs is None):
            raise ModelError("give either data, or sample_cov with sample_nobs.")
        frame = Frame(data) if cov is None else labelled_matrix(cov)
        names, rows = frame.items(items, []), Rows(frame.index)
        if len(names) < 2:
            frame.require(names)
            raise ModelError(f"there is only one item, {listing(names)}.")
        if cov is None:
            listwise = (
                options.choice("missing", missing or "pairwise", ["pairwise", "listwise"]) == "listwise"
            )
            ordinal, codes = ordinal_items(frame, names, ordered), MissingCodes(na_values, frame)
            answers = read_answers(frame, rows, names, ordinal, codes, listwise)
        elif any(option is not None for option in (ordered, missing, na_values)):
            raise ModelError("ordered, missing and na_values need the rows of data, not sample_cov.")
        else:
            count, _, matrix = read_moments(frame, None, nobs, names)
            answers = Answers(names, None, int(count), cov=matrix)
        found = cls(
            answers,
            rows.dropped,
            answers.pair_counts(),
            _correlations(answers, bool(answers.categories), runtime),
        )
        for i, j in np.argwhere(np.triu(~(np.abs(found.matrix) < 1 - 1e-10), 1))[:1]:
            problem = (
                "are collinear"
                if abs(found.matrix[i, j]) > 0
                else "do not both vary in the rows that have both"
            )
            raise DataError(f"{quoted(names[i])} and {quoted(names[j])} {problem}. Leave one of them out.")
        if answers.categories:
            answers.warnings += pair_problems(answers, runtime)
        return found

    def facts(self) -> list[list[str]]:
        n_ordinal, size = len(self.answers.categories), len(self.matrix)
        kind = "Pearson" if not n_ordinal else "polychoric" if n_ordinal == size else "mixed"
        return [["Number of items", str(size)], ["Correlations", kind + ", pairwise" * self.answers.has_gaps]]

    def _defect(self) -> str:
        """Why the correlations are not positive definite; nothing if they are."""
        (values, vectors), names = np.linalg.eigh(self.matrix), self.answers.names
        if self.answers.n_obs <= len(names):
            return f"there are only {self.answers.n_obs:,} rows for {len(names):,} items"
        if values[0] > 1e-9:
            return ""
        weights = np.abs(vectors[:, 0])
        culprits = listing(
            name for name, weight in zip(names, weights, strict=True) if weight > weights.max() / 5
        )
        if values[0] > -1e-9:
            return f"{culprits} are collinear"
        return f"the correlations of {culprits} are not positive definite"

    def require_inverse(self, what: str) -> None:
        if defect := self._defect():
            raise DataError(f"{what} needs the inverse of the correlation matrix, but {defect}.")

    def warnings(self, least_eigenvalue: float) -> list[str]:
        defect = self._defect() if least_eigenvalue < 1e-9 else ""
        return self.answers.warnings + [f"some eigenvalues are not positive: {defect}."] * bool(defect)
