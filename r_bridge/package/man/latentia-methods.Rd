\name{latentia-methods}
\alias{latentia-methods}
\alias{tidy}
\alias{glance}
\title{Working with results}
\description{
\code{fit$name} gives any member of a result, and \code{names(fit)} lists them. A method is a function, as in
\code{fit$modification_indices()}; printing it shows its help. Tables are data frames or matrices, and
labelled numbers are named vectors. \code{comparison[[3]]} is the fit with three classes or factors.
}
\section{Generic functions}{
\describe{
\item{\code{print}, \code{summary}}{A summary is a list with \code{title}, \code{tables} and \code{notes}.}
\item{\code{coef}, \code{vcov}, \code{confint}}{The free parameters, by lavaan's names.}
\item{\code{logLik}, \code{AIC}, \code{BIC}, \code{nobs}}{The first three are \code{NA} for least squares.}
\item{\code{anova}}{The table of \code{\link{lt_compare}}.}
\item{\code{predict(fit, newdata)}}{A data frame of scores, class probabilities or fitted values, with the
row names of the data.}
\item{\code{residuals}}{Those of \code{fit$residuals()}.}
\item{\code{simulate(fit, nsim, seed)}}{A data frame, or a list of \code{nsim} of them.}
\item{\code{update}}{Repeats the call with other arguments.}
\item{\code{plot(fit, kind)}}{Draws on the current device, as an image.}
\item{\code{tidy}, \code{glance}}{The estimates with broom's column names, and one row of measures of fit.}
\item{\code{as.data.frame}}{The main table of any result.}
}
}
\section{Saving}{
\code{saveRDS()}, \code{save()} and parallel workers keep a result whole, with the rows that it was fitted to.
Columns outside the model are not kept, so \code{fit$three_step()} then needs \code{data}.
\code{fit$save(path)} writes a file without rows, which \code{\link{lt_load}} and Python read.
}
