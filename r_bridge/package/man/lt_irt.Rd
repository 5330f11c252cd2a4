% Written by r_bridge/generate.py. Do not edit.
\encoding{UTF-8}
\name{lt_irt}
\alias{lt_irt}
\title{Fit an item response model by marginal maximum likelihood}
\description{
Fit an item response model by marginal maximum likelihood.
}
\usage{
lt_irt(data, itemtype = NULL, ..., items = NULL, model = NULL, n_factors = NULL,
  rotation = NULL, rotation_args = NULL, group = NULL, group_label = NULL,
  anchors = NULL, link = NULL, guessing = NULL, guessing_prior = NULL, n_starts = NULL,
  max_iter = NULL, seed = NULL, na_values = NULL, n_jobs = NULL, executor = NULL,
  progress = NULL, information = NULL, se = NULL, bootstrap = NULL,
  sampling_weights = NULL, frequency = NULL, cluster = NULL, strata = NULL,
  estimator = NULL, priors = NULL, draws = NULL, chains = NULL, warmup = NULL,
  target_accept = NULL)
}
\arguments{
\item{data}{(data frame) One row per person. Missing answers are assumed missing at random.}
\item{itemtype}{(one of "Rasch", "1PL", "2PL", "3PL", "graded", "pcm", "gpcm", "nominal", optional) One for all items, a list with one for each, or a named list by item. By default, and for an item that the named list leaves out, "2PL" with two categories and "graded" with more. "Rasch" and "pcm" fix the slopes at 1 and free the variance; "1PL" holds the slopes equal.}
\item{...}{\verb{sampling_weights}, \verb{frequency}, \verb{cluster}, \verb{strata}, \verb{se}, \verb{information}, \verb{bootstrap}, \verb{n_starts}, \verb{max_iter}, \verb{seed}, \verb{na_values}, \verb{n_jobs}, \verb{executor} and \verb{progress}, as in \code{\link{lt_lca}}. There is one start by default. Options may also be written with dots for underscores, as in lavaan.}
\item{items}{(character vector, optional) By default the indicators of \verb{model}, or else every column that has no other role.}
\item{model}{(string, optional) The factors in lavaan syntax, with any fixed values, labels, constraints and covariates. Their variances are 1, and they are correlated.}
\item{n_factors}{(integer or numeric vector, default 1) With more than one, the model is exploratory. A list or range fits each, and returns a comparison.}
\item{rotation}{(string, default "geomin")}
\item{rotation_args}{(named list, optional) For exploratory factors, as in \code{\link{lt_efa}}. Promax is not available.}
\item{group}{(string, optional) The column that splits the rows into groups. The first group sets the scale, and the others have free means and variances.}
\item{group_label}{(list, optional) The groups to use, in order. By default all, in a factor's order or else sorted.}
\item{anchors}{(character vector, optional) The items whose parameters are equal in all groups; by default all. With an empty list every group has a scale of its own.}
\item{link}{(one of "logit", "probit" or named list, default "logit") The probit is for "Rasch" items with two categories, "1PL", "2PL", "3PL" and "graded".}
\item{guessing}{(number or named list, optional) Fix the guessing parameters of the "3PL" items, or of the named ones.}
\item{guessing_prior}{(pair of number, optional) The shapes of a beta prior on each free guessing parameter, such as \verb{c(5, 17)}.}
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
\item{estimator}{(one of "MML", "CML", default "MML") Marginal maximum likelihood or, for "Rasch" and "pcm" items on one factor, conditional maximum likelihood, which assumes nothing of the persons' distribution.}
\item{priors}{(named list, optional) With "bayes": a distribution for each named parameter or kind, as in \verb{list("y~x" = "normal(0, 1)")}.}
\item{draws}{(integer, optional) With "bayes": the draws that each chain keeps (1,000) and discards (300), and the chains (4).}
\item{chains}{(integer, optional) With "bayes": the draws that each chain keeps (1,000) and discards (300), and the chains (4).}
\item{warmup}{(integer, optional) With "bayes": the draws that each chain keeps (1,000) and discards (300), and the chains (4).}
\item{target_accept}{(number, optional) With "bayes": the sampler's acceptance rate. By default 0.8, and higher after divergences.}
}
\value{
IrtFit. Or a \verb{Comparison} of them, or a \verb{RaschFit} by conditional maximum likelihood.
}
\seealso{
\link{latentia-package} for arguments, and \link{latentia-methods} for results.
}
