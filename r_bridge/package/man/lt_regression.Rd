% Written by r_bridge/generate.py. Do not edit.
\encoding{UTF-8}
\name{lt_regression}
\alias{lt_regression}
\title{Fit a regression, with or without random effects, by maximum likelihood}
\description{
Fit a regression, with or without random effects, by maximum likelihood.
}
\usage{
lt_regression(formula, data, ..., family = "gaussian", link = NULL, weights = NULL,
  dispersion = NULL, zero_inflation = NULL, hurdle = NULL, censored = NULL,
  residual = NULL, subject = NULL, time = NULL, between = NULL, reml = FALSE,
  n_quad = NULL, n_starts = NULL, max_iter = NULL, seed = NULL, na_values = NULL,
  n_jobs = NULL, executor = NULL, progress = NULL, information = NULL, se = NULL,
  bootstrap = NULL, sampling_weights = NULL, frequency = NULL, cluster = NULL,
  strata = NULL, estimator = NULL, priors = NULL, draws = NULL, chains = NULL,
  warmup = NULL, target_accept = NULL)
}
\arguments{
\item{formula}{(string) As in R and lme4: \verb{"y ~ x * g + offset(log(t)) + (1 + time | id)"}.}
\item{data}{(data frame) One row per observation. Rows without the outcome or a covariate are left out and counted.}
\item{...}{Starts, standard errors and the sampling design, as in \code{\link{lt_lca}}. Without random effects, \verb{se} may also be "HC0", "HC1", "HC2" or "HC3", and \verb{information} may be "expected". Options may also be written with dots for underscores, as in lavaan.}
\item{family}{(string, default "gaussian") "gaussian", "binomial", "ordinal", "nominal", "poisson", "negative_binomial", "gamma", "lognormal" or "beta".}
\item{link}{(string, optional) "identity", "log", "inverse", "logit", "probit" or "cloglog". By default identity for a Gaussian outcome, log for a positive one, and logit for the rest.}
\item{weights}{(string, optional) A column. For a Gaussian, lognormal or gamma outcome it divides the variance (weighted least squares). For a binomial share it holds the trials. Otherwise, and with censoring or excess zeros, it multiplies each row's log-likelihood. Survey weights go in \verb{sampling_weights}.}
\item{dispersion}{(string, optional) Terms for the log of the residual SD or of the dispersion, such as \verb{"group + age"}. The term \verb{log(.mean)}, or "power" alone, makes the SD of a Gaussian outcome a power of its mean.}
\item{zero_inflation}{(string, optional) Terms for the logit of a structural zero; \verb{"1"} for a constant.}
\item{hurdle}{(string, optional) Terms for the logit of a positive value. With "lognormal" or "gamma" this is the two-part model.}
\item{censored}{(pair of number, optional) The floor and the ceiling of a Gaussian or lognormal outcome (Tobit), as \verb{c(0, NA)} or \verb{list(left = 0)}. "left", "right" or "both" takes the limits from the observed extremes.}
\item{residual}{(string, optional) The covariance of a subject's repeated measures: "unstructured" or "ar1". Visits may be missed.}
\item{subject}{(string, optional) For \verb{residual}, the columns that say whose row it is and from which visit. By default the formula's only grouping factor, and the order of each subject's rows.}
\item{time}{(string, optional) For \verb{residual}, the columns that say whose row it is and from which visit. By default the formula's only grouping factor, and the order of each subject's rows.}
\item{between}{(string, optional) Terms for the log SD of the random intercept. Any random slopes are scaled with it.}
\item{reml}{(logical, default FALSE) Fit a linear mixed model by restricted maximum likelihood.}
\item{n_quad}{(integer, optional) Quadrature nodes for each random effect; 1 is Laplace's approximation. By default nodes are added until the likelihood settles.}
\item{n_starts}{(integer, optional) The exact number of starts.}
\item{max_iter}{(integer, optional) The most iterations of one start.}
\item{seed}{(integer, default 0) The seed of the starts and of the bootstrap.}
\item{na_values}{(list or named list, optional) The codes of missing values, for all columns or by column.}
\item{n_jobs}{(integer, optional) The number of threads; by default one per core. It never changes the result.}
\item{executor}{(Executor or Client, optional) A \verb{concurrent.futures.Executor} or a Dask client, whose workers run the starts and all draws.}
\item{progress}{(logical, optional) Whether to show a progress bar; by default once a fit has taken 2 s.}
\item{information}{(string, optional) The information matrix, such as \verb{"observed"}.}
\item{se}{(one of "standard", "robust", "bootstrap", "none", optional) By default \verb{"robust"}, the sandwich, with sampling weights, clusters or strata.}
\item{bootstrap}{(integer, default 1000) The number of draws for \verb{se = "bootstrap"}.}
\item{sampling_weights}{(string, optional) The columns that describe the sampling design.}
\item{frequency}{(string, optional) The columns that describe the sampling design.}
\item{cluster}{(string, optional) The columns that describe the sampling design.}
\item{strata}{(string, optional) The columns that describe the sampling design.}
\item{estimator}{(one of "ML", "bayes", default "ML") Maximum likelihood, or a sample from the posterior.}
\item{priors}{(named list, optional) With "bayes": a distribution for each named parameter or kind, as in \verb{list("y~x" = "normal(0, 1)")}.}
\item{draws}{(integer, optional) With "bayes": the draws that each chain keeps (1,000) and discards (300), and the chains (4).}
\item{chains}{(integer, optional) With "bayes": the draws that each chain keeps (1,000) and discards (300), and the chains (4).}
\item{warmup}{(integer, optional) With "bayes": the draws that each chain keeps (1,000) and discards (300), and the chains (4).}
\item{target_accept}{(number, optional) With "bayes": the sampler's acceptance rate. By default 0.8, and higher after divergences.}
}
\value{
FormulaFit. Estimates, with \verb{predict}, \verb{marginal_effects}, \verb{slopes}, \verb{marginal_means} and \verb{contrasts}. A mixed model adds \verb{random_effects}, \verb{variance_components} and \code{icc}.
}
\seealso{
\link{latentia-package} for arguments, and \link{latentia-methods} for results.
}
