# What lavaan says after a fit. `call` has the arguments of `refit` in the script `bridge`.

fitted <- function(bridge, call) {
  sys.source(bridge, envir = environment())
  do.call(refit, call)
}

plain <- function(table) as.data.frame(unclass(table))

standardized <- function(bridge, call, type) plain(lavaan::standardizedSolution(fitted(bridge, call), type = type))

wald <- function(bridge, call, constraints) {
  test <- lavaan::lavTestWald(fitted(bridge, call), constraints)
  c(test$stat, test$df, test$p.value)
}

score <- function(bridge, call, add) {
  lapply(suppressWarnings(lavaan::lavTestScore(fitted(bridge, call), add = add))[c("test", "uni")], plain)
}

residual <- function(bridge, call, type) {
  fit <- fitted(bridge, call)
  blocks <- lavaan::residuals(fit, type = type)
  if (!is.null(blocks$cov)) blocks <- list(blocks)
  list(
    cov = do.call(rbind, lapply(blocks, function(block) unclass(block$cov))),
    mean = unname(unlist(lapply(blocks, function(block) block$mean)))
  )
}

scores <- function(bridge, call, method, data) {
  found <- lavaan::lavPredict(fitted(bridge, call), data, method = method, se = "standard", drop.list.single.group = FALSE)
  list(scores = do.call(rbind, lapply(found, unclass)), se = do.call(rbind, attr(found, "se")))
}

matrices <- function(bridge, call) {
  fit <- fitted(bridge, call)
  found <- c(lavaan::lavInspect(fit, "est"), lavaan::lavInspect(fit, "implied"), list(cov_lv = lavaan::lavInspect(fit, "cov.lv")))
  lapply(found, function(values) list(values = unclass(as.matrix(values)), rows = rownames(as.matrix(values)), columns = colnames(values)))
}

two_step <- function(model, data, options) {
  options$mm.list <- if (!is.null(options$mm.list)) lapply(options$mm.list, as.character)
  fit <- suppressWarnings(do.call("sam", c(list(model, data, bad.marker.crit = 0, gamma.unbiased = FALSE), options), envir = asNamespace("lavaan")))
  table <- lavaan::parTable(fit)
  list(estimates = plain(table[table$op != "==", ]), measures = unclass(c(suppressMessages(lavaan::fitMeasures(fit)))))
}
