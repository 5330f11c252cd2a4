% Written by r_bridge/generate.py. Do not edit.
\encoding{UTF-8}
\name{lt_factorability}
\alias{lt_factorability}
\title{The Kaiser–Meyer–Olkin measure of sampling adequacy, and Bartlett's test of sphericity}
\description{
The Kaiser–Meyer–Olkin measure of sampling adequacy, and Bartlett's test of sphericity.

The arguments are those of \code{\link{lt_parallel_analysis}}. The test always uses Pearson's correlations, for
polychoric ones do not give it a χ² distribution.
}
\usage{
lt_factorability(data = NULL, ..., items = NULL, ordered = NULL, missing = NULL,
  sample_cov = NULL, sample_nobs = NULL, na_values = NULL, n_jobs = NULL)
}
\arguments{
\item{data}{(data frame) One row per respondent. Missing answers are taken to be missing at random.}
\item{...}{Options may also be written with dots for underscores, as in lavaan.}
\item{items}{(character vector, optional) The columns to model; by default all that have no other role.}
\item{ordered}{(logical or character vector, optional) The ordinal variables. By default, the ordered factors.}
\item{missing}{(one of "fiml", "listwise", "pairwise", optional) By default ML and MLR use incomplete rows by full-information ML; the others drop them. Ordinal variables use them pairwise.}
\item{sample_cov}{(data frame, optional) In place of \verb{data}: a labelled covariance matrix with the divisor n − 1, or a named list of them by group.}
\item{sample_nobs}{(integer, optional)}
\item{na_values}{(list or named list, optional) The codes of missing values, for all columns or by column.}
\item{n_jobs}{(integer, optional) The number of threads; by default one per core. It never changes the result.}
}
\value{
Factorability. With \verb{kmo}, \verb{item_kmo} and \verb{bartlett}.
}
\seealso{
\link{latentia-package} for arguments, and \link{latentia-methods} for results.
}
