"""A call to `cfa`, `sem` or `growth` as the user made it."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any

from latentia import options
from latentia.data.missing import NaValues
from latentia.errors import ModelError
from latentia.options import Names
from latentia.syntax.automatic import Conventions
from latentia.syntax.rotation import Rotation
from latentia.syntax.table import GROUP_EQUAL


@dataclass
class Request:
    """The arguments, with None for each that was left to its default.

    Parameters
    ----------
    model : str
        The model in lavaan syntax.
    data : DataFrame
        One row per unit, from pandas or polars.
    estimator : {"ML", "MLR", "MLM", "MLMV", "MLF", "GLS", "WLS", "ULS", "ULSM", "ULSMV"}, default "ML"
        With ordinal variables: "WLSMV" (the default), "WLSM", "DWLS", "ULSMV", "ULSM", "ULS" or "WLS",
        or "MML" for marginal maximum likelihood.
    family : str or dict, optional
        The distribution of every outcome, or of the named ones: "gaussian", "binomial", "ordinal",
        "nominal", "poisson", "negative_binomial", "gamma", "lognormal" or "beta". The model is then
        fitted by marginal maximum likelihood, as one with a product of factors is.
    link : str or dict, optional
        "logit", "probit", "cloglog", "log", "identity" or "inverse", for every outcome whose family
        has that link, or for the named ones.
    censored : dict, optional
        The limits of Gaussian or lognormal outcomes, as in ``{"income": (0, None)}``.
    likelihood : {"normal", "wishart"}, default "normal"
        "wishart" uses n − 1 in place of n.
    missing : {"fiml", "listwise", "pairwise"}, optional
        By default ML and MLR use incomplete rows by full-information ML; the others drop them.
        Ordinal variables use them pairwise.
    aux : list of str, optional
        Auxiliary variables: columns outside the model that help to explain what is missing.
    se : {"standard", "robust", "robust_sem", "robust_huber_white", "bootstrap", "none"}, optional
    test : {"standard", "satorra_bentler", "scaled_shifted", "yuan_bentler_mplus", "bollen_stine"}, optional
    information : {"expected", "observed", "first_order"}, optional
        These three default to what lavaan uses with the estimator.
    bootstrap : int, default 1000
        The number of draws.
    group : str, optional
        The column that splits the rows into groups.
    group_label : list, optional
        The groups to use, in order. By default all, in a categorical's order or else sorted.
    group_equal : list of str, optional
        Kinds of parameter that are equal in all groups, such as "loadings".
    group_partial : list of str, optional
        Exceptions to `group_equal`, such as "f =~ x2".
    n_classes : int or list of int, optional
        The number of unobserved groups. A list or range fits each, and returns a comparison. The
        factors' means differ between them, or without factors the intercepts; all else is equal.
    class_varying, class_equal : list of str, optional
        What else differs between the classes, or is equal: keywords of `group_equal`, or parameters
        such as "i ~~ s".
    membership : str, optional
        Covariates of the class probabilities, as the right-hand side of a formula: ``"age + sex"``.
    ordered : bool or list of str, optional
        The ordinal variables. By default, the ordered categoricals.
    parameterization : {"delta", "theta"}, default "delta"
        Whether the response behind an ordinal variable has a variance of 1, or a residual variance of 1.
    std_lv : bool, default False
        Scale each factor by its variance, not by its first indicator.
    orthogonal : bool, default False
        Fix the automatic covariances between factors at 0.
    rotation : str, default "geomin"
    rotation_args : dict, optional
        For factors marked ``efa("block")*``. See `efa`.
    meanstructure : bool, optional
        Model the means too. That is the default with intercepts, groups, clusters or gaps.
    fixed_x : bool, optional
        Condition on the observed covariates. That is the default, except under least squares or with `aux`.
    sample_cov : DataFrame, optional
        In place of `data`: a labelled covariance matrix with the divisor n − 1, or a dict of them by group.
    sample_mean : Series, optional
    sample_nobs : int, optional
    sampling_weights, frequency, cluster, strata : str, optional
        The columns of the survey design.
    na_values : list or dict, optional
        Codes that mean missing, for all columns or by column.
    n_starts : int, optional
        The exact number of starts. By default one, and up to 12 if it ends badly or fits poorly.
        With `n_classes`, at least 50.
    max_iter : int, default 1000
    seed : int, default 0
        For the bootstrap, and for the starts of a rotation.
    n_jobs : int, optional
        The number of threads; by default one per core. It never changes the result.
    executor : Executor or Client, optional
        A ``concurrent.futures.Executor`` or a Dask client, whose workers run the bootstrap.
    progress : bool, optional
        Show a progress bar for the bootstrap; by default once it has run for two seconds.

    Returns
    -------
    SemFit
        With `n_classes`, a `MixtureFit` or a `Comparison` of them. Under marginal maximum
        likelihood, a `LatentFit`.
    """

    kind: str
    model: str
    _: KW_ONLY
    estimator: str | None = None
    family: str | dict[str, str] | None = None
    link: str | dict[str, str] | None = None
    censored: Any = None
    likelihood: str | None = None
    missing: str | None = None
    aux: Names | None = None
    se: str | None = None
    test: str | None = None
    information: str | None = None
    bootstrap: int | None = None
    group: str | None = None
    group_label: Any = None
    group_equal: Names | None = None
    group_partial: Names | None = None
    n_classes: int | Sequence[int] | None = None
    class_varying: Names | None = None
    class_equal: Names | None = None
    membership: str | None = None
    ordered: bool | Names | None = None
    parameterization: str | None = None
    std_lv: bool = False
    orthogonal: bool = False
    rotation: str | Rotation | None = None
    rotation_args: dict[str, Any] | None = None
    meanstructure: bool | None = None
    fixed_x: bool | None = None
    sample_cov: Any = None
    sample_mean: Any = None
    sample_nobs: Any = None
    sampling_weights: str | None = None
    frequency: str | None = None
    cluster: str | None = None
    strata: str | None = None
    na_values: NaValues = None
    n_starts: int | None = None
    max_iter: int = 1000
    seed: int = 0
    n_jobs: int | None = None
    executor: Any = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.rotation, Rotation) and (self.rotation, self.rotation_args) != (None, None):
            self.rotation = Rotation.of(self.rotation, self.rotation_args)
        if isinstance(self.rotation, Rotation) and self.rotation.name == "promax":
            self.se = self.se or "none"
            if str(self.se).lower() not in ("none", "bootstrap", "boot"):
                raise ModelError(
                    "promax has no analytic standard errors. Use se='bootstrap', or rotation='oblimin'."
                )

    @classmethod
    def of(cls, kind: str, model: str, given: dict[str, Any], *, classes: bool = False) -> "Request":
        """Accepts lavaan's dotted names, and its "default" for an option that is not set.

        `classes` says whether the caller can fit a mixture, and outcomes with families.
        """
        given = {name.replace(".", "_"): value for name, value in given.items()}
        known = [name for name in _OPTIONS if classes or name not in (*CLASS_OPTIONS, *FAMILY_OPTIONS)]
        options.refuse_unknown(kind, {name: None for name in given if name not in known}, known)
        unset = [
            name
            for name, value in given.items()
            if value is None or (isinstance(value, str) and value == "default" and name in _HAVE_DEFAULTS)
        ]
        return cls(kind, model, **{name: value for name, value in given.items() if name not in unset})

    def design_columns(self) -> dict[str, str | None]:
        return {name: getattr(self, name) for name in ("sampling_weights", "frequency", "cluster", "strata")}

    def is_conditional(self, usually: bool) -> bool:
        """Whether the covariates are fixed."""
        return usually if self.fixed_x is None else options.flag("fixed_x", self.fixed_x)

    def conventions(
        self,
        n_groups: int,
        *,
        fixed_x: bool,
        means_needed: str,
        means_usual: bool,
        categories: dict[str, list[Any]] | None = None,
    ) -> Conventions:
        """`means_needed` names what cannot do without a mean structure, if anything."""
        keywords = [
            options.choice("group_equal", word, [*GROUP_EQUAL, "all"])
            for word in options.several(self.group_equal)
            if word != ""
        ]
        partial = [
            "".join(name.split()) for name in options.names("group_partial", self.group_partial) if name
        ]
        if keywords and n_groups < 2:
            raise ModelError("group_equal needs at least two groups. Name their column with group=.")
        if partial and not keywords:
            raise ModelError("group_partial lists exceptions to group_equal, which is not given.")
        if not categories and (self.parameterization is not None or "thresholds" in keywords):
            option = "group_equal='thresholds'" if self.parameterization is None else "parameterization"
            raise ModelError(f"{option} needs ordinal variables. Name them with ordered=.")
        if self.kind == "growth":
            means_needed = "a growth model"
        elif {"intercepts", "means"} & set(keywords):
            means_needed = "group_equal with intercepts or means"
        means = (
            bool(means_needed or means_usual)
            if self.meanstructure is None
            else options.flag("meanstructure", self.meanstructure)
        )
        if means_needed and not means:
            raise ModelError(f"meanstructure=False is not possible with {means_needed}.")
        return Conventions(
            growth=self.kind == "growth",
            std_lv=options.flag("std_lv", self.std_lv),
            orthogonal=options.flag("orthogonal", self.orthogonal),
            meanstructure=means,
            fixed_x=fixed_x,
            group_equal=frozenset(GROUP_EQUAL if "all" in keywords else keywords),
            group_partial=frozenset(partial),
            categories=categories or {},
            parameterization=options.choice(
                "parameterization", self.parameterization or "delta", ["delta", "theta"]
            ),
            rotation=self.rotation if isinstance(self.rotation, Rotation) else None,
            seed=options.seed(self.seed),
        )


CLASS_OPTIONS = ("n_classes", "class_varying", "class_equal", "membership")
FAMILY_OPTIONS = ("family", "link", "censored")
_OPTIONS = [option.name for option in fields(Request) if option.kw_only]
_HAVE_DEFAULTS = (
    "estimator",
    "likelihood",
    "missing",
    "se",
    "test",
    "information",
    "parameterization",
    "meanstructure",
    "fixed_x",
)
