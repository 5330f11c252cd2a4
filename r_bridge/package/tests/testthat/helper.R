pupils <- lt_datasets("holzinger_swineford")
slides <- lt_datasets("carcinoma")
two <- "visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6"

expect_same_fit <- function(fit, other) {
  expect_equal(unname(coef(fit)), unname(coef(other)), tolerance = 1e-6)
  expect_equal(logLik(fit), logLik(other))
}

reloaded <- function(x) unserialize(serialize(x, NULL))
