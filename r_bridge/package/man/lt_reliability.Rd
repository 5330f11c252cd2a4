% Written by r_bridge/generate.py. Do not edit.
\encoding{UTF-8}
\name{lt_reliability}
\alias{lt_reliability}
\title{Alpha, omega, the average variance extracted and item-total statistics, with intervals}
\description{
Alpha, omega, the average variance extracted and item-total statistics, with intervals.
}
\usage{
lt_reliability(data_or_fit, ..., items = NULL, keys = NULL, ordered = NULL,
  missing = NULL, level = 0.95, sampling_weights = NULL, frequency = NULL,
  cluster = NULL, strata = NULL, na_values = NULL, n_jobs = NULL)
}
\arguments{
\item{data_or_fit}{(data frame or fit) Answers, for which omega comes from a one-factor model of each scale. Or a fitted factor model, whose rows, groups and design are used.}
\item{...}{Options may also be written with dots for underscores, as in lavaan.}
\item{items}{(character vector, or named list of lists, optional) One scale, or several by name. \verb{"-A1"} reverses \verb{A1}. By default all columns that have no other role, or a scale for each factor of a fit.}
\item{keys}{(list or named list, optional) The names of the reversed items; or 1 and -1 for each item, in order or by name.}
\item{ordered}{(logical or character vector, optional) The ordinal items; by default the ordered factors. They add ordinal alpha and omega.}
\item{missing}{(one of "fiml", "pairwise", "listwise", default "fiml") How the covariances behind alpha are estimated when there are gaps.}
\item{level}{(number, default 0.95) The coverage of the intervals.}
\item{sampling_weights}{(string, optional) The columns of the survey design.}
\item{frequency}{(string, optional) The columns of the survey design.}
\item{cluster}{(string, optional) The columns of the survey design.}
\item{strata}{(string, optional) The columns of the survey design.}
\item{na_values}{(list or named list, optional) Codes that mean missing, for all columns or by column.}
\item{n_jobs}{(integer, optional) The number of threads; by default one per core. It never changes the result.}
}
\value{
Reliability. With the frames \verb{coefficients} and \verb{items}.
}
\seealso{
\link{latentia-package} for arguments, and \link{latentia-methods} for results.
}
