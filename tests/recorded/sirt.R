# Writes sirt.json: the alignment of a made-up configural solution.
# Run from this folder with: Rscript sirt.R
set.seed(1)
sizes <- c(200, 350, 500, 150, 300)
loadings <- outer(c(1, 1.2, 0.8, 1.1, 0.9), c(0.6, 0.7, 0.5, 0.65)) + rnorm(20, 0, 0.03)
loadings[2, 3] <- 0.3
loadings <- round(loadings, 3)
intercepts <- round(c(0, 0.4, -0.3, 0.6, -0.5) * loadings + rnorm(20, 0, 0.04) + 0.5 * (1:20 == 8), 3)
fit <- sirt::invariance.alignment(
  loadings, intercepts, wgt = matrix(sqrt(sizes), 5, 4), eps = 0.01, meth = 3, optimizer = "nlminb"
)
numbers <- function(values) paste0("[", paste(signif(values, 8), collapse = ", "), "]")
parts <- list(
  sizes = sizes, loadings = loadings, intercepts = intercepts, means = fit$pars$alpha0, sds = fit$pars$psi0
)
lines <- sprintf('  "%s": %s', names(parts), sapply(parts, numbers))
origin <- sprintf('  "origin": "sirt %s, by sirt.R"', packageVersion("sirt"))
writeLines(c("{", paste(c(origin, lines), collapse = ",\n"), "}"), "sirt.json")
