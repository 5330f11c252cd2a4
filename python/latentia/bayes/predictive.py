"""Latent variables and new data under a posterior, from the model's own fit at each of some draws."""

from collections.abc import Callable, Iterator
from operator import methodcaller
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import options
from latentia.errors import DataError, ModelError
from latentia.results.fit import Fit, flat_frame
from latentia.results.regression.predictions import refuse_overflow
from latentia.simulation.draw import Draw

if TYPE_CHECKING:
    from latentia.bayes.fit import BayesFit

MAX_REPLICATES = 100_000
#: Draws × rows × columns.
MAX_LATENT = 100_000_000


def predict(fit: "BayesFit", data: Any, se: bool, others: dict[str, Any]) -> pd.DataFrame:
    is_latent = se and fit.point._has_latent_errors()
    return _averaged(fit, methodcaller("predict", data, se=is_latent, **others), se, is_latent)


def factor_scores(
    fit: "BayesFit", data: Any = None, *, se: bool = False, latent_class: int | str | None = None
) -> pd.DataFrame:
    """A class model's factors or random effects, with the uncertainty of the parameters in their errors."""
    se = options.flag("se", se)
    return _averaged(fit, _member(fit, "factor_scores", data, se=se, latent_class=latent_class), se, se)


def random_effects(fit: "BayesFit", *positional: Any, level: float = 0.95) -> pd.DataFrame:
    """The model's own table, with errors and normal intervals that include the parameters' uncertainty."""
    ask = _member(fit, "random_effects", *positional)
    if "se" not in (table := ask(fit.point)):
        return _averaged(fit, ask, False, False)
    found = _averaged(fit, lambda own: ask(own)[["est", "se"]].rename(columns={"se": "est_se"}), True, True)
    est, se = found["est"], found["est_se"]
    reach = _reach(level) * se
    return table.assign(est=est, se=se, ci_lower=est - reach, ci_upper=est + reach)


def smoothed(fit: "BayesFit", data: Any = None, *, level: float = 0.95) -> pd.DataFrame:
    """A series' factors, with normal intervals that include the uncertainty of the parameters."""
    return _with_intervals(fit, _member(fit, "smoothed", data), level)


def forecast(fit: "BayesFit", steps: int = 1, *, level: float = 0.95) -> pd.DataFrame:
    """A series' next steps, with normal intervals that include the uncertainty of the parameters."""
    return _with_intervals(fit, _member(fit, "forecast", steps), level)


def _member(fit: "BayesFit", name: str, *positional: Any, **keywords: Any) -> Callable[[Fit], pd.DataFrame]:
    if not hasattr(fit.point, name):
        raise ModelError(f"this kind of model has no {name}(). See predict().")
    return methodcaller(name, *positional, **keywords)


def _reach(level: float) -> float:
    return NormalDist().inv_cdf(0.5 + options.proportion("level", level) / 2)


def _with_intervals(fit: "BayesFit", ask: Callable[[Fit], pd.DataFrame], level: float) -> pd.DataFrame:
    """`ask` gives four columns for each variable: its mean, its error and its limits."""
    reach = _reach(level)
    table = _averaged(fit, ask, True, True)
    means, errors = table.iloc[:, 0::4].to_numpy(), table.iloc[:, 1::4].to_numpy()
    table.iloc[:, 2::4], table.iloc[:, 3::4] = means - reach * errors, means + reach * errors
    return table


def _averaged(fit: "BayesFit", ask: Callable[[Fit], pd.DataFrame], se: bool, is_latent: bool) -> pd.DataFrame:
    """By the law of total variance, where the model's own standard errors are those of a latent variable."""
    centre = ask(fit.point)
    names = [
        name
        for name in centre.columns
        if centre[name].dtype == float and (not is_latent or f"{name}_se" in centre)
    ]
    errors, origin = [f"{name}_se" for name in names], centre[names].to_numpy()
    refuse_overflow(origin)
    count, total, squares, within = 0, np.zeros_like(origin), np.zeros_like(origin), np.zeros_like(origin)
    for own in fit._fits():
        found = ask(own)
        refuse_overflow(values := found[names].to_numpy())
        change = values - origin
        count, total, squares = count + 1, total + change, squares + change**2
        within += found[errors].to_numpy() ** 2 if is_latent else 0.0
    centre[names] = origin + total / count
    if se:
        centre[errors] = np.sqrt(np.maximum(squares - total**2 / count, 0) / (count - 1) + within / count)
    return centre


