# What cross_check does not reach: R's own formulas, tests of instruments, marginal means and gls.

package_data <- function(name, package) {
  found <- new.env()
  utils::data(list = name, package = package, envir = found)
  as.data.frame(found[[name]])
}

design <- function(formula, data, new) {
  frame <- model.frame(as.formula(formula, env = asNamespace("splines")), data)
  terms <- delete.response(terms(frame))
  values <- model.matrix(terms, model.frame(terms, rbind(data, new)))
  list(names = colnames(values), values = values)
}

linear_summary <- function(formula, data, weights) {
  model <- do.call(lm, list(as.formula(formula), data, weights = data[[weights]]))
  fitted <- predict(model, se.fit = TRUE)
  list(p = coef(summary(model))[, 4], interval = confint(model), fit = fitted$fit, se = fitted$se.fit,
       measures = c(summary(model)$r.squared, summary(model)$adj.r.squared, AIC(model), BIC(model)))
}

instrument_tests <- function(formula, data, robust) {
  model <- AER::ivreg(as.formula(formula), data = data)
  summary(model, vcov. = if (robust) sandwich::sandwich, diagnostics = TRUE)$diagnostics
}

means <- function(formula, data, family, specs, at = list(), regrid = "none", method = NULL, trend = NULL) {
  model <- if (family == "gaussian") lm(as.formula(formula), data) else
    glm(as.formula(formula), family, data, control = list(epsilon = 1e-13))
  specs <- as.formula(specs)
  found <- if (is.null(trend)) emmeans::emmeans(emmeans::ref_grid(model, at = at, data = data, regrid = regrid), specs) else
    emmeans::emtrends(model, specs, trend, at = at, data = data, delta.var = 1e-6)
  if (!is.null(method)) found <- emmeans::contrast(found, method, adjust = "none")
  table <- summary(found, infer = TRUE)
  list(est = table[[attr(table, "estName")]], se = table$SE, pvalue = table$p.value)
}

variance_by_group <- function(data) {
  model <- nlme::gls(weight ~ Time + Diet, data, method = "ML", control = list(tolerance = 1e-10, msTol = 1e-14),
                     weights = nlme::varComb(nlme::varExp(form = ~Time), nlme::varIdent(form = ~ 1 | Diet)))
  unname(c(logLik(model), coef(model)))
}

# gls holds the fitted means fixed inside its variance function, so it stops below the maximum.
power_of_mean <- function(data) {
  model <- nlme::gls(dist ~ speed, data, method = "ML", weights = nlme::varPower(), control = list(maxIter = 500))
  deviance <- function(p) {
    mean <- p[1] + p[2] * data$speed
    -sum(dnorm(data$dist, mean, exp(p[3]) * abs(mean)^p[4], log = TRUE))
  }
  start <- c(coef(model), log(model$sigma), coef(model$modelStruct$varStruct))
  best <- optim(start, deviance, method = "BFGS", control = list(reltol = 1e-15, ndeps = rep(1e-6, 4), maxit = 5000))
  list(gls = as.numeric(logLik(model)), loglik = -best$value, est = unname(best$par))
}

count_predictions <- function(formula, data, hurdle) {
  model <- (if (hurdle) pscl::hurdle else pscl::zeroinfl)(as.formula(formula), data, dist = "negbin", reltol = 1e-15)
  list(mean = predict(model), zero = predict(model, type = "prob")[, 1], pearson = residuals(model, "pearson"))
}
