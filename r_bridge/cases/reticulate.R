# Calls latentia as an R user would, and stops if it disagrees with lavaan or poLCA.
lt <- reticulate::import("latentia")

near <- function(ours, theirs, tolerance) {
  stopifnot(length(ours) > 0, length(ours) == length(theirs), abs(ours - theirs) <= tolerance)
}

cfa <- function() {
  data <- lavaan::HolzingerSwineford1939 # Its unused columns hold a factor and an integer NA.
  data$x1 <- as.integer(round(data$x1 * 6))
  data$x2 <- factor(data$x2)
  model <- "visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; speed =~ x7 + x8 + x9"
  ours <- lt$cfa(model, data, std_lv = TRUE, max_iter = 500, n_jobs = 2)
  data$x2 <- as.numeric(as.character(data$x2))
  theirs <- lavaan::cfa(model, data, std.lv = TRUE)
  both <- merge(ours$estimates(), lavaan::parameterEstimates(theirs), by = c("lhs", "op", "rhs"))
  both <- both[both$se.y > 0, ]
  stopifnot(ours$converged, nrow(both) == 21)
  near(ours$loglik, as.numeric(lavaan::logLik(theirs)), 1e-4)
  near(both$est.x, both$est.y, 1e-3 * both$se.y)
  near(both$se.x, both$se.y, 1e-3 * both$se.y)
  near(ours$fit_measures()[["cfi"]], lavaan::fitMeasures(theirs, "cfi"), 1e-5)
}

cfa_with_integer_na <- function() {
  data <- lavaan::HolzingerSwineford1939
  data$x1 <- as.integer(round(data$x1 * 6))
  data$x1[1:5] <- NA
  model <- "visual =~ x1 + x2 + x3 + x9"
  ours <- lt$cfa(model, data, missing = "listwise")
  stopifnot(ours$n_obs == 296)
  near(ours$loglik, as.numeric(lavaan::logLik(lavaan::cfa(model, data))), 1e-4)
}

lca <- function() {
  data("cheating", package = "poLCA", envir = environment())
  data <- cheating[!is.na(cheating$GPA), ]
  data$LIEEXAM <- as.integer(data$LIEEXAM)
  data$LIEEXAM[seq(3, 300, 20)] <- NA
  data$FRAUD[seq(7, 300, 30)] <- NA
  set.seed(1)
  theirs <- poLCA::poLCA(
    cbind(LIEEXAM, LIEPAPER, FRAUD, COPYEXAM) ~ GPA, data,
    nclass = 2, nrep = 10, na.rm = FALSE, tol = 1e-12, maxiter = 10000, verbose = FALSE
  )
  data$FRAUD <- factor(data$FRAUD, labels = c("never", "ever"))
  data$COPYEXAM <- data$COPYEXAM == 2
  items <- c("LIEEXAM", "LIEPAPER", "FRAUD", "COPYEXAM")
  ours <- lt$lca(data, 2, items = items, membership = "GPA", n_starts = 20, seed = 3)
  stopifnot(ours$converged, ours$n_obs == nrow(data), ours$n_params == theirs$npar)
  near(ours$loglik, theirs$llik, 1e-4)
  near(as.matrix(ours$predict()), theirs$posterior[, order(-theirs$P)], 1e-4)
}

errors <- function() {
  data <- data.frame(a = c(1, 2, 3, -99), b = c(1, 2, 2, 1), c = c(2, 1, 2, 1))
  message <- tryCatch(lt$lca(data, 1), error = conditionMessage)
  stopifnot(grepl("column 'a' holds -99", message))
  stopifnot(lt$lca(data, 1, na_values = list(a = -99))$n_obs == 4)
}

for (check in list(cfa, cfa_with_integer_na, lca, errors)) check()
cat("agrees\n")
