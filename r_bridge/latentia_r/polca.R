# poLCA from given starting values. `answers` has codes from 1, and `covariates` no intercept.
fit_polca <- function(answers, covariates, start, n_starts) {
  items <- paste0("y", seq_len(ncol(answers)))
  terms <- sprintf("x%d", seq_len(ncol(covariates)))
  data <- stats::setNames(as.data.frame(cbind(answers, covariates)), c(items, terms))
  response <- as.call(lapply(c("cbind", items), as.name))
  formula <- stats::reformulate(c("1", terms), response)
  run <- function(...) {
    poLCA::poLCA(formula, data, nrow(start[[1]]), na.rm = FALSE, verbose = FALSE, ...)
  }
  fit <- run(probs.start = start, maxiter = 50000, tol = 1e-12)
  set.seed(1)
  searched <- if (n_starts > 0) run(nrep = n_starts, maxiter = 1000, tol = 1e-6, calc.se = FALSE)$llik
  list(
    loglik = fit$llik, searched = max(fit$llik, searched),
    probabilities = do.call(cbind, fit$probs), probabilities_se = do.call(cbind, fit$probs.se),
    sizes = as.vector(fit$P), sizes_se = as.vector(fit$P.se), posterior = fit$posterior,
    coefficients = as.vector(fit$coeff), coefficients_se = as.vector(fit$coeff.se),
    measures = c(npar = fit$npar, aic = fit$aic, bic = fit$bic, chisq = fit$Chisq, g2 = fit$Gsq)
  )
}
