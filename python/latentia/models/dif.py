"""Differential item functioning."""

from collections.abc import Mapping, Sequence
from typing import Any

from latentia import options
from latentia.errors import ModelError, quietly
from latentia.models.irt import irt
from latentia.models.latent.anchors import Search, adjusted_of
from latentia.results.fit import announce
from latentia.results.invariance import multiplicity
from latentia.results.latent import bank
from latentia.results.latent.dif import Dif
from latentia.results.latent.irt import IrtFit

_PASSED = (
    "link",
    "guessing",
    "guessing_prior",
    "sampling_weights",
    "frequency",
    "cluster",
    "strata",
    "max_iter",
    "na_values",
)


def dif(
    data: Any,
    itemtype: str | Sequence[str] | Mapping[str, str] | None = None,
    *,
    group: str,
    items: options.Names | None = None,
    model: str | None = None,
    group_label: Any = None,
    anchors: options.Names | None = None,
    purify: bool | None = None,
    parameters: str = "all",
    adjust: str = "holm",
    alpha: float = 0.05,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **others: Any,
) -> Dif:
    """Test each item for differential functioning between groups.

    A likelihood-ratio test compares a fit in which the item's parameters differ between the groups with one
    in which they do not, while the anchors link the scales. With sampling weights, clusters or strata it is a
    Wald test with the sandwich covariance.

    Parameters
    ----------
    data : DataFrame
        One row per person.
    itemtype : str, list or dict, optional
        As in `irt`.
    group : str
        The column that holds the groups. The first is the reference.
    items : list of str, optional
        By default the indicators of `model`, or else every column that has no other role.
    model : str, optional
        The factors in lavaan syntax, as in `irt`, without covariates.
    group_label : list, optional
        The groups to use, with the reference first.
    anchors : list of str, optional
        Items that are known to be unbiased, and are not tested. By default each item is tested against all
        the others.
    purify : bool, optional
        Take biased items out of the anchors, the worst first, and test again until none is left. It is on by
        default without `anchors`; with them, it tests the anchors too.
    parameters : {"all", "intercepts"}, default "all"
        What may differ: slopes and intercepts, or only intercepts (uniform DIF). Guessing never does.
    adjust : {"holm", "fdr", "bonferroni", "none"}, default "holm"
        The adjustment for testing many items.
    alpha : float, default 0.05
        An item is biased if its adjusted p-value is below this.
    n_jobs : int, optional
        The number of threads; by default one for each core.
    progress : bool, optional
        Count the fits in a progress bar: always, never, or by default after two seconds.
    **others
        ``link``, ``guessing``, ``guessing_prior``, ``sampling_weights``, ``frequency``, ``cluster``,
        ``strata``, ``max_iter`` and ``na_values``, as in `irt`.

    Returns
    -------
    Dif
        ``to_frame()`` has each item's test and effect sizes, and ``biased`` the flagged items. In ``fit``
        only those differ between the groups.
    """
    options.refuse_unknown(
        "dif", {name: None for name in others if name not in _PASSED}, [*dif.__annotations__, *_PASSED]
    )
    adjust, alpha = options.choice("adjust", adjust, multiplicity.METHODS), options.proportion("alpha", alpha)
    parameters = options.choice(
        "parameters",
        parameters,
        ["all", "intercepts"],
        dict.fromkeys(["thresholds", "uniform"], "intercepts"),
    )
    purify = anchors is None if purify is None else options.flag("purify", purify)
    if group is None:
        raise ModelError("dif() needs group, the name of the column that holds the groups.")
    with quietly():
        equal = irt(
            data,
            itemtype,
            items=items,
            model=model,
            group=group,
            group_label=group_label,
            se="none",
            n_jobs=n_jobs,
            progress=False,
            **others,
        )
    assert isinstance(equal, IrtFit)
    bank.require_plain(equal, "dif()", covariates=False)
    of_data = equal.warnings[: len(equal.warnings) - len(equal._problems())]
    if not equal.converged:
        raise ModelError(
            "the model with equal items did not converge, so no item can be tested. Look at its fit with "
            "irt()." + "".join(f" Note that {text}" for text in of_data)
        )
    with equal.runtime.tracked(progress, None, "fit") as runtime:
        search = Search(equal, parameters == "all", others.get("max_iter", 5000), runtime)
        tested = search.begin(anchors, purify)
        tests = search.purified(tested, adjust, alpha) if purify else search.tests(tested)
        adjusted = adjusted_of(tests, adjust, len(tests))
        biased = [name for name in tests if adjusted[name] < alpha]
        final = search.fit(search.releasable(biased, frozenset(), 1), with_errors=True)
    warnings = [*of_data, *final.warnings, *search.warnings]
    if 2 * len(biased) > len(bank.item_names(equal)):
        warnings.append(
            "most items are flagged, so the data cannot say which of them are the biased ones. Give anchors "
            "that are known to be sound."
        )
    return announce(
        Dif(
            n_obs=final.n_obs,
            dropped=final.rows.dropped,
            warnings=warnings,
            fit=final,
            tests={
                name: {
                    "chisq": own.chisq,
                    "df": own.df,
                    "pvalue": own.pvalue,
                    "pvalue_adjusted": adjusted[name],
                }
                for name, own in tests.items()
            },
            sizes={name: own.effects for name, own in tests.items()},
            anchors=[name for name in bank.item_names(equal) if name not in search.free],
            n_rounds=search.n_rounds if purify else None,
            parameters=parameters,
            adjust=adjust,
            alpha=alpha,
        )
    )
