package_data <- function(name, package) {
  found <- new.env()
  utils::data(list = name, package = package, envir = found)
  as.data.frame(found[[name]])
}

design <- function(formula, data) {
  values <- stats::model.matrix(stats::as.formula(formula), data)
  list(values = unname(values), names = colnames(values))
}

negative_binomial <- function(formula, data) {
  fit <- MASS::glm.nb(stats::as.formula(formula), data, control = stats::glm.control(1e-12, 200))
  unname(c(stats::logLik(fit), stats::coef(fit), 1 / fit$theta))
}
