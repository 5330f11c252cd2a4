% Written by r_bridge/generate.py. Do not edit.
\encoding{UTF-8}
\name{lt_joint}
\alias{lt_joint}
\title{Fit a linear mixed model together with the hazard of an event that its trajectory moves}
\description{
Fit a linear mixed model together with the hazard of an event that its trajectory moves.
}
\usage{
lt_joint(longitudinal, event, data, ..., time = NULL, baseline = "weibull",
  knots = NULL, association = NULL, n_classes = NULL, common = NULL, membership = NULL,
  class_varying = NULL, class_equal = NULL, n_starts = NULL, max_iter = NULL,
  seed = NULL, na_values = NULL, n_jobs = NULL, executor = NULL, progress = NULL,
  information = NULL, se = NULL, bootstrap = NULL, sampling_weights = NULL,
  frequency = NULL, cluster = NULL, strata = NULL, estimator = NULL, priors = NULL,
  draws = NULL, chains = NULL, warmup = NULL, target_accept = NULL)
}
\arguments{
\item{longitudinal}{(string) A formula with one bar that names the subject, such as \verb{"y ~ time * drug + (time | id)"}.}
\item{event}{(string) \verb{"Surv(time, status) ~ x"}, or \verb{"Surv(entry, time, status) ~ x"} for delayed entry. The status has two values, or is a comparison such as \verb{status == 'dead'}.}
\item{data}{(data frame) One row per measure, with the subject's event repeated on each. A subject without measures has one row, whose outcome is missing.}
\item{...}{The options for starts, standard errors and the sampling design, as in \code{\link{lt_lca}}. Their columns have one value per subject. Options may also be written with dots for underscores, as in lavaan.}
\item{time}{(string, optional) The column with the time of each measure, on the clock of the event. The value and the slope need it.}
\item{baseline}{(one of "weibull", "piecewise", "spline", default "weibull")}
\item{knots}{(numeric vector, optional) The interior cut points of a piecewise or spline baseline. By default, quantiles of the event times.}
\item{association}{(string or character vector, optional) What moves the log hazard: the trajectory's current "value", its "slope", the "shared" random effects, or "none". By default "value", or "none" with \verb{n_classes}.}
\item{n_classes}{(integer or numeric vector, optional) The number of latent classes, each with its own trajectory and baseline hazard. A list or range fits each, and returns a comparison.}
\item{common}{(string, optional) Further terms of \verb{longitudinal}, whose coefficients all classes share.}
\item{membership}{(string, optional) The covariates of class membership, as a right-hand side.}
\item{class_varying}{(character vector, optional) The parts that differ between classes, or do not. "intercepts", "regressions", "baseline" and its "shape" differ by default; "residuals", "random", "event" (its covariates) and "association" do not.}
\item{class_equal}{(character vector, optional) The parts that differ between classes, or do not. "intercepts", "regressions", "baseline" and its "shape" differ by default; "residuals", "random", "event" (its covariates) and "association" do not.}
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
JointFit or Comparison.
}
\seealso{
\link{latentia-package} for arguments, and \link{latentia-methods} for results.
}
