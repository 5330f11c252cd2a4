% Written by r_bridge/generate.py. Do not edit.
\encoding{UTF-8}
\name{lt_compare}
\alias{lt_compare}
\title{Compare fits to the same rows, and test each against the next larger one}
\description{
Compare fits to the same rows, and test each against the next larger one.
}
\usage{
lt_compare(...)
}
\arguments{
\item{...}{Two or more fits, one by one, by name, or as one list or named list. Options may also be written with dots for underscores, as in lavaan.}
}
\value{
data frame. One row per fit, most parameters first. \verb{chisq_diff}, \verb{df_diff} and \verb{pvalue} test a row against the one above it, by the scaled difference test if the fits are robust. They are NA, with a warning, where the models are not nested. A class model beside a model without classes gets information criteria and no test.
}
\seealso{
\link{latentia-package} for arguments, and \link{latentia-methods} for results.
}
