% Written by r_bridge/generate.py. Do not edit.
\encoding{UTF-8}
\name{lt_hmm}
\alias{lt_hmm}
\title{Fit a hidden Markov model to one series or many}
\description{
Fit a hidden Markov model to one series or many.
}
\usage{
lt_hmm(data, n_states, ..., items = NULL, subject = NULL, time = NULL, family = NULL,
  membership = NULL, transition = NULL, class_equal = NULL, n_starts = NULL,
  max_iter = NULL, seed = NULL, na_values = NULL, n_jobs = NULL, executor = NULL,
  progress = NULL, information = NULL, se = NULL, bootstrap = NULL,
  sampling_weights = NULL, frequency = NULL, cluster = NULL, strata = NULL,
  estimator = NULL, priors = NULL, draws = NULL, chains = NULL, warmup = NULL,
  target_accept = NULL)
}
\arguments{
\item{data}{(data frame) One row per subject and time. Missing answers are taken to be missing at random.}
\item{n_states}{(integer or numeric vector) The number of states. A list or range fits each, and returns a comparison.}
\item{...}{The options of \code{\link{lt_lca}} for starts, standard errors and the sampling design: \verb{n_starts}, \verb{max_iter}, \verb{seed}, \verb{na_values}, \verb{n_jobs}, \verb{executor}, \verb{progress}, \verb{information}, \verb{se}, \verb{bootstrap}, \verb{sampling_weights}, \verb{frequency}, \verb{cluster} and \verb{strata}. Weights and resampling are by subject. Options may also be written with dots for underscores, as in lavaan.}
\item{items}{(character vector, optional) The columns to model; by default all that have no other role.}
\item{subject}{(string, optional) The column that tells the series apart. Without it the data are one series.}
\item{time}{(string, optional) Numbers or dates. Rows may then come in any order, and a time that is skipped is a step without answers. Without it, each subject's rows are consecutive steps.}
\item{family}{(string or named list, optional) For all items, or by item, as in \code{\link{lt_lca}}. By default floats are "gaussian", and text, booleans and categoricals are "nominal". Integers need a family.}
\item{membership}{(string, optional) Covariates of the first state, as the right-hand side of an R formula: \verb{"age + sex"}.}
\item{transition}{(string, optional) Covariates of the transitions, likewise. Those in a row act on the move into that row.}
\item{class_equal}{(any of "residuals", optional) Makes variances and dispersions equal in all states.}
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
ChainFit or Comparison. The fit, with states in order from the most to the least visited.
}
\seealso{
\link{latentia-package} for arguments, and \link{latentia-methods} for results.
}
