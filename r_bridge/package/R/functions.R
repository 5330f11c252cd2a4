# Written by r_bridge/generate.py. Do not edit.

lt_alignment <- function(model, data = NULL, ..., group = NULL, n_starts = 50,
  epsilon = 0.01, alpha = 0.001) {
  call_function("alignment", base::environment(), base::match.call(), base::list(...))
}

lt_biprobit <- function(first, second, data, ..., n_starts = NULL, max_iter = NULL,
  seed = NULL, na_values = NULL, n_jobs = NULL, executor = NULL, progress = NULL,
  information = NULL, se = NULL, bootstrap = NULL, sampling_weights = NULL,
  frequency = NULL, cluster = NULL, strata = NULL, estimator = NULL, priors = NULL,
  draws = NULL, chains = NULL, warmup = NULL, target_accept = NULL) {
  call_function("biprobit", base::environment(), base::match.call(), base::list(...))
}

lt_cace <- function(formula, data, ..., assigned, received, family = "gaussian",
  membership = NULL, exclusion = TRUE, n_starts = NULL, max_iter = NULL, seed = NULL,
  na_values = NULL, n_jobs = NULL, executor = NULL, progress = NULL, information = NULL,
  se = NULL, bootstrap = NULL, sampling_weights = NULL, frequency = NULL,
  cluster = NULL, strata = NULL, estimator = NULL, priors = NULL, draws = NULL,
  chains = NULL, warmup = NULL, target_accept = NULL) {
  call_function("cace", base::environment(), base::match.call(), base::list(...))
}

lt_cfa <- function(model, data = NULL, ..., estimator = NULL, family = NULL,
  link = NULL, censored = NULL, likelihood = NULL, missing = NULL, aux = NULL,
  se = NULL, test = NULL, information = NULL, bootstrap = NULL, group = NULL,
  group_label = NULL, group_equal = NULL, group_partial = NULL, n_classes = NULL,
  class_varying = NULL, class_equal = NULL, membership = NULL, ordered = NULL,
  parameterization = NULL, std_lv = FALSE, orthogonal = FALSE, rotation = NULL,
  rotation_args = NULL, meanstructure = NULL, fixed_x = NULL, sample_cov = NULL,
  sample_mean = NULL, sample_nobs = NULL, sampling_weights = NULL, frequency = NULL,
  cluster = NULL, strata = NULL, na_values = NULL, n_starts = NULL, max_iter = 1000,
  seed = 0, n_jobs = NULL, executor = NULL, progress = NULL) {
  call_function("cfa", base::environment(), base::match.call(), base::list(...))
}

lt_compare <- function(...) {
  call_function("compare", base::environment(), base::match.call(), base::list(...), takes_many = TRUE)
}

lt_dif <- function(data, itemtype = NULL, ..., group, items = NULL, model = NULL,
  group_label = NULL, anchors = NULL, purify = NULL, parameters = "all",
  adjust = "holm", alpha = 0.05, n_jobs = NULL, progress = NULL) {
  call_function("dif", base::environment(), base::match.call(), base::list(...))
}

lt_disattenuate <- function(data, items, ..., keys = NULL, reliabilities = NULL,
  missing = "fiml", level = 0.95, sampling_weights = NULL, frequency = NULL,
  cluster = NULL, strata = NULL, na_values = NULL, n_jobs = NULL) {
  call_function("disattenuate", base::environment(), base::match.call(), base::list(...))
}

lt_dynamic_factor <- function(data, n_factors, ..., items = NULL, time = NULL,
  order = 1, intercepts = TRUE, markers = NULL, local_level = FALSE, n_starts = NULL,
  max_iter = NULL, seed = NULL, na_values = NULL, n_jobs = NULL, executor = NULL,
  progress = NULL, information = NULL, se = NULL, bootstrap = NULL,
  sampling_weights = NULL, frequency = NULL, cluster = NULL, strata = NULL,
  estimator = NULL, priors = NULL, draws = NULL, chains = NULL, warmup = NULL,
  target_accept = NULL) {
  call_function("dynamic_factor", base::environment(), base::match.call(), base::list(...))
}

lt_efa <- function(data = NULL, n_factors = 1, ..., items = NULL, rotation = "geomin",
  rotation_args = NULL, n_starts = NULL, estimator = NULL, ordered = NULL,
  missing = NULL, sample_cov = NULL, sample_nobs = NULL) {
  call_function("efa", base::environment(), base::match.call(), base::list(...))
}

lt_factorability <- function(data = NULL, ..., items = NULL, ordered = NULL,
  missing = NULL, sample_cov = NULL, sample_nobs = NULL, na_values = NULL,
  n_jobs = NULL) {
  call_function("factorability", base::environment(), base::match.call(), base::list(...))
}

