% Written by r_bridge/generate.py. Do not edit.
\encoding{UTF-8}
\name{lt_alignment}
\alias{lt_alignment}
\title{Compare factor means across many groups when a few parameters differ (Asparouhov and Muthén, 2014)}
\description{
Compare factor means across many groups when a few parameters differ (Asparouhov and Muthén, 2014).
}
\usage{
lt_alignment(model, data = NULL, ..., group = NULL, n_starts = 50, epsilon = 0.01,
  alpha = 0.001)
}
\arguments{
\item{model}{(string) Loadings and covariances in lavaan syntax. Each item has one factor.}
\item{data}{(data frame)}
\item{...}{Those of \code{\link{lt_cfa}}, such as \verb{ordered}, \verb{estimator}, \verb{sampling_weights} and \verb{seed}. Options may also be written with dots for underscores, as in lavaan.}
\item{group}{(string) The column that holds the groups. In the first, each factor has mean 0 and variance 1.}
\item{n_starts}{(integer, default 50)}
\item{epsilon}{(number, default 0.01) Smooths the loss \verb{(d² + epsilon)^¼} of a difference \verb{d} in pooled standard deviations.}
\item{alpha}{(number, default 0.001) The level at which a group's parameter is said to differ from the other groups'.}
}
\value{
Alignment.
}
\seealso{
\link{latentia-package} for arguments, and \link{latentia-methods} for results.
}
