# Refits a model in lavaan, converged far beyond its default.

fit_once <- function(kind, model, options) {
  settings <- list(bad.marker.crit = 0, em.h1.args = list(tol = 1e-10, max_iter = 50000))
  # Two-level EM is slow, and may never meet that tolerance.
  if (grepl("level *:", model)) {
    settings$em.h1.args <- list(tol = 1e-8, max_iter = 1000)
    settings$optim.method <- "nlminb"
  }
  if (!is.null(options$sample.cov)) {
    names <- options$variables
    options$sample.cov <- Map(function(cov, names) `dimnames<-`(cov, list(names, names)), options$sample.cov, names)
    if (!is.null(options$sample.mean)) options$sample.mean <- Map(setNames, options$sample.mean, names)
    options$variables <- NULL
  }
  if (!is.null(options$rotation)) set.seed(1)  # For its random starts.
  fitter <- switch(kind, cfa = "cfa", sem = "sem", growth = "growth")
  suppressWarnings(do.call(fitter, c(list(model = model), settings, options), envir = asNamespace("lavaan")))
}

# Where tight tolerances make lavaan's optimizer fail, its defaults are used.
fit_tightly <- function(kind, model, options) {
  tight <- list(
    optim.force.converged = TRUE, check.gradient = FALSE, optim.attempts = 1,
    control = list(rel.tol = 1e-15, x.tol = 1e-13, sing.tol = 1e-30, iter.max = 2000, eval.max = 4000)
  )
  fit <- fit_once(kind, model, c(options, tight))
  if (isTRUE(fit@optim$fx < 1e19)) fit else fit_once(kind, model, options)
}

# lavaan runs from its own starts and from `start`, and its own fit function picks the better end.
# A tie goes to the second, which has our signs for the factors.
refit <- function(kind, model, options, start) {
  if (is.null(start)) return(fit_once(kind, model, options))
  if (nrow(start) == 0) return(fit_tightly(kind, model, options))
  own <- fit_tightly(kind, model, modifyList(options, list(se = "none", test = "none")))
  other <- fit_tightly(kind, model, c(options, list(start = start)))
  if (isTRUE(own@optim$fx < other@optim$fx - 1e-11)) fit_tightly(kind, model, options) else other
}

plain <- function(table) as.data.frame(unclass(table))

results <- function(kind, model, options, start, extras) {
  fit <- refit(kind, model, options, start)
  suppressWarnings(list(
    estimates = plain(lavaan::parameterEstimates(
      fit, standardized = c("std.lv", "std.all", "std.nox"), remove_aux = FALSE
    )),
    measures = unclass(c(lavaan::fitMeasures(fit, fm.args = list(robust = "robust" %in% extras)))),
    r2 = if ("r2" %in% extras) unname(lavaan::lavInspect(fit, "r2", drop.list.single.group = FALSE)),
    indices = if ("mi" %in% extras) {
      # It gives up on an ill-conditioned information matrix.
      tryCatch(plain(lavaan::modindices(fit, standardized = FALSE)), error = function(error) NULL)
    },
    icc = if ("icc" %in% extras) unname(lavaan::lavInspect(fit, "icc", drop.list.single.group = FALSE)),
    level_scores = if ("level_scores" %in% extras) level_scores(fit),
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

# One group's factor scores at two levels, with a row for each row of data.
level_scores <- function(fit) {
  parts <- lapply(1:2, function(level) {
    if (!length(lavaan::lavNames(fit, "lv", block = level))) return(NULL)
    scores <- unclass(lavaan::lavPredict(fit, level = level))
    colnames(scores) <- paste(colnames(scores), level)
    if (level == 2) scores <- scores[lavaan::lavInspect(fit, "cluster.idx"), , drop = FALSE]
    as.data.frame(scores)
  })
  do.call(cbind, Filter(Negate(is.null), parts))
}