lt_growth <- function(model, data = NULL, ..., estimator = NULL, family = NULL,
  link = NULL, censored = NULL, likelihood = NULL, missing = NULL, aux = NULL,
  se = NULL, test = NULL, information = NULL, bootstrap = NULL, group = NULL,
  group_label = NULL, group_equal = NULL, group_partial = NULL, n_classes = NULL,
  class_varying = NULL, class_equal = NULL, membership = NULL, ordered = NULL,
  parameterization = NULL, std_lv = FALSE, orthogonal = FALSE, rotation = NULL,
  rotation_args = NULL, meanstructure = NULL, fixed_x = NULL, sample_cov = NULL,
  sample_mean = NULL, sample_nobs = NULL, sampling_weights = NULL, frequency = NULL,
  cluster = NULL, strata = NULL, na_values = NULL, n_starts = NULL, max_iter = 1000,
  seed = 0, n_jobs = NULL, executor = NULL, progress = NULL) {
  call_function("growth", base::environment(), base::match.call(), base::list(...))
}

lt_heckman <- function(selection, outcome, data, ..., method = "ml",
  family = "gaussian", n_starts = NULL, max_iter = NULL, seed = NULL, na_values = NULL,
  n_jobs = NULL, executor = NULL, progress = NULL, information = NULL, se = NULL,
  bootstrap = NULL, sampling_weights = NULL, frequency = NULL, cluster = NULL,
  strata = NULL, estimator = NULL, priors = NULL, draws = NULL, chains = NULL,
  warmup = NULL, target_accept = NULL) {
  call_function("heckman", base::environment(), base::match.call(), base::list(...))
}

lt_hmm <- function(data, n_states, ..., items = NULL, subject = NULL, time = NULL,
  family = NULL, membership = NULL, transition = NULL, class_equal = NULL,
  n_starts = NULL, max_iter = NULL, seed = NULL, na_values = NULL, n_jobs = NULL,
  executor = NULL, progress = NULL, information = NULL, se = NULL, bootstrap = NULL,
  sampling_weights = NULL, frequency = NULL, cluster = NULL, strata = NULL,
  estimator = NULL, priors = NULL, draws = NULL, chains = NULL, warmup = NULL,
  target_accept = NULL) {
  call_function("hmm", base::environment(), base::match.call(), base::list(...))
}

lt_icc <- function(data, ..., items = NULL, level = 0.95, na_values = NULL) {
  call_function("icc", base::environment(), base::match.call(), base::list(...))
}

lt_invariance <- function(model, data = NULL, ..., group = NULL, waves = NULL,
  ordered = NULL, steps = NULL, partial = NULL, search = FALSE, criterion = "chisq",
  alpha = 0.05) {
  call_function("invariance", base::environment(), base::match.call(), base::list(...))
}

lt_irt <- function(data, itemtype = NULL, ..., items = NULL, model = NULL,
  n_factors = NULL, rotation = NULL, rotation_args = NULL, group = NULL,
  group_label = NULL, anchors = NULL, link = NULL, guessing = NULL,
  guessing_prior = NULL, n_starts = NULL, max_iter = NULL, seed = NULL,
  na_values = NULL, n_jobs = NULL, executor = NULL, progress = NULL, information = NULL,
  se = NULL, bootstrap = NULL, sampling_weights = NULL, frequency = NULL,
  cluster = NULL, strata = NULL, estimator = NULL, priors = NULL, draws = NULL,
  chains = NULL, warmup = NULL, target_accept = NULL) {
  call_function("irt", base::environment(), base::match.call(), base::list(...))
}

lt_iv <- function(formula, data, ..., method = NULL, weights = NULL, n_starts = NULL,
  max_iter = NULL, seed = NULL, na_values = NULL, n_jobs = NULL, executor = NULL,
  progress = NULL, information = NULL, se = NULL, bootstrap = NULL,
  sampling_weights = NULL, frequency = NULL, cluster = NULL, strata = NULL,
  estimator = NULL, priors = NULL, draws = NULL, chains = NULL, warmup = NULL,
  target_accept = NULL) {
  call_function("iv", base::environment(), base::match.call(), base::list(...))
}

lt_joint <- function(longitudinal, event, data, ..., time = NULL, baseline = "weibull",
  knots = NULL, association = NULL, n_classes = NULL, common = NULL, membership = NULL,
  class_varying = NULL, class_equal = NULL, n_starts = NULL, max_iter = NULL,
  seed = NULL, na_values = NULL, n_jobs = NULL, executor = NULL, progress = NULL,
  information = NULL, se = NULL, bootstrap = NULL, sampling_weights = NULL,
  frequency = NULL, cluster = NULL, strata = NULL, estimator = NULL, priors = NULL,
  draws = NULL, chains = NULL, warmup = NULL, target_accept = NULL) {
  call_function("joint", base::environment(), base::match.call(), base::list(...))
}

