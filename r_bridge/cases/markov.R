# Hidden Markov models in depmixS4. Its covariates act on the move out of their row.
speed <- function() {
  data("speed", package = "depmixS4", envir = environment())
  data.frame(series = rep(1:3, c(168, 134, 137)), rt = speed$rt, corr = as.character(speed$corr), pacc = speed$Pacc)
}

model <- function(data, items, families, transition, prior, n_states) {
  data[] <- lapply(data, function(column) if (is.character(column)) factor(column) else column)
  known <- list(gaussian = gaussian(), poisson = poisson(), nominal = depmixS4::multinomial("identity"))
  depmixS4::depmix(
    lapply(items, function(item) as.formula(paste(item, "~ 1"))), data,
    nstates = n_states, family = unname(known[unlist(families)]), ntimes = rle(data$series)$lengths,
    transition = as.formula(transition), prior = as.formula(prior), initdata = data[!duplicated(data$series), ]
  )
}

maximum <- function(...) {
  set.seed(1)
  control <- depmixS4::em.control(maxit = 2000, tol = 1e-13)
  utils::capture.output(fit <- depmixS4::fit(model(...), verbose = FALSE, emcontrol = control))
  list(
    loglik = as.numeric(depmixS4::logLik(fit)), n_params = depmixS4::freepars(fit),
    smoothed = depmixS4::forwardbackward(fit)$gamma, viterbi = depmixS4::posterior(fit, type = "global")
  )
}

# The standard errors of two Gaussian states' P(first = 2), P(1 -> 2), P(2 -> 2), means and variances.
errors <- function(data, at) {
  empty <- model(data, "y", "gaussian", "~1", "~1", 2)
  loglik <- function(x) {
    values <- c(1 - x[1], x[1], 1 - x[2], x[2], 1 - x[3], x[3], x[4], sqrt(x[6]), x[5], sqrt(x[7]))
    depmixS4::logLik(depmixS4::setpars(empty, values))
  }
  sqrt(diag(solve(-optimHess(unlist(at), loglik, control = list(ndeps = rep(1e-4, 7))))))
}

nile <- function() as.numeric(datasets::Nile)
