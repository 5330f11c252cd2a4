% Written by r_bridge/generate.py. Do not edit.
\encoding{UTF-8}
\name{lt_lca}
\alias{lt_lca}
\title{Fit a latent class model to categorical, continuous and count items}
\description{
Fit a latent class model to categorical, continuous and count items.
}
\usage{
lt_lca(data, n_classes, ..., items = NULL, family = NULL, direct = NULL,
  dependent = NULL, fixed = NULL, equal = NULL, class_varying = NULL, n_starts = NULL,
  max_iter = NULL, seed = NULL, na_values = NULL, n_jobs = NULL, executor = NULL,
  progress = NULL, information = NULL, se = NULL, bootstrap = NULL,
  sampling_weights = NULL, frequency = NULL, cluster = NULL, strata = NULL,
  estimator = NULL, priors = NULL, draws = NULL, chains = NULL, warmup = NULL,
  target_accept = NULL, membership = NULL, group = NULL, group_label = NULL,
  measurement = NULL)
}
\arguments{
\item{data}{(data frame) One row per respondent. Missing answers are taken to be missing at random.}
\item{n_classes}{(integer or numeric vector) The number of classes. A list or range fits each, and returns a comparison.}
\item{...}{Options may also be written with dots for underscores, as in lavaan.}
\item{items}{(character vector, optional) The columns to model; by default all that have no other role.}
\item{family}{(string or named list, optional) For all items, or by item: "nominal" (the default), "binomial", "ordinal", "gaussian", "poisson" or "negative_binomial".}
\item{direct}{(named list, optional) Direct effects of covariates on items, as right-hand sides: \verb{list(cough = "age + sex")}.}
\item{dependent}{(list of lists of string, optional) Sets of categorical items that have a free joint distribution in each class.}
\item{fixed}{(named list, optional) Fixed probabilities, by name: \verb{list("test|1.c2" = 0)}. The classes then keep these numbers.}
\item{equal}{(list of lists of string, optional) Equal probabilities, \verb{c("a|1.c1", "b|1.c1")}, or equal distributions, \verb{c("a.c1", "a.c2")}.}
\item{class_varying}{(any of "residuals", "regressions", optional) Lets variances and dispersions, or direct effects, differ between classes.}
\item{n_starts}{(integer, optional) The exact number of random starts. By default 50, and up to 1,000 if they disagree.}
\item{max_iter}{(integer, default 5000) The most iterations of one start, EM and Newton steps together.}
\item{seed}{(integer, default 0) The seed of the starts and of the bootstrap.}
\item{na_values}{(list or named list, optional) The codes of missing values, for all columns or by column.}
\item{n_jobs}{(integer, optional) The number of threads; by default one per core. It never changes the result.}
\item{executor}{(Executor or Client, optional) A \verb{concurrent.futures.Executor} or a Dask client, whose workers run the starts and all draws.}
\item{progress}{(logical, optional) Whether to show a progress bar; by default once a fit has taken 2 s.}
\item{information}{(one of "observed", "first_order") The information matrix behind \verb{se = "standard"}. poLCA uses \verb{"first_order"}.}
\item{se}{(one of "standard", "robust", "bootstrap", "none", optional) By default \verb{"robust"}, the sandwich, with sampling weights, clusters or strata.}
\item{bootstrap}{(integer, default 1000) The number of draws for \verb{se = "bootstrap"}. In a comparison, also that of each bootstrap likelihood-ratio test: 100 by default, and 0 for no test.}
\item{sampling_weights}{(string, optional) The columns that describe the sampling design.}
\item{frequency}{(string, optional) The columns that describe the sampling design.}
\item{cluster}{(string, optional) The columns that describe the sampling design.}
\item{strata}{(string, optional) The columns that describe the sampling design.}
\item{estimator}{(one of "ML", "bayes", default "ML") Maximum likelihood, or a sample from the posterior.}
\item{priors}{(named list, optional) With "bayes": a distribution for each named parameter or kind, as in \verb{list("y~x" = "normal(0, 1)")}.}
\item{draws}{(integer, optional) With "bayes": the draws that each chain keeps (1,000) and discards (300), and the chains (4).}
\item{chains}{(integer, optional) With "bayes": the draws that each chain keeps (1,000) and discards (300), and the chains (4).}
\item{warmup}{(integer, optional) With "bayes": the draws that each chain keeps (1,000) and discards (300), and the chains (4).}
\item{target_accept}{(number, optional) With "bayes": the sampler's acceptance rate. By default 0.8, and higher after divergences.}
\item{membership}{(string, optional) Covariates of class membership, as the right-hand side of an R formula: \verb{"age * sex"}.}
\item{group}{(string, optional) A column of known groups. Each has its own class sizes and membership coefficients.}
\item{group_label}{(list, optional) The groups to use, in this order. By default all, sorted.}
\item{measurement}{(one of "equal", "free") Whether the groups share the parameters within the classes.}
}
\value{
MixtureFit or Comparison. The fit, with classes in order from largest to smallest.
}
\seealso{
\link{latentia-package} for arguments, and \link{latentia-methods} for results.
}
