# Scores, fit statistics and DIF from mirt on a fine grid, and the conditional likelihood from survival.

fitted_model <- function(data, itemtype, model = 1, quadpts = 81, ...) {
  mirt::mirt(data, model, itemtype = itemtype, quadpts = quadpts, TOL = 1e-7, verbose = FALSE,
             technical = list(NCYCLES = 5000, theta_lim = c(-8, 8)), ...)
}

scores_of <- function(fit, method) {
  unname(mirt::fscores(fit, method = method, full.scores.SE = TRUE, quadpts = 61, theta_lim = c(-8, 8), verbose = FALSE)[, ])
}

one_factor <- function(data, itemtype, guess, kinds) {
  values <- mirt::mirt(data, 1, itemtype = itemtype, pars = "values")
  values[values$name == "g" & values$est, c("value", "est")] <- list(guess, FALSE)
  fit <- fitted_model(data, itemtype, pars = values)
  scores <- sapply(c("EAP", "MAP", "WLE"), scores_of, fit = fit, simplify = FALSE)
  theta <- scores$WLE[, 1, drop = FALSE]
  sd <- sqrt(mirt::coef(fit, simplify = TRUE)$cov[1])
  list(
    scores = scores,
    information = mirt::testinfo(fit, theta),
    marginal = if (sd == 1) mirt::marginal_rxx(fit),
    empirical = mirt::empirical_rxx(`colnames<-`(scores$EAP, c("F1", "SE_F1"))),
    squares = as.data.frame(mirt::itemfit(fit, "infit", Theta = theta)),
    s_x2 = as.data.frame(mirt::itemfit(fit, mincell = 0)),
    merged = as.data.frame(mirt::itemfit(fit)),
    q3 = unclass(mirt::residuals(fit, type = "Q3", Theta = theta, verbose = FALSE)),
    m2 = sapply(kinds, function(kind) unlist(mirt::M2(fit, kind, quadpts = 81, theta_lim = c(-8, 8))), simplify = FALSE)
  )
}

two_factors <- function(data) {
  fit <- fitted_model(data, "graded", "F1 = 1-4\nF2 = 4-8\nCOV = F1*F2", quadpts = 31)
  list(MAP = scores_of(fit, "MAP"), WLE = scores_of(fit, "WLE"), s_x2 = mirt::itemfit(fit, mincell = 0)$S_X2,
       m2 = unlist(mirt::M2(fit, "C2", quadpts = 41)))
}

dif <- function(data, group, itemtype, parameters, anchors, tested) {
  anchored <- if (is.null(anchors)) c("slopes", "intercepts") else anchors
  fit <- mirt::multipleGroup(data, 1, group, itemtype = itemtype, quadpts = 61, TOL = 1e-6, verbose = FALSE,
                             invariance = c(anchored, "free_means", "free_var"))
  tests <- mirt::DIF(fit, parameters, scheme = if (is.null(anchors)) "drop" else "add", items2test = tested,
                     TOL = 1e-6, quadpts = 61, verbose = FALSE)
  list(chisq = tests$X2, df = tests$df, m2 = unlist(mirt::M2(fit, "C2", calcNull = FALSE)))
}

conditional <- function(person, item, answer) {
  strata <- survival::strata
  fit <- survival::coxph(survival::Surv(rep(1, length(answer)), answer) ~ factor(item) + strata(person),
                         method = "exact", eps = 1e-11)
  list(loglik = fit$loglik[2], est = unname(coef(fit)), vcov = vcov(fit))
}