def predict_draws(
    fit: "BayesFit", data: Any = None, *, n: int = 200, ranks: bool = False, seed: int = 0
) -> pd.DataFrame:
    """Posterior draws of each row's factors, random effects, class or state.

    Parameters
    ----------
    data : DataFrame, optional
        New rows. By default the fitted ones.
    n : int, default 200
        The number of draws, each at its own parameters.
    ranks : bool, default False
        Give each row's rank within its draw, with 1 for the lowest. The rows of a cluster share its rank.
    seed : int, default 0

    Returns
    -------
    DataFrame
        The rows once for each ``draw``, with their index.
    """
    n, random = options.whole("n", n, 1, fit.core_draws.shape[1]), np.random.default_rng(options.seed(seed))
    frames = []
    for number, own in enumerate(fit._fits(n), 1):
        drawn = own._draw_latent(data, random)
        if drawn.size * n > MAX_LATENT:
            raise ModelError(f"n={n:,} would make {drawn.size * n:,} values; the limit is {MAX_LATENT:,}.")
        if (ranks := options.flag("ranks", ranks)) and (drawn.fillna(0) % 1 == 0).all(axis=None):
            raise ModelError("classes and states have no ranks.")
        frames.append(drawn.rank(method="dense") if ranks else drawn)
        frames[-1].insert(0, "draw", number, allow_duplicates=True)
    return pd.concat(frames)


def simulate_prior(fit: "BayesFit", n: int | None = None, seed: int = 0, *, data: Any = None) -> pd.DataFrame:
    """New rows at one draw of the parameters from the prior. The arguments are those of `simulate`.

    The frame's ``attrs["parameters"]`` has the value of each row of `estimates` in that draw.
    """
    (own,) = _from_prior(fit, 1, options.seed(seed))
    rows = own._simulate(Draw.of(n, seed, data))
    rows.attrs["parameters"] = own.est.tolist()
    return rows


def _from_prior(fit: "BayesFit", count: int, seed: int) -> Iterator[Fit]:
    engine, found = fit._engine, fit._ask({"prior": count}, np.empty((0, 0)), seed)
    facts = getattr(fit.point, "facts", None)
    for params, est in zip(found["params"].T, engine.table(found["values"]).T, strict=True):
        yield engine.at(params.copy(), est.copy(), facts)


def replicates(fit: "BayesFit", n: int, prior: bool, seed: int) -> Iterator[pd.DataFrame]:
    random = np.random.default_rng(options.seed(seed))
    n = options.whole("n", n, 2, MAX_REPLICATES if prior else fit.core_draws.shape[1])
    for own in _from_prior(fit, n, seed) if options.flag("prior", prior) else fit._fits(n):
        yield own._simulate(Draw(None, random))


def observed(fit: "BayesFit", names: list[str]) -> pd.DataFrame:
    """These columns of the rows that were fitted."""
    if (frame := fit.snapshot.frame) is None:
        raise DataError(
            "a predictive check needs the fitted frame, which this fit does not hold. Fit it again."
        )
    used = np.sort(fit.rows.select(np.arange(frame.n_rows)))
    table = pd.DataFrame({name: frame.column(name).iloc[used].array for name in names if name in frame})
    codes = fit.snapshot.na_values
    by_column = codes if isinstance(codes, dict) else dict.fromkeys(table, codes)
    return table.mask(table.isin({name: options.several(own) for name, own in by_column.items()}))


def predictive_check(
    fit: "BayesFit",
    statistic: Callable[[pd.DataFrame], Any],
    *,
    n: int = 200,
    prior: bool = False,
    seed: int = 0,
) -> pd.DataFrame:
    """Set a statistic of the data against its values in data simulated from the posterior.

    Parameters
    ----------
    statistic : function
        From a frame with the model's columns to a number, or to several in a Series, list or dict.
    n : int, default 200
        The number of simulated data sets. Each is complete, even where the data have gaps.
    prior : bool, default False
        Simulate from the prior instead.
    seed : int, default 0

    Returns
    -------
    DataFrame
        For each number: its ``observed`` value, the ``mean`` and the central 95% of the simulated ones, and
        as ``pvalue`` the share of them above the observed one, with ties counted half.
    """
    if not callable(statistic):
        raise ModelError("statistic must be a function of a frame, such as lambda rows: rows['y'].skew().")
    found, names = [], list[str]()
    for rows in replicates(fit, n, prior, seed):
        found.append(pd.Series(statistic(rows)).astype(float))
        names = list(rows.columns)
    actual = pd.Series(statistic(observed(fit, names))).astype(float)
    drawn = pd.DataFrame(found).reindex(columns=actual.index)
    above = ((drawn > actual) + 0.5 * (drawn == actual)).where(drawn.notna() & actual.notna())
    columns = {
        "observed": actual,
        "mean": drawn.mean(),
        "lower": drawn.quantile(0.025),
        "upper": drawn.quantile(0.975),
    }
    table = flat_frame(
        {name: values.to_numpy() for name, values in (columns | {"pvalue": above.mean()}).items()}
    )
    return table.set_axis(actual.index)
