# Each function takes the arguments of its namesake in latentia. It prepares the data, and returns
# the call to time, which fits with the package's defaults and gives the log-likelihood.

with_lavaan <- function(fit_model) {
  function(data, model, ...) {
    force(fit_model)
    function() as.numeric(lavaan::logLik(fit_model(model, data = data, ...)))
  }
}

cfa <- with_lavaan(lavaan::cfa)
sem <- with_lavaan(lavaan::sem)
growth <- with_lavaan(lavaan::growth)

irt <- function(data, itemtype) {
  loadNamespace("mirt")
  function() mirt::extract.mirt(mirt::mirt(data, 1, itemtype, SE = TRUE, verbose = FALSE), "logLik")
}

# lavaan where standard errors are asked for by name; otherwise factanal, which has none, and GPArotation.
efa <- function(data, n_factors, se = "none", n_starts = 30) {
  if (se != "none") {
    return(function() as.numeric(lavaan::logLik(lavaan::efa(data, n_factors, output = "lavaan"))))
  }
  loadNamespace("GPArotation")
  function() {
    n <- nrow(data)
    cov <- cov(data) * (n - 1) / n
    fit <- factanal(covmat = cov, factors = n_factors, n.obs = n, rotation = "none")
    GPArotation::geominQ(unclass(fit$loadings), delta = 0.001, randomStarts = n_starts - 1)
    -n / 2 * (ncol(cov) * (log(2 * pi) + 1) + c(determinant(cov)$modulus) + fit$criteria[["objective"]])
  }
}

# poLCA has only categorical items, so mixed ones go to flexmix, whose variances differ by class.
mixed_lca <- function(data, n_classes, n_starts, family) {
  loadNamespace("flexmix")
  items <- function(kind) names(family)[unlist(family) == kind]
  frame <- data.frame(data, binary = I(as.matrix(data[items("binomial")])), counts = I(as.matrix(data[items("poisson")])))
  models <- c(
    list(flexmix::FLXMCmvbinary(binary ~ 1), flexmix::FLXMCmvpois(counts ~ 1)),
    lapply(items("gaussian"), function(name) flexmix::FLXMRglm(reformulate("1", name)))
  )
  function() {
    set.seed(1)
    flexmix::stepFlexmix(~ 1, data = frame, model = models, k = n_classes, nrep = n_starts, verbose = FALSE)@logLik
  }
}

lca <- function(data, n_classes, n_starts, membership = "1", family = NULL, class_varying = NULL) {
  if (!is.null(family)) return(mixed_lca(data, n_classes, n_starts, family))
  loadNamespace("poLCA")
  covariates <- trimws(strsplit(membership, "+", fixed = TRUE)[[1]])
  items <- lapply(setdiff(names(data), covariates), as.name)
  formula <- reformulate(covariates, response = as.call(c(quote(cbind), items)))
  function() {
    set.seed(1)
    poLCA::poLCA(formula, data, nclass = n_classes, nrep = n_starts, verbose = FALSE)$llik
  }
}

lpa <- function(data, n_classes, covariance, n_starts) {
  suppressPackageStartupMessages(library(mclust))
  function() {
    set.seed(1)
    max(replicate(n_starts, {
      start <- list(subset = sample(nrow(data), 500))
      Mclust(data, n_classes, covariance, initialization = start, verbose = FALSE)$loglik
    }))
  }
}

mixture <- function(data, formula, n_classes, family, subject, n_starts) {
  model <- flexmix::FLXMRglm(family = family)
  formula <- as.formula(paste(formula, "|", subject))
  function() {
    set.seed(1)
    max(replicate(n_starts, flexmix::flexmix(formula, data, k = n_classes, model = model)@logLik))
  }
}

parallel_analysis <- function(data, draws) {
  loadNamespace("psych")
  function() {
    utils::capture.output(psych::fa.parallel(data, n.iter = draws, sim = FALSE, plot = FALSE))
    NA_real_
  }
}

# depmixS4 gives no standard errors here.
hmm <- function(data, n_states, subject, n_starts) {
  loadNamespace("depmixS4")
  function() {
    model <- depmixS4::depmix(list(y1 ~ 1, y2 ~ 1), data, nstates = n_states,
                              family = list(gaussian(), gaussian()), ntimes = rle(data[[subject]])$lengths)
    max(replicate(n_starts, {
      utils::capture.output(fit <- depmixS4::fit(model, verbose = FALSE))
      depmixS4::logLik(fit)
    }))
  }
}

# VGAM takes one right-hand side for both outcomes.
biprobit <- function(data, first, second) {
  loadNamespace("VGAM")
  formula <- as.formula(first)
  formula[[2]] <- call("cbind", formula[[2]], as.formula(second)[[2]])
  function() {
    fit <- VGAM::vglm(formula, VGAM::binom2.rho, data)
    VGAM::vcov(fit)
    VGAM::logLik(fit)
  }
}

# Without random effects.
fixed_regression <- function(data, formula, family, zero_inflation = NULL, hurdle = NULL) {
  if (is.null(zero_inflation) && is.null(hurdle)) {
    return(function() logLik(glm(as.formula(formula), family, data)))
  }
  fit <- if (is.null(hurdle)) pscl::zeroinfl else pscl::hurdle
  formula <- as.formula(paste(formula, "|", c(zero_inflation, hurdle)))
  function() logLik(fit(formula, data, dist = if (family == "poisson") "poisson" else "negbin"))
}

# lme4, or glmmTMB for excess zeros. Both give standard errors.
mixed_regression <- function(data, formula, family = "gaussian", n_quad = 1, zero_inflation = NULL) {
  formula <- as.formula(formula)
  loadNamespace(if (is.null(zero_inflation)) "lme4" else "glmmTMB")
  function() {
    fit <- if (!is.null(zero_inflation)) {
      glmmTMB::glmmTMB(formula, data, family = family, ziformula = reformulate(zero_inflation))
    } else if (family == "gaussian") {
      lme4::lmer(formula, data, REML = FALSE)
    } else {
      lme4::glmer(formula, data, family = family, nAGQ = n_quad)
    }
    vcov(fit)
    as.numeric(logLik(fit))
  }
}

inst_eval <- function() lme4::InstEval[c("y", "service", "s", "d", "dept")]

regression <- function(data, formula, ...) {
  (if (grepl("|", formula, fixed = TRUE)) mixed_regression else fixed_regression)(data, formula, ...)
}

prepared <- new.env()

prepare <- function(name, ...) {
  prepared$fit <- get(name)(...)
  gc()
  NULL
}

fit <- function() prepared$fit()

# spatialreg's fastest methods: Chebyshev's approximation of the determinant, and for CAR a sparse factor.
spatial <- function(data, formula, neighbors, kind) {
  loadNamespace("spatialreg")
  lists <- split(as.integer(c(neighbors$b, neighbors$a)) + 1L, c(neighbors$a, neighbors$b))
  lists <- structure(lapply(unname(lists), sort), class = "nb", region.id = as.character(seq_along(lists)))
  weights <- spdep::nb2listw(lists, style = if (kind == "car") "B" else "W")
  formula <- as.formula(formula)
  function() {
    as.numeric(logLik(switch(kind,
      lag = spatialreg::lagsarlm(formula, data, weights, method = "Chebyshev"),
      error = spatialreg::errorsarlm(formula, data, weights, method = "Chebyshev"),
      car = spatialreg::spautolm(formula, data, weights, family = "CAR", method = "Matrix_J", interval = c(-1, 1) / 4)
    )))
  }
}
