% Written by r_bridge/generate.py. Do not edit.
\encoding{UTF-8}
\name{lt_sam}
\alias{lt_sam}
\title{Fit the measurement model first and the structural model after it (local SAM, or Croon's method)}
\description{
Fit the measurement model first and the structural model after it (local SAM, or Croon's method).

A wrong structural model then cannot distort the factors, and small samples converge more often.
}
\usage{
lt_sam(model, data = NULL, ..., blocks = NULL, se = NULL)
}
\arguments{
\item{model}{(string) The model in lavaan syntax. Each factor needs observed indicators, one with a fixed loading.}
\item{data}{(data frame)}
\item{...}{The options of \code{\link{lt_sem}} for groups, missing values, moments, surveys and the bootstrap. Options may also be written with dots for underscores, as in lavaan.}
\item{blocks}{(list of character vector, optional) Factors to fit together in the first step. By default each is on its own, unless indicators, residual covariances or labels tie it to others.}
\item{se}{(one of "twostep", "robust", "bootstrap", "none", optional) All allow for the first step. "twostep", the default without a survey design, assumes normality; "robust" needs complete rows.}
}
\value{
SamFit.
}
\seealso{
\link{latentia-package} for arguments, and \link{latentia-methods} for results.
}
