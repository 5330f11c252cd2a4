# R's generic functions. The generator registers every function here in NAMESPACE.

`$.latentia` <- function(x, name) helper("member", x, name)

`[[.latentia` <- function(x, i, ...) helper("item", x, if (...length()) list(i, ...) else unname(i))

`$<-.latentia` <- function(x, name, value) refuse("a result cannot be changed.")

`[[<-.latentia` <- function(x, i, ..., value) refuse("a result cannot be changed.")

names.latentia <- function(x) helper("members", x)

.DollarNames.latentia <- function(x, pattern = "") grep(pattern, names(x), value = TRUE)

length.latentia_comparison <- function(x) invoke(x, "__len__")

as.list.latentia_comparison <- function(x, ...) x$fits

format.latentia <- function(x, ...) helper("text", x)

print.latentia <- function(x, ...) {
  writeLines(format(x))
  invisible(x)
}

str.latentia <- function(object, ...) cat(" <", class(object)[1], ">\n", sep = "")

print.latentia_method <- function(x, ...) {
  writeLines(attr(x, "help"))
  invisible(x)
}

# lavaan's fit.measures = TRUE is always so.
summary.latentia <- function(object, ...) {
  arguments <- undotted(list(...))
  if (isTRUE(arguments[["fit_measures"]])) arguments[["fit_measures"]] <- NULL
  if ("summary" %in% names(object)) call_method(object, "summary", arguments) else object
}

format.summary.latentia <- function(x, ...) x$text

print.summary.latentia <- function(x, ...) {
  writeLines(x$text)
  invisible(x)
}

plot.latentia <- function(x, y, ...) if (missing(y)) x$plot(...) else x$plot(y, ...)

as.data.frame.latentia <- function(x, row.names = NULL, optional = FALSE, ...) {
  as.data.frame(helper("table", x), row.names = row.names, optional = optional)
}

getCall.latentia <- function(x, ...) .subset2(x, "call")

formula.latentia_fit <- function(x, ...) {
  text <- x$call$arguments[["formula"]]
  if (is.null(text)) refuse("this model has no single formula.")
  # as.formula() would evaluate text that is not a formula.
  parsed <- str2lang(text)
  stopifnot(identical(parsed[[1]], quote(`~`)))
  structure(parsed, class = "formula", .Environment = globalenv())
}

coef.latentia_fit <- function(object, ...) helper("coefficients", object)[[1]]

confint.latentia_fit <- function(object, parm, level = 0.95, ...) {
  limits <- do.call(cbind, helper("coefficients", object, level)[2:3])
  colnames(limits) <- paste(format(50 + c(-50, 50) * level, trim = TRUE, digits = 3), "%")
  if (missing(parm)) limits else limits[parm, , drop = FALSE]
}

vcov.latentia_fit <- function(object, ...) as.matrix(object$vcov())

nobs.latentia_fit <- function(object, ...) object$n_obs

logLik.latentia_fit <- function(object, ...) {
  parts <- helper("likelihood", object)
  structure(parts[1], df = parts[2], nobs = parts[3], class = "logLik")
}

anova.latentia_fit <- function(object, ...) {
  fits <- list(object, ...)
  written <- as.list(substitute(list(object, ...)))[-1]
  labels <- vapply(seq_along(fits), function(j) {
    if (is.name(written[[j]])) as.character(written[[j]]) else paste("model", j)
  }, "")
  names(fits) <- make.unique(ifelse(nzchar(names_of(fits)), names_of(fits), labels))
  invoke("function", "compare", list(fits))
}

predict.latentia_fit <- function(object, newdata = NULL, ...) {
  arguments <- list(...)
  names(arguments)[names_of(arguments) == "se.fit"] <- "se"
  names(arguments)[names_of(arguments) == "type"] <- "kind"
  call_method(object, "predict", c(if (!is.null(newdata)) list(data = newdata), arguments))
}

residuals.latentia_fit <- function(object, type, ...) {
  if (missing(type)) object$residuals(...) else object$residuals(type, ...)
}

# Without an argument of its own, n would be taken for nsim.
simulate.latentia_fit <- function(object, nsim = 1, seed = NULL, ..., n = NULL) {
  if (is.null(seed)) seed <- sample.int(1e9, 1)
  samples <- lapply(seq_len(nsim), function(j) object$simulate(n, seed = seed + j - 1, ...))
  if (nsim == 1) samples[[1]] else samples
}

tidy.latentia <- function(x, ...) as.data.frame(x)

tidy.latentia_fit <- function(x, conf.int = TRUE, conf.level = 0.95, ...) {
  table <- x$estimates(level = conf.level, ...)
  usual <- c(
    est = "estimate", se = "std.error", z = "statistic", pvalue = "p.value", ci_lower = "conf.low",
    ci_upper = "conf.high", std_lv = "std.lv", std_all = "std.all", std_nox = "std.nox"
  )
  is_known <- names(table) %in% names(usual)
  names(table)[is_known] <- usual[names(table)[is_known]]
  if (!conf.int) table[c("conf.low", "conf.high")] <- NULL
  cbind(term = trimws(paste(table$lhs, table$op, table$rhs)), table)
}

glance.latentia <- function(x, ...) data.frame(helper("numbers", x))

glance.latentia_comparison <- function(x, ...) x$to_frame()

glance.latentia_fit <- function(x, ...) {
  or_na <- function(value) if (is.null(value)) NA_real_ else value
  measures <- x$fit_measures(...)
  data.frame(
    logLik = or_na(x$loglik), AIC = or_na(x$aic), BIC = or_na(x$bic), nobs = x$n_obs, converged = x$converged,
    as.list(measures[!names(measures) %in% c("logl", "aic", "bic", "ntotal")]),
    check.names = FALSE
  )
}
