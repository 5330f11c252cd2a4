% Written by r_bridge/generate.py. Do not edit.
\encoding{UTF-8}
\name{lt_mimic}
\alias{lt_mimic}
\title{Find the items that depend on a covariate beyond what their factors explain}
\description{
Find the items that depend on a covariate beyond what their factors explain.

The factors are regressed on the covariates. The direct effect with the largest score test is
added while its adjusted p-value is below \verb{alpha}, so that one biased item does not make the
others look biased.
}
\usage{
lt_mimic(model, data, ..., covariates, adjust = "holm", alpha = 0.05)
}
\arguments{
\item{model}{(string) Loadings and covariances in lavaan syntax.}
\item{data}{(data frame)}
\item{...}{Those of \code{\link{lt_cfa}}, such as \verb{ordered}, \verb{estimator} and \verb{sampling_weights}. Options may also be written with dots for underscores, as in lavaan.}
\item{covariates}{(string or character vector) Columns, or a formula such as \verb{"age + sex"}. A categorical one is tested as a whole.}
\item{adjust}{(one of "holm", "fdr", "bonferroni", "none", default "holm") The adjustment for testing every pair of an item and a covariate.}
\item{alpha}{(number, default 0.05)}
}
\value{
Mimic.
}
\seealso{
\link{latentia-package} for arguments, and \link{latentia-methods} for results.
}
