# The moments of a population, as lavaan's simulateData() has them.
population_moments <- function(model, standardized) {
  data <- lavaan::simulateData(model, sample.nobs = 200, empirical = TRUE, standardized = standardized)
  data <- data[sort(names(data), method = "radix")]
  c(colMeans(data), cov(data) * 199 / 200)
}

ordinal_statistics <- function(model) {
  set.seed(1)
  data <- lavaan::simulateData(model, sample.nobs = 100000)
  c(unlist(lapply(data, function(item) prop.table(table(item)))), lavaan::lavCor(data, ordered = TRUE))
}

# The share of replications in which `label` is significant, and the SD of its estimates.
simulated_power <- function(population, model, label, n, replications) {
  set.seed(1)
  data <- lavaan::simulateData(population, sample.nobs = n * replications)
  draws <- sapply(split(data, rep(seq_len(replications), n)), function(sample) {
    fit <- lavaan::sem(model, sample, test = "none", bad.marker.crit = 0)
    table <- lavaan::parameterEstimates(fit)
    unlist(table[table$label == label, c("pvalue", "est")])
  })
  c(mean(draws[1, ] < 0.05), sd(draws[2, ]))
}
