% Written by r_bridge/generate.py. Do not edit.
\encoding{UTF-8}
\name{lt_icc}
\alias{lt_icc}
\title{Intraclass correlations for raters or occasions, with F tests and intervals}
\description{
Intraclass correlations for raters or occasions, with F tests and intervals.
}
\usage{
lt_icc(data, ..., items = NULL, level = 0.95, na_values = NULL)
}
\arguments{
\item{data}{(data frame) A row for each subject, and a column for each rater or occasion. Incomplete rows are used.}
\item{...}{Options may also be written with dots for underscores, as in lavaan.}
\item{items}{(character vector, optional) The columns of ratings; by default all.}
\item{level}{(number, default 0.95) The coverage of the intervals.}
\item{na_values}{(list or named list, optional) Codes that mean missing, for all columns or by column.}
}
\value{
Intraclass. With the frame \verb{coefficients}, whose rows are \verb{ICC1}, \verb{ICC2}, \verb{ICC3} for one rating and \verb{ICC1k}, \verb{ICC2k}, \verb{ICC3k} for the average of all.
}
\seealso{
\link{latentia-package} for arguments, and \link{latentia-methods} for results.
}
