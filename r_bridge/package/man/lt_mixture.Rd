% Written by r_bridge/generate.py. Do not edit.
\encoding{UTF-8}
\name{lt_mixture}
\alias{lt_mixture}
\title{Fit a regression whose coefficients differ between latent classes}
\description{
Fit a regression whose coefficients differ between latent classes.
}
\usage{
lt_mixture(formula, data, n_classes, ..., family = "gaussian", link = NULL,
  subject = NULL, random = NULL, common = NULL, class_varying = NULL,
  class_equal = NULL, zero_inflation = NULL, hurdle = NULL, censored = NULL,
  n_quad = NULL, n_starts = NULL, max_iter = NULL, seed = NULL, na_values = NULL,
  n_jobs = NULL, executor = NULL, progress = NULL, information = NULL, se = NULL,
  bootstrap = NULL, sampling_weights = NULL, frequency = NULL, cluster = NULL,
  strata = NULL, estimator = NULL, priors = NULL, draws = NULL, chains = NULL,
  warmup = NULL, target_accept = NULL, membership = NULL, group = NULL,
  group_label = NULL, measurement = NULL)
}
\arguments{
\item{formula}{(string) An R formula, such as \verb{"y ~ poly(time, 2) + offset(log(days))"}. Its terms vary by class. A binomial outcome is a column with two values, \verb{status == 'dead'} or \verb{cbind(successes, failures)}.}
\item{data}{(data frame) One row per observation.}
\item{n_classes}{(integer or numeric vector) The number of classes. A list or range fits each, and returns a comparison.}
\item{...}{\verb{membership}, \verb{group}, and the options for starts, standard errors and the sampling design, as in \code{\link{lt_lca}}. With \verb{subject}, their columns have one value per subject. Options may also be written with dots for underscores, as in lavaan.}
\item{family}{(string, default "gaussian") The distribution of the outcome: "gaussian", "binomial", "ordinal", "nominal", "poisson", "negative_binomial", "gamma", "lognormal" or "beta".}
\item{link}{(one of "logit", "probit", "cloglog", optional) For a binomial, ordinal or beta outcome. The others have the identity or the log.}
\item{subject}{(string, optional) The column that joins repeated measures: all rows of a subject are in one class.}
\item{random}{(string, optional) The terms whose coefficients vary between the subjects of a class, as a right-hand side: \verb{"1 + time"}. They are normal, and correlated.}
\item{common}{(string, optional) Further terms, whose coefficients all classes share, as a right-hand side: \verb{"age + sex"}.}
\item{class_varying}{(character vector, optional) Any of "intercepts", "regressions" (the formula's slopes), "zeros", "residuals" (the residual variance or the dispersion), "random" (the covariance matrix of the random effects) and "thresholds". By default the first three vary by class, and so do "residuals" without \verb{random}.}
\item{class_equal}{(character vector, optional) Any of "intercepts", "regressions" (the formula's slopes), "zeros", "residuals" (the residual variance or the dispersion), "random" (the covariance matrix of the random effects) and "thresholds". By default the first three vary by class, and so do "residuals" without \verb{random}.}
\item{zero_inflation}{(string, optional) Terms for the logit of a structural zero, or of a positive value, as a right-hand side. A hurdle on a gamma, lognormal or beta outcome is the two-part model.}
\item{hurdle}{(string, optional) Terms for the logit of a structural zero, or of a positive value, as a right-hand side. A hurdle on a gamma, lognormal or beta outcome is the two-part model.}
\item{censored}{(pair of number, optional) The floor and the ceiling of a Gaussian or lognormal outcome, as in \code{\link{lt_regression}}.}
\item{n_quad}{(integer, optional) Quadrature nodes for each random effect of an outcome that is not plainly Gaussian. By default nodes are added until the likelihood settles.}
\item{n_starts}{(integer, optional) The exact number of random starts. By default 50, and up to 1,000 if they disagree.}
\item{max_iter}{(integer, default 5000) The most iterations of one start, EM and Newton steps together.}
\item{seed}{(integer, default 0) The seed of the starts and of the bootstrap.}
\item{na_values}{(list or named list, optional) The codes of missing values, for all columns or by column.}
\item{n_jobs}{(integer, optional) The number of threads; by default one per core. It never changes the result.}
\item{executor}{(Executor or Client, optional) A \verb{concurrent.futures.Executor} or a Dask client, whose workers run the starts and all draws.}
\item{progress}{(logical, optional) Whether to show a progress bar; by default once a fit has taken 2 s.}
\item{information}{(one of "observed", "first_order") The information matrix behind \verb{se = "standard"}. poLCA uses \verb{"first_order"}.}
\item{se}{(one of "standard", "robust", "bootstrap", "none", optional) By default \verb{"robust"}, the sandwich, with sampling weights, clusters or strata.}
\item{bootstrap}{(integer, default 1000) The number of draws for \verb{se = "bootstrap"}. In a comparison, also that of each bootstrap likelihood-ratio test: 100 by default, and 0 for no test.}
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
\item{membership}{(string, optional) Covariates of class membership, as the right-hand side of an R formula: \verb{"age * sex"}.}
\item{group}{(string, optional) A column of known groups. Each has its own class sizes and membership coefficients.}
\item{group_label}{(list, optional) The groups to use, in this order. By default all, sorted.}
\item{measurement}{(one of "equal", "free") Whether the groups share the parameters within the classes.}
}
\value{
MixtureFit or Comparison. The fit, with classes in order from largest to smallest.
}
\seealso{
\link{latentia-package} for arguments, and \link{latentia-methods} for results.
}
