# mclust's EM from given posterior probabilities, and from its own hierarchical start.
fit_mclust <- function(values, code, start) {
  values <- if (ncol(values) == 1) as.vector(values) else values
  control <- mclust::emControl(tol = c(1e-14, 1e-14), itmax = c(1e5, 1e4))
  run <- getExportedValue("mclust", paste0("me", code))
  fit <- run(values, start, control = control)
  own <- mclust::mclustBIC(values, ncol(start), code, verbose = FALSE)[1]
  npar <- mclust::nMclustParams(code, NCOL(values), ncol(start))
  variance <- fit$parameters$variance
  list(
    loglik = fit$loglik, searched = max(fit$loglik, (own + npar * log(nrow(start))) / 2, na.rm = TRUE),
    npar = npar, sizes = as.vector(fit$parameters$pro), means = as.vector(fit$parameters$mean),
    covariances = as.vector(if (is.matrix(values)) variance$sigma else rep_len(variance$sigmasq, ncol(start))),
    posterior = fit$z
  )
}

# mclust's E-step at given VVE parameters. It takes one orientation, so it also checks the structure.
evaluate_vve <- function(values, sizes, means, covariances) {
  axes <- eigen(covariances[[1]], symmetric = TRUE)$vectors
  spreads <- sapply(covariances, function(covariance) diag(t(axes) %*% covariance %*% axes))
  volumes <- exp(colMeans(log(spreads)))
  variance <- list(
    modelName = "VVE", d = ncol(values), G = length(sizes),
    scale = volumes, shape = sweep(spreads, 2, volumes, "/"), orientation = axes
  )
  fit <- mclust::estepVVE(values, parameters = list(pro = sizes, mean = means, variance = variance))
  list(loglik = fit$loglik, posterior = fit$z)
}