lt_kappa <- function(data, ..., items = NULL, weights = NULL, method = NULL,
  level = 0.95, na_values = NULL) {
  call_function("kappa", base::environment(), base::match.call(), base::list(...))
}

lt_lca <- function(data, n_classes, ..., items = NULL, family = NULL, direct = NULL,
  dependent = NULL, fixed = NULL, equal = NULL, class_varying = NULL, n_starts = NULL,
  max_iter = NULL, seed = NULL, na_values = NULL, n_jobs = NULL, executor = NULL,
  progress = NULL, information = NULL, se = NULL, bootstrap = NULL,
  sampling_weights = NULL, frequency = NULL, cluster = NULL, strata = NULL,
  estimator = NULL, priors = NULL, draws = NULL, chains = NULL, warmup = NULL,
  target_accept = NULL, membership = NULL, group = NULL, group_label = NULL,
  measurement = NULL) {
  call_function("lca", base::environment(), base::match.call(), base::list(...))
}

lt_load <- function(path, ...) {
  call_function("load", base::environment(), base::match.call(), base::list(...))
}

lt_lpa <- function(data, n_classes, ..., items = NULL, covariance = "EEI",
  n_starts = NULL, max_iter = NULL, seed = NULL, na_values = NULL, n_jobs = NULL,
  executor = NULL, progress = NULL, information = NULL, se = NULL, bootstrap = NULL,
  sampling_weights = NULL, frequency = NULL, cluster = NULL, strata = NULL,
  estimator = NULL, priors = NULL, draws = NULL, chains = NULL, warmup = NULL,
  target_accept = NULL, membership = NULL, group = NULL, group_label = NULL,
  measurement = NULL) {
  call_function("lpa", base::environment(), base::match.call(), base::list(...))
}

lt_lta <- function(data, n_classes, ..., waves, family = NULL, measurement = "equal",
  stationary = FALSE, membership = NULL, transition = NULL, random_intercept = FALSE,
  n_quad = NULL, class_equal = NULL, n_starts = NULL, max_iter = NULL, seed = NULL,
  na_values = NULL, n_jobs = NULL, executor = NULL, progress = NULL, information = NULL,
  se = NULL, bootstrap = NULL, sampling_weights = NULL, frequency = NULL,
  cluster = NULL, strata = NULL, estimator = NULL, priors = NULL, draws = NULL,
  chains = NULL, warmup = NULL, target_accept = NULL) {
  call_function("lta", base::environment(), base::match.call(), base::list(...))
}

lt_mimic <- function(model, data, ..., covariates, adjust = "holm", alpha = 0.05) {
  call_function("mimic", base::environment(), base::match.call(), base::list(...))
}

lt_mixture <- function(formula, data, n_classes, ..., family = "gaussian", link = NULL,
  subject = NULL, random = NULL, common = NULL, class_varying = NULL,
  class_equal = NULL, zero_inflation = NULL, hurdle = NULL, censored = NULL,
  n_quad = NULL, n_starts = NULL, max_iter = NULL, seed = NULL, na_values = NULL,
  n_jobs = NULL, executor = NULL, progress = NULL, information = NULL, se = NULL,
  bootstrap = NULL, sampling_weights = NULL, frequency = NULL, cluster = NULL,
  strata = NULL, estimator = NULL, priors = NULL, draws = NULL, chains = NULL,
  warmup = NULL, target_accept = NULL, membership = NULL, group = NULL,
  group_label = NULL, measurement = NULL) {
  call_function("mixture", base::environment(), base::match.call(), base::list(...))
}

lt_parallel_analysis <- function(data = NULL, ..., items = NULL, ordered = NULL,
  missing = NULL, draws = 200, quantile = 0.95, simulate = NULL,
  communalities = "one_factor", sample_cov = NULL, sample_nobs = NULL, na_values = NULL,
  seed = 0, n_jobs = NULL, executor = NULL, progress = NULL) {
  call_function("parallel_analysis", base::environment(), base::match.call(), base::list(...))
}

lt_polychoric <- function(data, ..., items = NULL, ordered = TRUE, missing = "pairwise",
  sampling_weights = NULL, frequency = NULL, cluster = NULL, strata = NULL,
  na_values = NULL, n_jobs = NULL) {
  call_function("polychoric", base::environment(), base::match.call(), base::list(...))
}

lt_pool <- function(fits, ...) {
  call_function("pool", base::environment(), base::match.call(), base::list(...))
}

lt_power <- function(population, n, ..., model = NULL, replications = 1000,
  alpha = 0.05, seed = 0, kind = NULL, standardized = FALSE, thresholds = NULL,
  missing_rate = NULL, missing_by = NULL, groups = NULL, n_jobs = NULL, executor = NULL,
  progress = NULL) {
  call_function("power", base::environment(), base::match.call(), base::list(...))
}

