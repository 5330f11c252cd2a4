% Written by r_bridge/generate.py. Do not edit.
\encoding{UTF-8}
\name{lt_parallel_analysis}
\alias{lt_parallel_analysis}
\title{How many factors and principal components have larger eigenvalues than unrelated items give}
\description{
How many factors and principal components have larger eigenvalues than unrelated items give.
}
\usage{
lt_parallel_analysis(data = NULL, ..., items = NULL, ordered = NULL, missing = NULL,
  draws = 200, quantile = 0.95, simulate = NULL, communalities = "one_factor",
  sample_cov = NULL, sample_nobs = NULL, na_values = NULL, seed = 0, n_jobs = NULL,
  executor = NULL, progress = NULL)
}
\arguments{
\item{data}{(data frame) One row per person.}
\item{...}{Options may also be written with dots for underscores, as in lavaan.}
\item{items}{(character vector, optional) By default all columns.}
\item{ordered}{(logical or character vector, optional) The items that get polychoric correlations; by default the ordered factors.}
\item{missing}{(one of "pairwise", "listwise", default "pairwise") Simulated data have the same gaps as the real data.}
\item{draws}{(integer, default 200) The number of simulated data sets.}
\item{quantile}{(number, default 0.95) The quantile of the simulated eigenvalues that a real one must exceed.}
\item{simulate}{(one of "permutation", "normal", optional) Shuffle each item's answers, or draw normal values. By default the first, unless there is only \verb{sample_cov}. On complete data the time of "normal" does not depend on the number of rows.}
\item{communalities}{(one of "one_factor", "smc", default "one_factor") The diagonal for factors: from a minimum-residual factor, or squared multiple correlations.}
\item{sample_cov}{(data frame, optional)}
\item{sample_nobs}{(integer, optional) A labelled covariance or correlation matrix and its number of rows, in place of \verb{data}.}
\item{na_values}{(list or named list, optional) Codes that mean missing, for all columns or by column.}
\item{seed}{(integer, default 0)}
\item{n_jobs}{(integer, optional) The number of threads; by default one per core. It never changes the result.}
\item{executor}{(Executor or Client, optional) A \verb{concurrent.futures.Executor} or a Dask client, whose workers run the draws.}
\item{progress}{(logical, optional) Show a progress bar; by default once the simulation has run for 2 s.}
}
\value{
ParallelAnalysis. With \verb{n_factors}, \verb{n_components}, the frame \verb{eigenvalues} and the scree \verb{plot}.
}
\seealso{
\link{latentia-package} for arguments, and \link{latentia-methods} for results.
}
