# Each fit is converged tightly, and gives its log-likelihood and a table of coefficients.

dataset <- function(name, package) {
  found <- new.env()
  utils::data(list = name, package = package, envir = found)
  data <- as.data.frame(get(name, found))
  data[] <- lapply(data, function(column) if (is.ordered(column)) factor(column, ordered = FALSE) else column)
  data
}

reported <- function(fit, est, covariance, ...) {
  list(loglik = as.numeric(logLik(fit)), est = est, se = sqrt(diag(as.matrix(covariance)))[seq_along(est)], ...)
}

with_effects <- function(fit, ...) {
  reported(fit, lme4::fixef(fit), vcov(fit), components = as.data.frame(lme4::VarCorr(fit))$vcov,
           effects = as.data.frame(lme4::ranef(fit)), fitted = unname(fitted(fit)), ...)
}

tight <- function() lme4::lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10), check.conv.singular = "ignore")

lmer <- function(formula, data, reml, weights = NULL) {
  with_effects(do.call(lme4::lmer, list(as.formula(formula), data, REML = reml, weights = weights, control = tight())))
}

glmer <- function(formula, data, family, n_quad) {
  control <- lme4::glmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-9), tolPwrss = 1e-13)
  with_effects(lme4::glmer(as.formula(formula), data, family = family, nAGQ = n_quad, control = control))
}

satterthwaite <- function(formula, data, reml, specs) {
  fit <- do.call(lmerTest::lmer, list(as.formula(formula), data, REML = reml, control = tight()))
  means <- suppressMessages(emmeans::emmeans(fit, as.formula(specs), lmer.df = "satterthwaite"))
  contrasts <- emmeans::contrast(means, "trt.vs.ctrl", adjust = "none")
  list(table = unname(coef(summary(fit))), means = as.data.frame(means), contrasts = as.data.frame(contrasts))
}

repeated <- function(formula, data, reml, residual, random = NULL, by_sex = FALSE) {
  form <- ~ visit | Subject
  arguments <- list(as.formula(formula), data, method = if (reml) "REML" else "ML",
    correlation = switch(residual, ar1 = nlme::corAR1(form = form), unstructured = nlme::corSymm(form = form)),
    weights = if (residual == "unstructured") nlme::varIdent(form = ~ 1 | visit) else if (by_sex) nlme::varIdent(form = ~ 1 | Sex))
  if (is.null(random)) {
    fit <- do.call(nlme::gls, c(arguments, list(control = nlme::glsControl(msTol = 1e-12, tolerance = 1e-10))))
    # For ML, gls multiplies the covariance by n / (n - p).
    return(reported(fit, coef(fit), vcov(fit) * if (reml) 1 else 1 - length(coef(fit)) / nrow(data)))
  }
  fit <- do.call(nlme::lme, c(arguments, list(random = as.formula(random), control = nlme::lmeControl(niterEM = 100))))
  reported(fit, nlme::fixef(fit), vcov(fit), fitted = as.numeric(fitted(fit)))
}

tmb <- function(formula, data, family, zero = "~0", dispersion = "~1") {
  suppressWarnings(suppressPackageStartupMessages(library(glmmTMB)))
  fit <- glmmTMB(as.formula(formula), data, family = eval(str2lang(family)), ziformula = as.formula(zero),
                 dispformula = as.formula(dispersion))
  predicted <- predict(fit, type = "response", se.fit = TRUE)
  reported(fit, fixef(fit)$cond, vcov(fit)$cond, fitted = predicted$fit, fitted_se = predicted$se.fit)
}

clmm <- function(formula, data, link, n_quad) {
  data$rating <- factor(data$rating, ordered = TRUE)
  fit <- ordinal::clmm(as.formula(formula), data, link = link, nAGQ = n_quad)
  reported(fit, coef(fit), vcov(fit))
}
