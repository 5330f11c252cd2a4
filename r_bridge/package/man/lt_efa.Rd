% Written by r_bridge/generate.py. Do not edit.
\encoding{UTF-8}
\name{lt_efa}
\alias{lt_efa}
\title{Fit an exploratory factor model, and rotate it}
\description{
Fit an exploratory factor model, and rotate it.
}
\usage{
lt_efa(data = NULL, n_factors = 1, ..., items = NULL, rotation = "geomin",
  rotation_args = NULL, n_starts = NULL, estimator = NULL, ordered = NULL,
  missing = NULL, sample_cov = NULL, sample_nobs = NULL)
}
\arguments{
\item{data}{(data frame) One row per unit.}
\item{n_factors}{(integer, or a list or range of them) Several numbers give a comparison, in which \verb{comparison[3]} is the fit with three factors.}
\item{...}{\verb{se}, \verb{test}, \verb{information}, \verb{bootstrap}, \verb{likelihood}, \verb{parameterization}, \verb{meanstructure}, \verb{sample_mean}, \verb{sampling_weights}, \verb{frequency}, \verb{cluster}, \verb{strata}, \verb{na_values}, \verb{max_iter}, \verb{seed}, \verb{n_jobs}, \verb{executor} and \verb{progress}, as in \code{\link{lt_cfa}}. Options may also be written with dots for underscores, as in lavaan.}
\item{items}{(character vector, optional) By default all columns that have no other role.}
\item{rotation}{(string, default "geomin") "geomin", "oblimin", "quartimin", "varimax", "quartimax", "promax", "cf", "cf_quartimax", "cf_varimax", "cf_equamax", "cf_parsimax", "cf_facparsim", "target", "pst", "bifactor", "biquartimin", "bigeomin" or "none".}
\item{rotation_args}{(named list, optional) \verb{orthogonal}, \verb{row_weights} ("none" or "kaiser"), \verb{target}, \verb{geomin_epsilon}, \verb{oblimin_gamma}, \verb{cf_gamma} and \verb{promax_kappa}, as in lavaan.}
\item{n_starts}{(integer, optional) Of the rotation. By default 30, and up to 300 until the best has been found three times.}
\item{estimator}{(string, optional) Those of \code{\link{lt_cfa}}: by default "ML", or "WLSMV" for ordinal items. Also "minres", "pa" (principal axes) and "pca" (principal components), which have no standard errors or tests.}
\item{ordered}{As in \code{\link{lt_cfa}}. \verb{sample_cov} may be a correlation matrix.}
\item{missing}{As in \code{\link{lt_cfa}}. \verb{sample_cov} may be a correlation matrix.}
\item{sample_cov}{As in \code{\link{lt_cfa}}. \verb{sample_cov} may be a correlation matrix.}
\item{sample_nobs}{As in \code{\link{lt_cfa}}. \verb{sample_cov} may be a correlation matrix.}
}
\value{
EfaFit or FactorComparison.
}
\seealso{
\link{latentia-package} for arguments, and \link{latentia-methods} for results.
}
