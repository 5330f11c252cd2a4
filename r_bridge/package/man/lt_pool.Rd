% Written by r_bridge/generate.py. Do not edit.
\encoding{UTF-8}
\name{lt_pool}
\alias{lt_pool}
\title{Pool the fits of one structural equation model to several imputed data sets}
\description{
Pool the fits of one structural equation model to several imputed data sets.
}
\usage{
lt_pool(fits, ...)
}
\arguments{
\item{fits}{(list of SemFit) The same model with the same options, one fit for each imputation.}
\item{...}{Options may also be written with dots for underscores, as in lavaan.}
}
\value{
PooledFit. Estimates by Rubin's rules and a pooled test of the model. Pass two of them to \code{compare} for a pooled likelihood-ratio test.
}
\seealso{
\link{latentia-package} for arguments, and \link{latentia-methods} for results.
}
