# Regressions without random effects. Terms arrive as design matrices, so no user's text is parsed.
# Each function returns the estimates in latentia's order and units, with NA for a standard error
# that R does not have or defines otherwise.

tight <- glm.control(epsilon = 1e-14, maxit = 500)

result <- function(model, est, se, loglik = logLik(model)) {
  list(est = unname(est), se = unname(c(se, rep(NA, length(est) - length(se)))), loglik = as.numeric(loglik))
}

errors <- function(model, covariance = vcov(model)) sqrt(diag(covariance))

sandwiched <- function(model, kind, cluster, otherwise = vcov(model)) {
  if (kind == "") return(errors(model, otherwise))
  if (is.null(cluster)) return(errors(model, sandwich::vcovHC(model, type = kind)))
  errors(model, sandwich::vcovCL(model, cluster = cluster, type = kind))
}

linear <- function(y, mean, mean_offset, weights, family, kind, cluster, ...) {
  logged <- family == "lognormal"
  model <- lm((if (logged) log(y) else y) ~ 0 + mean + offset(mean_offset), weights = weights)
  result(model, c(coef(model), sigma(model)^2), sandwiched(model, kind, cluster),
         logLik(model) - if (logged) sum(log(y)) else 0)
}

generalized <- function(y, trials, mean, mean_offset, weights, family, link, kind, cluster, start, ...) {
  maker <- switch(family, gaussian = gaussian, binomial = binomial, poisson = poisson, gamma = Gamma)
  outcome <- if (family == "binomial") cbind(y, trials - y) else y
  model <- suppressWarnings(glm(outcome ~ 0 + mean + offset(mean_offset), maker(link = link), weights = weights,
                                start = start[seq_len(ncol(mean))], control = tight))
  dispersion <- switch(family, gaussian = deviance(model) / length(y),
                       gamma = 1 / MASS::gamma.shape(model, it.lim = 100, eps.max = 1e-10)$alpha)
  loglik <- if (family != "gamma") logLik(model) else
    sum(dgamma(y, weights / dispersion, scale = fitted(model) * dispersion / weights, log = TRUE))
  plain <- vcov(model, dispersion = if (is.null(dispersion)) 1 else dispersion)
  result(model, c(coef(model), dispersion), sandwiched(model, kind, cluster, plain), loglik)
}

negative_binomial <- function(y, mean, mean_offset, weights, link, ...) {
  model <- do.call(MASS::glm.nb, list(y ~ 0 + mean + offset(mean_offset), weights = weights, link = link,
                                      control = glm.control(epsilon = 1e-11, maxit = 500)))
  result(model, c(coef(model), 1 / model$theta), errors(model))
}

ordinal <- function(y, mean, mean_offset, weights, link, ...) {
  mean <- mean[, -1, drop = FALSE]
  model <- ordinal::clm(factor(y) ~ mean + offset(mean_offset), weights = weights, link = link,
                        control = list(gradTol = 1e-9))
  order <- c(length(model$alpha) + seq_along(model$beta), seq_along(model$alpha))
  result(model, coef(model)[order], errors(model)[order])
}

nominal <- function(y, mean, weights, ...) {
  model <- nnet::multinom(factor(y) ~ 0 + mean, weights = weights, Hess = TRUE, trace = FALSE,
                          reltol = 1e-15, maxit = 5000)
  result(model, c(t(coef(model))), errors(model))
}

beta <- function(y, mean, mean_offset, dispersion, weights, link, is_constant, ...) {
  model <- betareg::betareg(y ~ 0 + mean + offset(mean_offset) | 0 + dispersion, weights = weights, link = link,
                            link.phi = "log", hessian = TRUE, reltol = 1e-15)
  logs <- -coef(model, "precision")
  se <- errors(model) * c(rep(1, ncol(mean)), if (is_constant) exp(logs) else rep(1, length(logs)))
  result(model, c(coef(model, "mean"), if (is_constant) exp(logs) else logs), se)
}

censored <- function(y, mean, mean_offset, weights, family, left, right, ...) {
  model <- AER::tobit(y ~ 0 + mean + offset(mean_offset), left = left, right = right, weights = weights,
                      dist = family, rel.tolerance = 1e-13)
  result(model, c(coef(model), model$scale^2), errors(model) * c(rep(1, ncol(mean)), 2 * model$scale^2))
}

excess_counts <- function(y, mean, mean_offset, zero, weights, family, zeros, ...) {
  fit <- if (zeros == "hurdle") pscl::hurdle else pscl::zeroinfl
  data <- list2DF(list(y = y, mean_offset = mean_offset, weights = weights))
  data$mean <- mean
  data$zero <- zero
  model <- fit(y ~ 0 + mean + offset(mean_offset) | 0 + zero, data, weights = weights, reltol = 1e-15,
               dist = if (family == "poisson") "poisson" else "negbin")
  spread <- if (family != "poisson") 1 / model$theta
  between <- function(values, middle) append(values, middle, ncol(mean))
  result(model, between(coef(model), spread), between(errors(model), spread * model$SE.logtheta))
}

# glmmTMB models the logit of a zero, the log SD of a normal outcome, and otherwise the log of 1/dispersion.
several_parts <- function(y, mean, mean_offset, dispersion, zero, weights, family, link, zeros, is_constant, ...) {
  is_hurdle <- zeros == "hurdle"
  maker <- switch(family, gaussian = gaussian, gamma = glmmTMB::ziGamma, beta = glmmTMB::beta_family,
                  negative_binomial = if (is_hurdle) glmmTMB::truncated_nbinom2 else glmmTMB::nbinom2)
  data <- list2DF(list(y = y, mean_offset = mean_offset, weights = weights))
  data$mean <- mean
  data$dispersion <- dispersion
  data$zero <- zero
  model <- glmmTMB::glmmTMB(y ~ 0 + mean + offset(mean_offset), data, maker(link = link), weights = weights,
                            dispformula = ~ 0 + dispersion, ziformula = if (is.null(zero)) ~0 else ~ 0 + zero)
  params <- model$fit$par
  for (step in 1:3) {
    hessian <- optimHess(params, model$obj$fn, model$obj$gr, control = list(ndeps = rep(1e-6, length(params))))
    params <- params - solve(hessian, c(model$obj$gr(params)))
  }
  parts <- lapply(c("beta", "betadisp", "betazi"), function(name) which(names(params) == name))
  signs <- rep(c(1, if (family == "gaussian") 1 else -1, if (is_hurdle) -1 else 1), lengths(parts))
  est <- signs * params[unlist(parts)]
  se <- sqrt(diag(solve(hessian)))[unlist(parts)]
  if (is_constant) {
    est[ncol(mean) + 1] <- exp(est[ncol(mean) + 1])
    se[ncol(mean) + 1] <- se[ncol(mean) + 1] * est[ncol(mean) + 1]
  }
  result(model, est, se, -model$obj$fn(params))
}

instrumented <- function(y, regressors, instruments, weights, kind, cluster) {
  model <- AER::ivreg(y ~ 0 + regressors | 0 + instruments, weights = weights)
  result(model, coef(model), sandwiched(model, kind, cluster), NA)
}
