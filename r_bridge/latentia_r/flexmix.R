# flexmix from given posterior probabilities. `varying` and `common` are design matrices.
fit_flexmix <- function(outcome, trials, offset, varying, common, covariates, unit, family, equal, start) {
  named <- function(values, prefix) stats::setNames(as.data.frame(values), sprintf("%s%d", prefix, seq_len(ncol(values))))
  parts <- list(x = named(varying, "x"), z = named(common, "z"), w = named(covariates, "w"))
  data <- cbind(data.frame(y = outcome, failures = trials - outcome, unit = factor(unit)), parts$x, parts$z, parts$w)
  left <- if (family == "binomial") "cbind(y, failures)" else "y"
  formula <- stats::as.formula(paste(left, "~", paste(c("0", names(parts$x)), collapse = "+"), "| unit"))
  offset <- if (any(offset != 0)) offset
  if (ncol(common) == 0 && !equal) {
    model <- flexmix::FLXMRglm(family = family, offset = offset)
  } else {
    model <- flexmix::FLXMRglmfix(
      fixed = stats::reformulate(c("0", names(parts$z))), varFix = equal, family = family, offset = offset
    )
  }
  priors <- if (ncol(covariates)) flexmix::FLXPmultinom(stats::reformulate(names(parts$w)))
  control <- list(tolerance = 1e-14, iter.max = 5000, minprior = 0)
  fit <- flexmix::flexmix(formula, data, cluster = start, model = model, concomitant = priors, control = control)
  found <- as.matrix(flexmix::parameters(fit))
  terms <- paste0("coef.", c(names(parts$x), names(parts$z)))
  list(
    loglik = fit@logLik, npar = fit@df, coefficients = unname(found[terms, , drop = FALSE]),
    variances = if (family == "gaussian") unname(found["sigma", ]^2), posterior = flexmix::posterior(fit)
  )
}

# The log-likelihood of normal classes from R's own density, and the gain of a general optimizer from there.
polish_normal <- function(outcome, offset, design, covariates, unit, params, coefficients, variances, logits) {
  loglik <- function(params) {
    at <- function(places) matrix(c(0, params)[places + 1], nrow(places))
    sd <- rep(exp(at(variances) / 2), each = length(outcome))
    densities <- stats::dnorm(outcome, offset + design %*% at(coefficients), sd, log = TRUE)
    odds <- exp(cbind(1, covariates) %*% at(logits))
    joint <- rowsum(matrix(densities, length(outcome)), unit) + log(odds / rowSums(odds))
    top <- apply(joint, 1, max)
    sum(top + log(rowSums(exp(joint - top))))
  }
  best <- stats::optim(params, loglik, method = "BFGS", control = list(fnscale = -1, reltol = 1e-14))
  c(loglik(params), best$value)
}
