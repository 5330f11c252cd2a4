# VGAM's bivariate probit. Its coefficients alternate between the equations, and end their intercepts with rho's.
biprobit <- function(data) {
  fit <- VGAM::vglm(cbind(lfp, city) ~ educ + age, VGAM::binom2.rho(lrho = "identitylink"), data, epsilon = 1e-12)
  list(loglik = VGAM::logLik(fit), est = unname(VGAM::coef(fit)))
}
