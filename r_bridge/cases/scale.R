# psych and semTools, for test_scale.py.

quietly <- function(value) {
  utils::capture.output(result <- suppressWarnings(suppressMessages(value)))
  result
}

bfi <- function() psych::bfi

alpha <- function(data, keys) {
  found <- quietly(psych::alpha(data, keys = keys, warnings = FALSE))
  list(
    alpha = found$total$raw_alpha, standardized = found$total$std.alpha, dropped = found$alpha.drop$raw_alpha,
    item_total = found$item.stats$r.drop, sd = found$item.stats$sd, n = found$item.stats$n
  )
}

ordinal_alpha <- function(data) {
  quietly(psych::alpha(psych::polychoric(data, correct = 0, global = FALSE)$rho))$total$raw_alpha
}

# Alpha as a defined parameter of the saturated model, with its sandwich standard error.
fiml_alpha <- function(data) {
  pairs <- which(lower.tri(diag(ncol(data)), diag = TRUE), arr.ind = TRUE)
  labels <- sprintf("s%d_%d", pairs[, 1], pairs[, 2])
  own <- pairs[, 1] == pairs[, 2]
  between <- sprintf("2*(%s)", paste(labels[!own], collapse = "+"))
  model <- c(
    sprintf("%s ~~ %s*%s", names(data)[pairs[, 2]], labels, names(data)[pairs[, 1]]),
    sprintf("alpha := %d/%d*%s/(%s+%s)", ncol(data), ncol(data) - 1, between, between, paste(labels[own], collapse = "+"))
  )
  table <- lavaan::parameterEstimates(lavaan::sem(model, data, missing = "ml", se = "robust.huber.white"))
  unlist(table[table$lhs == "alpha", c("est", "se")])
}

omega <- function(model, data, options, arguments) {
  fit <- do.call(lavaan::cfa, c(list(model, data), options))
  found <- quietly(do.call(semTools::compRelSEM, c(list(fit, obs.var = FALSE), arguments)))
  unlist(found[names(found) != "group"])
}

ave <- function(model, data, options) {
  unclass(semTools::AVE(do.call(lavaan::cfa, c(list(model, data), options)), obs.var = FALSE))
}

disattenuated <- function(data, scales) {
  quietly(psych::scoreItems(lapply(scales, unlist), data))$corrected
}

icc <- function(data) quietly(psych::ICC(data, lmer = FALSE))$results[-1]

mean_squares <- function(data) {
  long <- data.frame(y = unlist(data), subject = factor(row(data)), rater = factor(col(data)))
  anova(lm(y ~ rater + subject, long))[["F value"]][2]
}

kappa <- function(data, power) {
  found <- quietly(psych::cohen.kappa(data, w.exp = power))
  list(plain = c(found$kappa, sqrt(found$var.kappa)), weighted = c(found$weighted.kappa, sqrt(found$var.weighted)))
}

factorability <- function(data) {
  found <- psych::KMO(data)
  list(kmo = found$MSA, items = found$MSAi, chisq = psych::cortest.bartlett(cor(data, use = "pairwise"), nrow(data))$chisq)
}

parallel <- function(data, draws, smc = FALSE, cor = "cor") {
  set.seed(1)
  options(mc.cores = 1)
  found <- quietly(psych::fa.parallel(data, n.iter = draws, SMC = smc, cor = cor, correct = 0, plot = FALSE))
  found[c("fa.values", "pc.values", "pc.simr", "fa.simr", "nfact", "ncomp")]
}
