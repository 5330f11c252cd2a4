# Columbus's neighbourhoods, with each pair of neighbours numbered from 0.
columbus <- function() {
  found <- new.env()
  utils::data("columbus", package = "spData", envir = found)
  found
}

columns <- function() as.list(columbus()$columbus[c("CRIME", "INC", "HOVAL", "X", "Y")])

pairs <- function() {
  neighbors <- columbus()$col.gal.nb
  list(a = rep(seq_along(neighbors), lengths(neighbors)) - 1, b = unlist(neighbors) - 1)
}

# The errors come from differences of spatialreg's own log-likelihood, where it has them.
areas <- function(kind) {
  data <- columbus()$columbus
  standardized <- spdep::nb2listw(columbus()$col.gal.nb)
  formula <- CRIME ~ INC + HOVAL
  control <- list(tol.opt = 1e-12, fdHess = TRUE)
  fit <- switch(kind,
    lag = spatialreg::lagsarlm(formula, data, standardized, control = control),
    error = spatialreg::errorsarlm(formula, data, standardized, control = control),
    car = spatialreg::spautolm(formula, data, spdep::nb2listw(columbus()$col.gal.nb, style = "B"),
      family = "CAR", control = control
    )
  )
  own <- if (kind == "car") fit$fit else fit
  plain <- spdep::lm.morantest(lm(formula, data), standardized)$estimate
  left <- spdep::moran.test(residuals(fit), standardized, randomisation = FALSE)$estimate
  impacts <- if (kind == "lag") spatialreg::impacts(fit, listw = standardized)
  list(
    loglik = as.numeric(logLik(fit)),
    est = unname(c(own$coefficients, if (kind == "lag") fit$rho else fit$lambda, own$s2)),
    se = unname(sqrt(diag(fit$fdHess))[c(2:4, 1)]),
    residuals = unname(residuals(fit)),
    moran = unname(c(plain, left)),
    impacts = c(rbind(c(impacts$direct), c(impacts$indirect), c(impacts$total)))
  )
}

points <- function(kind) {
  structure <- list(exponential = nlme::corExp, gaussian = nlme::corGaus)[[kind]]
  fit <- nlme::gls(HOVAL ~ INC, columbus()$columbus, structure(c(3, 0.3), ~ X + Y, nugget = TRUE),
    method = "ML", control = nlme::glsControl(msTol = 1e-12, tolerance = 1e-10)
  )
  shape <- coef(fit$modelStruct$corStruct, unconstrained = FALSE)
  list(loglik = as.numeric(logLik(fit)), est = unname(c(coef(fit), fit$sigma^2, shape)))
}
