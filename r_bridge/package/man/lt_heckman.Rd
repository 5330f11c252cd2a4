% Written by r_bridge/generate.py. Do not edit.
\encoding{UTF-8}
\name{lt_heckman}
\alias{lt_heckman}
\title{Fit a regression whose outcome is seen only in a selected part of the sample}
\description{
Fit a regression whose outcome is seen only in a selected part of the sample.
}
\usage{
lt_heckman(selection, outcome, data, ..., method = "ml", family = "gaussian",
  n_starts = NULL, max_iter = NULL, seed = NULL, na_values = NULL, n_jobs = NULL,
  executor = NULL, progress = NULL, information = NULL, se = NULL, bootstrap = NULL,
  sampling_weights = NULL, frequency = NULL, cluster = NULL, strata = NULL,
  estimator = NULL, priors = NULL, draws = NULL, chains = NULL, warmup = NULL,
  target_accept = NULL)
}
\arguments{
\item{selection}{(string) The probit for being selected, as an R formula: \verb{"works ~ educ + kids"}. It should have a term that \verb{outcome} lacks.}
\item{outcome}{(string) The regression, such as \verb{"log(wage) ~ educ"}. Its values in unselected rows are not used.}
\item{data}{(data frame) One row per person, selected or not.}
\item{...}{The options for starts, standard errors and the sampling design, as in \code{\link{lt_lca}}. Options may also be written with dots for underscores, as in lavaan.}
\item{method}{(one of "ml", "two_step") Maximum likelihood, or a probit and then least squares with corrected standard errors.}
\item{family}{(one of "gaussian", "binomial") The distribution of the outcome. A binary one has a probit link, and needs \verb{method = "ml"}.}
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
SelectionFit. Both equations, the correlation \verb{rho} of their errors, and the average \verb{selection_bias}.
}
\seealso{
\link{latentia-package} for arguments, and \link{latentia-methods} for results.
}
