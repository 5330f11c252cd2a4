% Written by r_bridge/generate.py. Do not edit.
\encoding{UTF-8}
\name{lt_spatial}
\alias{lt_spatial}
\title{Fit a regression in which neighbouring areas, or nearby points, are alike}
\description{
Fit a regression in which neighbouring areas, or nearby points, are alike.
}
\usage{
lt_spatial(formula, data, neighbors = NULL, ..., kind = NULL, family = "gaussian",
  coordinates = NULL, nugget = TRUE, n_starts = NULL, max_iter = NULL, seed = NULL,
  na_values = NULL, n_jobs = NULL, executor = NULL, progress = NULL, information = NULL,
  se = NULL, bootstrap = NULL, sampling_weights = NULL, frequency = NULL,
  cluster = NULL, strata = NULL, estimator = NULL, priors = NULL, draws = NULL,
  chains = NULL, warmup = NULL, target_accept = NULL)
}
\arguments{
\item{formula}{(string) An R formula, such as \verb{"crime ~ income"} or \verb{"cases ~ poverty + offset(log(expected))"}.}
\item{data}{(data frame) One row per area or point.}
\item{neighbors}{(data frame or matrix, optional) Two columns of labels from the index of \verb{data}, with each pair in one direction or both. Or a sparse or dense matrix of weights, in the order of the rows. It is row-standardized for "lag" and "error", and binary for "car" and "leroux".}
\item{...}{The options for starts and missing values, as in \code{\link{lt_lca}}. Areas are not independent, so robust errors, the bootstrap and sampling designs are refused. Options may also be written with dots for underscores, as in lavaan.}
\item{kind}{(one of "lag", "error", "car", "leroux", "exponential", "gaussian", "spherical", "matern", optional) The first four need \verb{neighbors}, and the others \verb{coordinates}. By default "lag", but "car" for counts and "exponential" for points.}
\item{family}{(one of "gaussian", "poisson", "negative_binomial", "binomial") With any but the first, each area has a random effect of the kind "car" or "leroux".}
\item{coordinates}{(character vector, optional) The columns that place each point, all in one unit of length.}
\item{nugget}{(logical, default TRUE) Let a share of the error at each point be independent of the others.}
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
SpatialFit, AreaCountsFit or PointsFit. The coefficients, with \verb{rho} on a map, and \verb{range} and \verb{nugget} for points.
}
\seealso{
\link{latentia-package} for arguments, and \link{latentia-methods} for results.
}
