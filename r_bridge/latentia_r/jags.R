# The four models that the sampler is compared on, written for JAGS with their latent variables.

models <- list(
  cfa = "model {
    for (i in 1:n) {
      f[i, 1:2] ~ dmnorm(zero, precision)
      for (j in 1:6) { y[i, j] ~ dnorm(intercept[j] + loading[j] * f[i, factor[j]], 1 / residual[j]) }
    }
    for (j in 1:6) {
      intercept[j] ~ dnorm(4, 1 / 9)
      tau[j] ~ dgamma(2, 1)
      residual[j] <- 1 / tau[j]
    }
    for (k in 1:2) {
      loading[3 * k - 2] <- 1
      for (j in 1:2) { loading[3 * k - 2 + j] ~ dnorm(1, 1) }
    }
    precision ~ dwish(identity, 4)
    covariance <- inverse(precision)
  }",
  irt = "model {
    for (i in 1:n) {
      f[i] ~ dnorm(0, 1)
      for (j in 1:p) { y[i, j] ~ dbern(ilogit(loading[j] * f[i] - threshold[j])) }
    }
    for (j in 1:p) {
      threshold[j] ~ dnorm(0, 1 / 4)
      loading[j] ~ dlnorm(0, 4)
    }
  }",
  lca = "model {
    for (i in 1:n) {
      class[i] ~ dcat(size)
      for (j in 1:p) { y[i, j] ~ dbern(share[j, class[i]]) }
    }
    size ~ ddirch(c(2, 2))
    for (j in 1:p) { for (k in 1:2) { share[j, k] ~ dbeta(1, 1) } }
  }",
  mixed = "model {
    for (i in 1:n) { y[i, 1] ~ dnorm(intercept + slope * y[i, 2] + effect[y[i, 3]], tau[1]) }
    for (g in 1:max(y[, 3])) { effect[g] ~ dnorm(0, tau[2]) }
    intercept ~ dnorm(0, 1 / 25)
    slope ~ dnorm(0, 1 / 4)
    for (k in 1:2) {
      tau[k] ~ dgamma(2, 1)
      variance[k] <- 1 / tau[k]
    }
  }"
)

# The draws of `nodes`, chain after chain, and the seconds for compiling, warm-up and sampling.
sample_jags <- function(model, y, nodes, draws) {
  y <- as.matrix(y)
  extra <- switch(model,
    cfa = list(zero = c(0, 0), identity = diag(2), factor = rep(1:2, each = 3)),
    mixed = list(),
    list(p = ncol(y))
  )
  # The larger class answers yes in every chain.
  start <- if (model == "lca") list(share = cbind(rep(0.8, ncol(y)), 0.2))
  inits <- lapply(1:4, function(seed) c(start, list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = seed)))
  if (model == "mixed") rjags::load.module("glm", quiet = TRUE)
  seconds <- system.time({
    compiled <- rjags::jags.model(
      textConnection(models[[model]]), c(list(y = y, n = nrow(y)), extra), inits,
      n.chains = 4, n.adapt = 200, quiet = TRUE
    )
    stats::update(compiled, 100, progress.bar = "none")
    found <- rjags::coda.samples(compiled, unique(sub("\\[.*", "", nodes)), draws, progress.bar = "none")
  })[["elapsed"]]
  list(draws = unname(do.call(rbind, found)[, unlist(nodes)]), seconds = seconds)
}

# R-hat and the bulk and tail effective sample sizes of each column.
mixing <- function(draws, chains) {
  t(apply(draws, 2, function(column) {
    column <- matrix(column, ncol = chains)
    c(posterior::rhat(column), posterior::ess_bulk(column), posterior::ess_tail(column))
  }))
}

# `logs` is draws by units.
predictive <- function(logs) {
  left_out <- suppressWarnings(loo::loo(logs, r_eff = 1))
  list(
    units = unname(left_out$pointwise[, c("elpd_loo", "influence_pareto_k")]),
    looic = unname(left_out$estimates["looic", ]),
    waic = unname(suppressWarnings(loo::waic(logs))$estimates["waic", ])
  )
}
