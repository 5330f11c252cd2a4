% Written by r_bridge/generate.py. Do not edit.
\encoding{UTF-8}
\name{lt_dif}
\alias{lt_dif}
\title{Test each item for differential functioning between groups}
\description{
Test each item for differential functioning between groups.

A likelihood-ratio test compares a fit in which the item's parameters differ between the groups with one
in which they do not, while the anchors link the scales. With sampling weights, clusters or strata it is a
Wald test with the sandwich covariance.
}
\usage{
lt_dif(data, itemtype = NULL, ..., group, items = NULL, model = NULL,
  group_label = NULL, anchors = NULL, purify = NULL, parameters = "all",
  adjust = "holm", alpha = 0.05, n_jobs = NULL, progress = NULL)
}
\arguments{
\item{data}{(data frame) One row per person.}
\item{itemtype}{(string, list or named list, optional) As in \code{\link{lt_irt}}.}
\item{...}{\verb{link}, \verb{guessing}, \verb{guessing_prior}, \verb{sampling_weights}, \verb{frequency}, \verb{cluster}, \verb{strata}, \verb{max_iter} and \verb{na_values}, as in \code{\link{lt_irt}}. Options may also be written with dots for underscores, as in lavaan.}
\item{group}{(string) The column that holds the groups. The first is the reference.}
\item{items}{(character vector, optional) By default the indicators of \verb{model}, or else every column that has no other role.}
\item{model}{(string, optional) The factors in lavaan syntax, as in \code{\link{lt_irt}}, without covariates.}
\item{group_label}{(list, optional) The groups to use, with the reference first.}
\item{anchors}{(character vector, optional) Items that are known to be unbiased, and are not tested. By default each item is tested against all the others.}
\item{purify}{(logical, optional) Take biased items out of the anchors, the worst first, and test again until none is left. It is on by default without \verb{anchors}; with them, it tests the anchors too.}
\item{parameters}{(one of "all", "intercepts", default "all") What may differ: slopes and intercepts, or only intercepts (uniform DIF). Guessing never does.}
\item{adjust}{(one of "holm", "fdr", "bonferroni", "none", default "holm") The adjustment for testing many items.}
\item{alpha}{(number, default 0.05) An item is biased if its adjusted p-value is below this.}
\item{n_jobs}{(integer, optional) The number of threads; by default one for each core.}
\item{progress}{(logical, optional) Count the fits in a progress bar: always, never, or by default after two seconds.}
}
\value{
Dif. \verb{to_frame()} has each item's test and effect sizes, and \verb{biased} the flagged items. In \verb{fit} only those differ between the groups.
}
\seealso{
\link{latentia-package} for arguments, and \link{latentia-methods} for results.
}