lt_regression <- function(formula, data, ..., family = "gaussian", link = NULL,
  weights = NULL, dispersion = NULL, zero_inflation = NULL, hurdle = NULL,
  censored = NULL, residual = NULL, subject = NULL, time = NULL, between = NULL,
  reml = FALSE, n_quad = NULL, n_starts = NULL, max_iter = NULL, seed = NULL,
  na_values = NULL, n_jobs = NULL, executor = NULL, progress = NULL, information = NULL,
  se = NULL, bootstrap = NULL, sampling_weights = NULL, frequency = NULL,
  cluster = NULL, strata = NULL, estimator = NULL, priors = NULL, draws = NULL,
  chains = NULL, warmup = NULL, target_accept = NULL) {
  call_function("regression", base::environment(), base::match.call(), base::list(...))
}

lt_reliability <- function(data_or_fit, ..., items = NULL, keys = NULL, ordered = NULL,
  missing = NULL, level = 0.95, sampling_weights = NULL, frequency = NULL,
  cluster = NULL, strata = NULL, na_values = NULL, n_jobs = NULL) {
  call_function("reliability", base::environment(), base::match.call(), base::list(...))
}

lt_report <- function(result, path, ..., title = NULL, figures = TRUE, diagnose = FALSE) {
  call_function("report", base::environment(), base::match.call(), base::list(...))
}

lt_sam <- function(model, data = NULL, ..., blocks = NULL, se = NULL) {
  call_function("sam", base::environment(), base::match.call(), base::list(...))
}

lt_sem <- function(model, data = NULL, ..., estimator = NULL, family = NULL,
  link = NULL, censored = NULL, likelihood = NULL, missing = NULL, aux = NULL,
  se = NULL, test = NULL, information = NULL, bootstrap = NULL, group = NULL,
  group_label = NULL, group_equal = NULL, group_partial = NULL, n_classes = NULL,
  class_varying = NULL, class_equal = NULL, membership = NULL, ordered = NULL,
  parameterization = NULL, std_lv = FALSE, orthogonal = FALSE, rotation = NULL,
  rotation_args = NULL, meanstructure = NULL, fixed_x = NULL, sample_cov = NULL,
  sample_mean = NULL, sample_nobs = NULL, sampling_weights = NULL, frequency = NULL,
  cluster = NULL, strata = NULL, na_values = NULL, n_starts = NULL, max_iter = 1000,
  seed = 0, n_jobs = NULL, executor = NULL, progress = NULL) {
  call_function("sem", base::environment(), base::match.call(), base::list(...))
}

lt_simulate <- function(model, n = 500, ..., seed = 0, standardized = FALSE,
  thresholds = NULL, missing_rate = NULL, missing_by = NULL, groups = NULL,
  group = NULL) {
  call_function("simulate", base::environment(), base::match.call(), base::list(...))
}

lt_spatial <- function(formula, data, neighbors = NULL, ..., kind = NULL,
  family = "gaussian", coordinates = NULL, nugget = TRUE, n_starts = NULL,
  max_iter = NULL, seed = NULL, na_values = NULL, n_jobs = NULL, executor = NULL,
  progress = NULL, information = NULL, se = NULL, bootstrap = NULL,
  sampling_weights = NULL, frequency = NULL, cluster = NULL, strata = NULL,
  estimator = NULL, priors = NULL, draws = NULL, chains = NULL, warmup = NULL,
  target_accept = NULL) {
  call_function("spatial", base::environment(), base::match.call(), base::list(...))
}

lt_spatial_factor <- function(model, data, neighbors, ..., size = NULL, kind = "car",
  std_lv = FALSE, n_starts = NULL, max_iter = NULL, seed = NULL, na_values = NULL,
  n_jobs = NULL, executor = NULL, progress = NULL, information = NULL, se = NULL,
  bootstrap = NULL, sampling_weights = NULL, frequency = NULL, cluster = NULL,
  strata = NULL, estimator = NULL, priors = NULL, draws = NULL, chains = NULL,
  warmup = NULL, target_accept = NULL) {
  call_function("spatial_factor", base::environment(), base::match.call(), base::list(...))
}

lt_treatment_effect <- function(selection, outcome, data, ..., method = "ml",
  family = "gaussian", propensity = FALSE, n_starts = NULL, max_iter = NULL,
  seed = NULL, na_values = NULL, n_jobs = NULL, executor = NULL, progress = NULL,
  information = NULL, se = NULL, bootstrap = NULL, sampling_weights = NULL,
  frequency = NULL, cluster = NULL, strata = NULL, estimator = NULL, priors = NULL,
  draws = NULL, chains = NULL, warmup = NULL, target_accept = NULL) {
  call_function("treatment_effect", base::environment(), base::match.call(), base::list(...))
}
