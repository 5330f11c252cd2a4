% Written by r_bridge/generate.py. Do not edit.
\encoding{UTF-8}
\name{lt_kappa}
\alias{lt_kappa}
\title{Cohen's or Fleiss' kappa, plain or weighted, with its interval}
\description{
Cohen's or Fleiss' kappa, plain or weighted, with its interval.
}
\usage{
lt_kappa(data, ..., items = NULL, weights = NULL, method = NULL, level = 0.95,
  na_values = NULL)
}
\arguments{
\item{data}{(data frame) A row for each subject, and a column for each rater. Rows with two ratings or more are used.}
\item{...}{Options may also be written with dots for underscores, as in lavaan.}
\item{items}{(character vector, optional) The columns of ratings; by default all.}
\item{weights}{(one of "linear", "quadratic", optional) Give part credit to near misses, by the ranks of the categories that occur.}
\item{method}{(one of "cohen", "fleiss", optional) Cohen's chance agreement comes from each rater's own shares of the categories, Fleiss' from the pooled shares. By default Cohen's for two raters, and Fleiss' for more.}
\item{level}{(number, default 0.95) The coverage of the interval.}
\item{na_values}{(list or named list, optional) Codes that mean missing, for all columns or by column.}
}
\value{
Kappa. With \verb{est}, \verb{se}, \verb{ci_lower} and \verb{ci_upper}.
}
\seealso{
\link{latentia-package} for arguments, and \link{latentia-methods} for results.
}
