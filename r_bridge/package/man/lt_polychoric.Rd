% Written by r_bridge/generate.py. Do not edit.
\encoding{UTF-8}
\name{lt_polychoric}
\alias{lt_polychoric}
\title{The correlations of the normal responses behind ordinal items, by two-step maximum likelihood}
\description{
The correlations of the normal responses behind ordinal items, by two-step maximum likelihood.
}
\usage{
lt_polychoric(data, ..., items = NULL, ordered = TRUE, missing = "pairwise",
  sampling_weights = NULL, frequency = NULL, cluster = NULL, strata = NULL,
  na_values = NULL, n_jobs = NULL)
}
\arguments{
\item{data}{(data frame) One row per unit.}
\item{...}{Options may also be written with dots for underscores, as in lavaan.}
\item{items}{(character vector, optional) The columns to correlate. By default all that have no other role.}
\item{ordered}{(logical or character vector, default TRUE) The ordinal items. The others are continuous, and get polyserial and Pearson correlations.}
\item{missing}{(one of "pairwise", "listwise", default "pairwise")}
\item{sampling_weights}{(string, optional) The columns of the survey design.}
\item{frequency}{(string, optional) The columns of the survey design.}
\item{cluster}{(string, optional) The columns of the survey design.}
\item{strata}{(string, optional) The columns of the survey design.}
\item{na_values}{(list or named list, optional) Codes that mean missing, for all columns or by column.}
\item{n_jobs}{(integer, optional) The number of threads; by default one per core. It never changes the result.}
}
\value{
data frame. Items × items, with the attributes \verb{se}, \verb{counts}, \verb{thresholds}, \verb{categories} and \verb{warnings}. It is estimated pair by pair, so it need not be positive definite.
}
\seealso{
\link{latentia-package} for arguments, and \link{latentia-methods} for results.
}
