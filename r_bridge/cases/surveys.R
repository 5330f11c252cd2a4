# Design-based and bootstrap results from the survey and boot packages.

design_of <- function(data) survey::svydesign(~room, strata = ~stratum, weights = ~weight, data = data, nest = TRUE)

regression <- function(data) {
  fit <- survey::svyglm(x4 ~ x1 + x2, design_of(data))
  list(est = coef(fit), se = survey::SE(fit))
}

# The linearized covariance of a lavaan fit's estimates: its own scores, totalled by survey.
linearized <- function(model, data) {
  fit <- suppressWarnings(lavaan::sem(model, data, sampling.weights = "weight", missing = "ml", fixed.x = FALSE))
  estimates <- lavaan::coef(fit)
  unweighted <- lavaan::sem(model, data, missing = "ml", fixed.x = FALSE, start = fit, optim.method = "none")
  scores <- lavaan::lavScores(unweighted)
  data$weight <- data$weight / mean(data$weight)
  meat <- vcov(survey::svytotal(scores, design_of(data)))
  bread <- solve(lavaan::lavInspect(fit, "information.observed") * nrow(data))
  list(est = c(unclass(estimates)), se = sqrt(diag(bread %*% meat %*% bread)))
}

mediation <- function(data, draws) {
  set.seed(1)
  product <- function(data, rows) {
    spread <- cov(data[rows, ])
    spread["x", "m"] / spread["x", "x"] * solve(spread[1:2, 1:2], spread[1:2, "y"])[["m"]]
  }
  data <- as.matrix(data[c("x", "m", "y")])
  result <- boot::boot(data, product, draws)
  intervals <- boot::boot.ci(result, type = c("perc", "bca"), L = boot::empinf(result, type = "jack"))
  list(se = sd(result$t), percentile = intervals$percent[4:5], bca = intervals$bca[4:5])
}

bollen_stine <- function(model, data, draws) {
  set.seed(1)
  fit <- suppressWarnings(lavaan::cfa(model, data, test = "bollen.stine", bootstrap = draws))
  fit@test$bollen.stine$pvalue
}
