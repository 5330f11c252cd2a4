% Written by r_bridge/generate.py. Do not edit.
\encoding{UTF-8}
\name{lt_invariance}
\alias{lt_invariance}
\title{Test whether a scale measures alike across groups, over time, or both}
\description{
Test whether a scale measures alike across groups, over time, or both.
}
\usage{
lt_invariance(model, data = NULL, ..., group = NULL, waves = NULL, ordered = NULL,
  steps = NULL, partial = NULL, search = FALSE, criterion = "chisq", alpha = 0.05)
}
\arguments{
\item{model}{(string) Loadings and covariances in lavaan syntax. With \verb{waves}, for all waves or for the first alone.}
\item{data}{(data frame) One row per person.}
\item{...}{Those of \code{\link{lt_cfa}}, such as \verb{estimator}, \verb{missing}, \verb{sampling_weights} and \verb{cluster}, for every step. Options may also be written with dots for underscores, as in lavaan.}
\item{group}{(string, optional) The column that holds the groups. The first group is the reference.}
\item{waves}{(list of lists, or named list of lists, optional) Each wave's items in the same order, or its factors. An item's residuals covary over time.}
\item{ordered}{(logical or character vector, optional) The ordinal items. By default, the ordered factors.}
\item{steps}{(any of "configural", "thresholds", "metric", "scalar", "strict", optional) By default, all that can be tested.}
\item{partial}{(character vector, optional) Parameters that are never held equal, such as \verb{"f =~ x2"}, \verb{"x3 ~ 1"} or \verb{"x4 | t1"}.}
\item{search}{(logical, default FALSE) When a step fails, free the parameter with the largest score test, until the step holds or no test is significant after Holm's adjustment.}
\item{criterion}{(one of "chisq", "cfi", default "chisq") A step fails if its difference test has a p-value below \verb{alpha}, or if CFI falls by more than 0.01.}
\item{alpha}{(number, default 0.05)}
}
\value{
Invariance. A table whose rows are fits: \verb{result["scalar"]}.
}
\seealso{
\link{latentia-package} for arguments, and \link{latentia-methods} for results.
}
