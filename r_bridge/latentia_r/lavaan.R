# Refits a model in lavaan, converged far beyond its default.

fit_once <- function(kind, model, options) {
  settings <- list(bad.marker.crit = 0, em.h1.args = list(tol = 1e-10, max_iter = 50000))
  if (!is.null(options$sample.cov)) {
    names <- options$variables
    options$sample.cov <- Map(function(cov, names) `dimnames<-`(cov, list(names, names)), options$sample.cov, names)
    if (!is.null(options$sample.mean)) options$sample.mean <- Map(setNames, options$sample.mean, names)
    options$variables <- NULL
  }
  fitter <- switch(kind, cfa = "cfa", sem = "sem", growth = "growth")
  suppressWarnings(do.call(fitter, c(list(model = model), settings, options), envir = asNamespace("lavaan")))
}

# lavaan runs from its own starts and from `start`, and its own fit function picks the better end.
refit <- function(kind, model, options, start) {
  if (is.null(start)) return(fit_once(kind, model, options))
  options <- c(options, list(
    optim.force.converged = TRUE, check.gradient = FALSE, optim.fix.saturated = FALSE,
    control = list(rel.tol = 1e-15, x.tol = 1e-13, sing.tol = 1e-30, iter.max = 20000, eval.max = 40000)
  ))
  own <- fit_once(kind, model, options)
  if (nrow(start) == 0) return(own)
  other <- fit_once(kind, model, c(options, list(start = start)))
  if (isTRUE(own@optim$fx <= other@optim$fx)) own else other
}

plain <- function(table) as.data.frame(unclass(table))

results <- function(kind, model, options, start, extras) {
  fit <- refit(kind, model, options, start)
  suppressWarnings(list(
    estimates = plain(lavaan::parameterEstimates(fit, standardized = c("std.lv", "std.all", "std.nox"))),
    measures = unclass(c(lavaan::fitMeasures(fit, fm.args = list(robust = "robust" %in% extras)))),
    r2 = if ("r2" %in% extras) unname(lavaan::lavInspect(fit, "r2", drop.list.single.group = FALSE)),
    indices = if ("mi" %in% extras) plain(lavaan::modindices(fit, standardized = FALSE)),
    scores = if ("scores" %in% extras) {
      as.data.frame(do.call(rbind, lapply(lavaan::lavPredict(fit, drop.list.single.group = FALSE), unclass)))
    }
  ))
}

difference <- function(larger, smaller) {
  fits <- lapply(list(larger, smaller), function(call) do.call(refit, call))
  test <- suppressWarnings(lavaan::lavTestLRT(fits[[1]], fits[[2]]))
  c(chisq_diff = test[2, "Chisq diff"], df_diff = test[2, "Df diff"], pvalue = test[2, "Pr(>Chisq)"])
}
