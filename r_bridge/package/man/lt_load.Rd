% Written by r_bridge/generate.py. Do not edit.
\encoding{UTF-8}
\name{lt_load}
\alias{lt_load}
\title{Read a fit or a comparison that was written by its \verb{save} method}
\description{
Read a fit or a comparison that was written by its \verb{save} method.
}
\usage{
lt_load(path, ...)
}
\arguments{
\item{path}{(string or path) The file. An open binary file serves too.}
\item{...}{Options may also be written with dots for underscores, as in lavaan.}
}
\value{
Fit or Comparison. It prints, plots, reports and scores new rows as the original did. Methods that need the fitted rows work only if it was saved with \verb{data = TRUE}.
}
\seealso{
\link{latentia-package} for arguments, and \link{latentia-methods} for results.
}
