# Extractions and rotations that lavaan does not have.

extract <- function(data, n_factors, method) {
  fit <- switch(method,
    pca = psych::principal(data, n_factors, rotate = "none"),
    factanal = factanal(data, n_factors, rotation = "none", control = list(opt = list(factr = 10))),
    psych::fa(data, n_factors, fm = method, rotate = "none", min.err = 1e-12, max.iter = 5000)
  )
  list(loadings = unclass(fit$loadings), scores = fit$scores)
}

rotate <- function(loadings, name, arguments) {
  set.seed(1)
  settings <- list(loadings, eps = 1e-7, maxit = 20000, randomStarts = 10)
  fit <- suppressWarnings(do.call(getExportedValue("GPArotation", name), c(settings, arguments)))
  unclass(fit$loadings)
}

# The first step of stats::promax stops early, so it starts from a converged varimax.
promax <- function(loadings) unclass(stats::promax(unclass(varimax(loadings, eps = 1e-14)$loadings))$loadings)

# Two factors: lavaan's covariance matrix of an unrotated form, through derivatives of GPArotation's solution.
delta_errors <- function(data, name, arguments, options) {
  model <- "a =~ x1 + x2 + x3 + x4 + x5 + x6\n b =~ 0*x3 + x1 + x2 + x4 + x5 + x6"
  settings <- list(model, data, std.lv = TRUE, orthogonal = TRUE)
  fit <- do.call("cfa", c(settings, options), envir = asNamespace("lavaan"))
  covariance <- lavaan::lavInspect(fit, "vcov.std.all")[1:11, 1:11]
  table <- lavaan::standardizedSolution(fit)
  rotated <- function(free) {
    loadings <- matrix(append(free, 0, after = 8), 6)
    settings <- list(loadings, eps = 1e-7, maxit = 5000)
    found <- do.call(getExportedValue("GPArotation", name), c(settings, arguments))
    order <- order(-abs(found$loadings[3, ]))
    c(found$loadings[, order], found$Phi[1, 2])
  }
  free <- table$est.std[c(1:6, 8:12)]
  jacobian <- sapply(1:11, function(j) (rotated(free + 3e-4 * (1:11 == j)) - rotated(free - 3e-4 * (1:11 == j))) / 6e-4)
  sqrt(diag(jacobian %*% covariance %*% t(jacobian)))
}
