% Written by r_bridge/generate.py. Do not edit.
\encoding{UTF-8}
\name{lt_spatial_factor}
\alias{lt_spatial_factor}
\title{Build an index of areas from indicators of one spatially correlated factor (Hogan and Tchernis, 2004)}
\description{
Build an index of areas from indicators of one spatially correlated factor (Hogan and Tchernis, 2004).
}
\usage{
lt_spatial_factor(model, data, neighbors, ..., size = NULL, kind = "car",
  std_lv = FALSE, n_starts = NULL, max_iter = NULL, seed = NULL, na_values = NULL,
  n_jobs = NULL, executor = NULL, progress = NULL, information = NULL, se = NULL,
  bootstrap = NULL, sampling_weights = NULL, frequency = NULL, cluster = NULL,
  strata = NULL, estimator = NULL, priors = NULL, draws = NULL, chains = NULL,
  warmup = NULL, target_accept = NULL)
}
\arguments{
\item{model}{(string) The factor and its continuous indicators: \verb{"deprivation =~ jobless + crowded + no_car"}.}
\item{data}{(data frame) One row per area. Missing indicators are assumed missing at random.}
\item{neighbors}{(data frame or matrix) Two columns of labels from the index of \verb{data}, with each pair in one direction or both. Or a symmetric binary matrix, sparse or dense, in the order of the rows.}
\item{...}{The options for starts and missing values, as in \code{\link{lt_lca}}. Areas are not independent, so robust errors, the bootstrap and sampling designs are refused. Options may also be written with dots for underscores, as in lavaan.}
\item{size}{(string, optional) A column such as the population. Each error variance is divided by it.}
\item{kind}{(one of "car", "leroux") The conditional autoregression of the factor, as in \code{\link{lt_spatial}}.}
\item{std_lv}{(logical, default FALSE) Fix the factor's conditional variance at 1, in place of the first loading.}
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
SpatialFactorFit. Its \verb{predict()} gives each area's index, and \verb{ranks()} its rank with an interval.
}
\seealso{
\link{latentia-package} for arguments, and \link{latentia-methods} for results.
}
