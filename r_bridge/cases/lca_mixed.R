# References for latent classes with mixed items. Tables have a row per coefficient: estimate, SE.

# With one class, each item's direct effects are an ordinary regression.
regressions <- function(data) {
  tight <- glm.control(epsilon = 1e-13, maxit = 200)
  slope <- function(fit, rows = "x") cbind(coef(fit)[rows], sqrt(diag(vcov(fit)))[rows])
  fits <- list(
    b = glm(b ~ x, binomial, data, control = tight),
    c = glm(c ~ x, poisson, data, control = tight),
    o = MASS::polr(factor(o) ~ x, data, Hess = TRUE, control = list(reltol = 1e-15)),
    n = nnet::multinom(factor(n) ~ x, data, Hess = TRUE, reltol = 1e-15, maxit = 1000, trace = FALSE),
    d = MASS::glm.nb(d ~ x, data, control = glm.control(epsilon = 1e-11, maxit = 200)),
    y = lm(y ~ x, data)
  )
  list(
    loglik = sum(sapply(fits, logLik)),
    slopes = rbind(
      slope(fits$b), slope(fits$c), slope(fits$o),
      cbind(coef(fits$n)[, "x"], sqrt(diag(vcov(fits$n)))[c("1:x", "2:x")])
    ),
    others = unname(c(coef(fits$y), mean(resid(fits$y)^2), coef(fits$d), 1 / fits$d$theta))
  )
}

with_flexmix <- function(data, posterior) {
  models <- list(
    flexmix::FLXMRglm(c ~ x, family = "poisson"),
    flexmix::FLXMRglm(d ~ 1, family = "poisson"),
    flexmix::FLXMRglm(cbind(b, 1 - b) ~ x, family = "binomial")
  )
  fit <- flexmix::flexmix(
    ~ x, data, model = models, concomitant = flexmix::FLXPmultinom(~ v),
    cluster = 0.8 * posterior + 0.1, control = list(tolerance = 1e-13, iter.max = 2000)
  )
  list(loglik = fit@logLik, n_params = fit@df, posterior = flexmix::posterior(fit))
}

# Each row's log-likelihood, written from the definitions. `p` has latentia's names.
mixed_logliks <- function(p, data) {
  known <- function(density) ifelse(is.na(density), 1, density)
  x <- data$x - weighted.mean(data$x, data$w)
  joint <- sapply(1:2, function(k) {
    own <- function(name) p[[paste0(name, ".c", k)]]
    all <- function(name) p[[paste0(name, ".c1")]]
    above <- c(1, rev(cumsum(rev(sapply(paste0("o|", 1:3), own)))), 0)
    ordinal <- plogis(qlogis(above[data$o + 1]) + all("o~x") * x) - plogis(qlogis(above[data$o + 2]) + all("o~x") * x)
    cells <- sapply(c("b|0&n|1", "b|0&n|2", "b|1&n|0", "b|1&n|1", "b|1&n|2"), own)
    cells <- matrix(c(1 - sum(cells), cells), 2, byrow = TRUE)
    cells <- rbind(cells, colSums(cells))
    cells <- cbind(cells, rowSums(cells))
    pair <- cells[cbind(ifelse(is.na(data$b), 3, data$b + 1), ifelse(is.na(data$n), 4, data$n + 1))]
    # The first test is fixed in class 1, and has the second's specificity as its sensitivity.
    tests <- if (k == 1) c(0.1, p[["t|1.c1"]]) else c(1 - p[["t|1.c1"]], p[["t|1.c2"]])
    logit <- ifelse(data$g == 0, p[["class~1.c2"]], p[["class~1.g2.c2"]])
    plogis(c(-1, 1)[k] * logit) * known(ordinal) * pair *
      dbinom(data$s, 1, tests[1]) * dbinom(data$t, 1, tests[2]) *
      known(dnorm(data$y, own("y~1") + all("y~x") * data$x, sqrt(all("y~~y")))) *
      known(dpois(data$c, exp(own("c~1")))) *
      known(dnbinom(data$d, mu = exp(own("d~1") + all("d~x") * data$x), size = 1 / all("d.dispersion~1")))
  })
  log(rowSums(joint))
}

# Maximizes from a start half a standard error away, and takes the design's variance from survey.
with_optim <- function(data, names, start, scales) {
  weights <- data$w / mean(data$w)
  logliks <- function(steps) mixed_logliks(setNames(start + steps * scales, names), data)
  deviance <- function(steps) -sum(weights * logliks(steps))
  best <- optim(0.5 * (-1)^seq_along(start), deviance, method = "BFGS", control = list(reltol = 1e-15, maxit = 500))
  bread <- solve(optimHess(best$par, deviance))
  scores <- sapply(seq_along(start), function(j) {
    step <- 1e-4 * (seq_along(start) == j)
    (logliks(best$par + step) - logliks(best$par - step)) / 2e-4
  })
  design <- survey::svydesign(~school, strata = ~region, weights = weights, data = data, nest = TRUE)
  meat <- vcov(survey::svytotal(scores, design))
  list(
    loglik = -best$value, est = start + best$par * scales,
    se = sqrt(diag(bread)) * scales, robust = sqrt(diag(bread %*% meat %*% bread)) * scales
  )
}
