% Written by r_bridge/generate.py. Do not edit.
\encoding{UTF-8}
\name{lt_simulate}
\alias{lt_simulate}
\title{Draw a data set from a population written in lavaan syntax}
\description{
Draw a data set from a population written in lavaan syntax.
}
\usage{
lt_simulate(model, n = 500, ..., seed = 0, standardized = FALSE, thresholds = NULL,
  missing_rate = NULL, missing_by = NULL, groups = NULL, group = NULL)
}
\arguments{
\item{model}{(string) Syntax with a value for each term: \verb{f =~ 0.7*x1 + 0.6*x2}. A variance that is not written is 1, a covariance or intercept 0, and a first loading 1. \verb{c(0.3, 0.5)*} gives one per group.}
\item{n}{(integer, list or named list, default 500) The number of rows in all; or that of each group, in a list or by label.}
\item{...}{Options may also be written with dots for underscores, as in lavaan.}
\item{seed}{(integer, default 0) The same seed gives the same rows.}
\item{standardized}{(logical, default FALSE) Read the values as \verb{std_all}: residual variances make every variance 1.}
\item{thresholds}{(list or named list, optional) Cut every indicator, or the named variables, into ordered categories 1, 2, ... The syntax may do so too: \verb{x1 | -0.5*t1 + 0.5*t2}. The response has a variance of 1 unless its residual variance is written.}
\item{missing_rate}{(number or named list, optional) The share of missing values in every outcome, or in the named variables.}
\item{missing_by}{(string or named list, optional) A complete, continuous variable whose high values make gaps likelier (MAR), for all variables with gaps or for each. Without it, gaps are completely at random.}
\item{groups}{(list or named list, optional) The relative sizes of the groups, in a list or by label. By default they are equal.}
\item{group}{(string, default "group") The name of the column of groups.}
}
\value{
data frame. The observed variables. Ordinal items are ordered factors.
}
\seealso{
\link{latentia-package} for arguments, and \link{latentia-methods} for results.
}
