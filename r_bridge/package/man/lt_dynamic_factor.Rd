% Written by r_bridge/generate.py. Do not edit.
\encoding{UTF-8}
\name{lt_dynamic_factor}
\alias{lt_dynamic_factor}
\title{Fit a dynamic factor model to one series, by the exact Kalman likelihood}
\description{
Fit a dynamic factor model to one series, by the exact Kalman likelihood.

The factors follow a stationary vector autoregression with independent unit innovations. The residuals
are independent white noise. One item with one factor is a latent autoregression.
}
\usage{
lt_dynamic_factor(data, n_factors, ..., items = NULL, time = NULL, order = 1,
  intercepts = TRUE, markers = NULL, local_level = FALSE, n_starts = NULL,
  max_iter = NULL, seed = NULL, na_values = NULL, n_jobs = NULL, executor = NULL,
  progress = NULL, information = NULL, se = NULL, bootstrap = NULL,
  sampling_weights = NULL, frequency = NULL, cluster = NULL, strata = NULL,
  estimator = NULL, priors = NULL, draws = NULL, chains = NULL, warmup = NULL,
  target_accept = NULL)
}
\arguments{
\item{data}{(data frame) One row per time. Missing values are taken to be missing at random.}
\item{n_factors}{(integer or numeric vector) The number of factors. A list or range fits each, and returns a comparison.}
\item{...}{\verb{n_starts} (by default 6), \verb{max_iter}, \verb{seed}, \verb{na_values}, \verb{n_jobs}, \verb{executor}, \verb{progress}, and \verb{se} ("standard" or "none"), as in \code{\link{lt_lca}}. Options may also be written with dots for underscores, as in lavaan.}
\item{items}{(character vector, optional) The numeric columns to model; by default all but \verb{time}.}
\item{time}{(string, optional) Numbers or dates. Rows may then come in any order, and a time that is skipped is a step without values. Without it, the rows are consecutive steps.}
\item{order}{(integer, default 1) The number of lags in the autoregression.}
\item{intercepts}{(logical, default TRUE) Whether the items have intercepts. Without them, their means are 0.}
\item{markers}{(character vector, optional) For each factor, an item that loads on it positively, and on no later factor. That fixes the rotation. By default, the items that tell the principal components apart best.}
\item{local_level}{(logical, default FALSE) Fit one item as a random walk plus noise, from an exactly diffuse start.}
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
DynamicFactorFit or Comparison.
}
\seealso{
\link{latentia-package} for arguments, and \link{latentia-methods} for results.
}
