% Written by r_bridge/generate.py. Do not edit.
\encoding{UTF-8}
\name{lt_disattenuate}
\alias{lt_disattenuate}
\title{The correlations of scales and criteria, divided by the roots of their reliabilities}
\description{
The correlations of scales and criteria, divided by the roots of their reliabilities.
}
\usage{
lt_disattenuate(data, items, ..., keys = NULL, reliabilities = NULL, missing = "fiml",
  level = 0.95, sampling_weights = NULL, frequency = NULL, cluster = NULL,
  strata = NULL, na_values = NULL, n_jobs = NULL)
}
\arguments{
\item{data}{(data frame) One row per person.}
\item{items}{(named list of lists) The items of each scale. A criterion is a scale of one column.}
\item{...}{Options may also be written with dots for underscores, as in lavaan.}
\item{keys}{As in \code{\link{lt_reliability}}.}
\item{reliabilities}{(named list, optional) Reliabilities by scale, which are taken as known. Otherwise a scale's is its alpha, whose sampling error is part of the interval, and a single column's is 1.}
\item{missing}{As in \code{\link{lt_reliability}}.}
\item{level}{As in \code{\link{lt_reliability}}.}
\item{sampling_weights}{As in \code{\link{lt_reliability}}.}
\item{frequency}{As in \code{\link{lt_reliability}}.}
\item{cluster}{As in \code{\link{lt_reliability}}.}
\item{strata}{As in \code{\link{lt_reliability}}.}
\item{na_values}{As in \code{\link{lt_reliability}}.}
\item{n_jobs}{As in \code{\link{lt_reliability}}.}
}
\value{
Validity. With the frame \verb{correlations}.
}
\seealso{
\link{latentia-package} for arguments, and \link{latentia-methods} for results.
}
