% Written by r_bridge/generate.py. Do not edit.
\encoding{UTF-8}
\name{lt_report}
\alias{lt_report}
\title{Write a report of a result, or of several fits side by side}
\description{
Write a report of a result, or of several fits side by side.
}
\usage{
lt_report(result, path, ..., title = NULL, figures = TRUE, diagnose = FALSE)
}
\arguments{
\item{result}{(fit, or list or named list of fits) Several fits are compared as by \code{\link{lt_compare}}. For one, this is \verb{result.report(path)}.}
\item{path}{(string or path) The file. Its ending gives the format: \verb{.html}, \verb{.docx}, \verb{.tex} or \verb{.md}. LaTeX's figures are written beside it; the others hold theirs.}
\item{...}{Options may also be written with dots for underscores, as in lavaan.}
\item{title}{(string, optional) By default the kind of model.}
\item{figures}{(logical, default TRUE) Include the plots.}
\item{diagnose}{(logical, default FALSE) Include the findings of a fit's \verb{diagnose()}. They may name rows of the data.}
}
\seealso{
\link{latentia-package} for arguments, and \link{latentia-methods} for results.
}
