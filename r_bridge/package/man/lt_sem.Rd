% Written by r_bridge/generate.py. Do not edit.
\encoding{UTF-8}
\name{lt_sem}
\alias{lt_sem}
\title{Fit a structural equation model}
\description{
Fit a structural equation model.
}
\usage{
lt_sem(model, data = NULL, ..., estimator = NULL, family = NULL, link = NULL,
  censored = NULL, likelihood = NULL, missing = NULL, aux = NULL, se = NULL,
  test = NULL, information = NULL, bootstrap = NULL, group = NULL, group_label = NULL,
  group_equal = NULL, group_partial = NULL, n_classes = NULL, class_varying = NULL,
  class_equal = NULL, membership = NULL, ordered = NULL, parameterization = NULL,
  std_lv = FALSE, orthogonal = FALSE, rotation = NULL, rotation_args = NULL,
  meanstructure = NULL, fixed_x = NULL, sample_cov = NULL, sample_mean = NULL,
  sample_nobs = NULL, sampling_weights = NULL, frequency = NULL, cluster = NULL,
  strata = NULL, na_values = NULL, n_starts = NULL, max_iter = 1000, seed = 0,
  n_jobs = NULL, executor = NULL, progress = NULL)
}
\arguments{
\item{model}{(string) The model in lavaan syntax.}
\item{data}{(data frame) One row per unit.}
\item{...}{Options may also be written with dots for underscores, as in lavaan.}
\item{estimator}{(one of "ML", "MLR", "MLM", "MLMV", "MLF", "GLS", "WLS", "ULS", "ULSM", "ULSMV", default "ML") With ordinal variables: "WLSMV" (the default), "WLSM", "DWLS", "ULSMV", "ULSM", "ULS" or "WLS", or "MML" for marginal maximum likelihood.}
\item{family}{(string or named list, optional) The distribution of every outcome, or of the named ones: "gaussian", "binomial", "ordinal", "nominal", "poisson", "negative_binomial", "gamma", "lognormal" or "beta". The model is then fitted by marginal maximum likelihood, as one with a product of factors is.}
\item{link}{(string or named list, optional) "logit", "probit", "cloglog", "log", "identity" or "inverse", for every outcome whose family has that link, or for the named ones.}
\item{censored}{(named list, optional) The limits of Gaussian or lognormal outcomes, as in \verb{list(income = c(0, NA))}.}
\item{likelihood}{(one of "normal", "wishart", default "normal") "wishart" uses n − 1 in place of n.}
\item{missing}{(one of "fiml", "listwise", "pairwise", optional) By default ML and MLR use incomplete rows by full-information ML; the others drop them. Ordinal variables use them pairwise.}
\item{aux}{(character vector, optional) Auxiliary variables: columns outside the model that help to explain what is missing.}
\item{se}{(one of "standard", "robust", "robust_sem", "robust_huber_white", "bootstrap", "none", optional)}
\item{test}{(one of "standard", "satorra_bentler", "scaled_shifted", "yuan_bentler_mplus", "bollen_stine", optional)}
\item{information}{(one of "expected", "observed", "first_order", optional) These three default to what lavaan uses with the estimator.}
\item{bootstrap}{(integer, default 1000) The number of draws.}
\item{group}{(string, optional) The column that splits the rows into groups.}
\item{group_label}{(list, optional) The groups to use, in order. By default all, in a factor's order or else sorted.}
\item{group_equal}{(character vector, optional) Kinds of parameter that are equal in all groups, such as "loadings".}
\item{group_partial}{(character vector, optional) Exceptions to \verb{group_equal}, such as "f =~ x2".}
\item{n_classes}{(integer or numeric vector, optional) The number of unobserved groups. A list or range fits each, and returns a comparison. The factors' means differ between them, or without factors the intercepts; all else is equal.}
\item{class_varying}{(character vector, optional) What else differs between the classes, or is equal: keywords of \verb{group_equal}, or parameters such as "i ~~ s".}
\item{class_equal}{(character vector, optional) What else differs between the classes, or is equal: keywords of \verb{group_equal}, or parameters such as "i ~~ s".}
\item{membership}{(string, optional) Covariates of the class probabilities, as the right-hand side of a formula: \verb{"age + sex"}.}
\item{ordered}{(logical or character vector, optional) The ordinal variables. By default, the ordered factors.}
\item{parameterization}{(one of "delta", "theta", default "delta") Whether the response behind an ordinal variable has a variance of 1, or a residual variance of 1.}
\item{std_lv}{(logical, default FALSE) Scale each factor by its variance, not by its first indicator.}
\item{orthogonal}{(logical, default FALSE) Fix the automatic covariances between factors at 0.}
\item{rotation}{(string, default "geomin")}
\item{rotation_args}{(named list, optional) For factors marked \verb{efa("block")*}. See \code{\link{lt_efa}}.}
\item{meanstructure}{(logical, optional) Model the means too. That is the default with intercepts, groups, clusters or gaps.}
\item{fixed_x}{(logical, optional) Condition on the observed covariates. That is the default, except under least squares or with \verb{aux}.}
\item{sample_cov}{(data frame, optional) In place of \verb{data}: a labelled covariance matrix with the divisor n − 1, or a named list of them by group.}
\item{sample_mean}{(named vector, optional)}
\item{sample_nobs}{(integer, optional)}
\item{sampling_weights}{(string, optional) The columns of the survey design.}
\item{frequency}{(string, optional) The columns of the survey design.}
\item{cluster}{(string, optional) The columns of the survey design.}
\item{strata}{(string, optional) The columns of the survey design.}
\item{na_values}{(list or named list, optional) Codes that mean missing, for all columns or by column.}
\item{n_starts}{(integer, optional) The exact number of starts. By default one, and up to 12 if it ends badly or fits poorly. With \verb{n_classes}, at least 50.}
\item{max_iter}{(integer, default 1000)}
\item{seed}{(integer, default 0) For the bootstrap, and for the starts of a rotation.}
\item{n_jobs}{(integer, optional) The number of threads; by default one per core. It never changes the result.}
\item{executor}{(Executor or Client, optional) A \verb{concurrent.futures.Executor} or a Dask client, whose workers run the bootstrap.}
\item{progress}{(logical, optional) Show a progress bar for the bootstrap; by default once it has run for two seconds.}
}
\value{
SemFit. With \verb{n_classes}, a \verb{MixtureFit} or a \verb{Comparison} of them. Under marginal maximum likelihood, a \verb{LatentFit}.
}
\seealso{
\link{latentia-package} for arguments, and \link{latentia-methods} for results.
}
