# Writes lavaan.json, which test_sem_reference.py checks against: Rscript tests/recorded/lavaan.R
library(lavaan)
schools <- HolzingerSwineford1939
gaps <- within(schools, {
  x1[seq(1, 301, 7)] <- NA
  x5[x4 > 4.5] <- NA
})
schools$weight <- 1 + schools$agemo / 6
three <- "visual =~ x1 + x2 + x3\ntextual =~ x4 + x5 + x6\nspeed =~ x7 + x8 + x9"
democracy <- "ind60 =~ x1 + x2 + x3\ndem60 =~ y1 + a*y2 + b*y3 + c*y4\ndem65 =~ y5 + a*y6 + b*y7 + c*y8
dem60 ~ g*ind60\ndem65 ~ ind60 + e*dem60\ny1 ~~ y5\ny2 ~~ y4 + y6\ny3 ~~ y7\ny4 + y6 ~~ y8\nindirect := g*e"
case <- function(model, data, ..., kind = "sem") list(kind = kind, model = model, data = data, options = list(...))
cases <- list(
  cfa = case(three, "schools"),
  democracy = case(democracy, "democracy"),
  growth = case("i =~ 1*x6 + 1*x4 + 1*x5\ns =~ 0*x6 + 1*x4 + 2*x5\ni + s ~ x1", "schools", kind = "growth"),
  feedback = case("x4 ~ x5 + x1 + x2\nx5 ~ x4 + x6 + x7\nx4 ~~ x5", "schools", information = "observed"),
  nonlinear = case("f =~ x1 + a*x2 + b*x3\ng =~ x4 + c*x5 + x6\na*b == c^2/2", "schools"),
  wishart = case(three, "schools", likelihood = "wishart"),
  gls = case(three, "schools", estimator = "GLS"),
  uls = case(three, "schools", estimator = "ULS"),
  wls = case(three, "schools", estimator = "WLS"),
  mlm = case(three, "schools", estimator = "MLM"),
  mlmv = case(three, "schools", estimator = "MLMV"),
  fiml = case(three, "gaps", estimator = "MLR", missing = "fiml"),
  groups = case(three, "schools", group = "sex", group.equal = c("loadings", "intercepts")),
  survey = case(three, "schools", sampling.weights = "weight", cluster = "agemo")
)
frames <- list(schools = schools, gaps = gaps, democracy = PoliticalDemocracy)
measures <- c("logl", "chisq", "df", "cfi", "tli", "rmsea", "rmsea.ci.upper", "srmr", "bic", "chisq.scaled", "cfi.robust")
record <- function(case) {
  # Given weights as well, lavaan leaves the clusters out of its standard errors unless asked for them.
  errors <- if (!is.null(case$options$cluster)) list(se = "robust.cluster")
  fit <- suppressWarnings(do.call(case$kind, c(list(case$model, frames[[case$data]]), case$options, errors)))
  table <- parameterEstimates(fit, standardized = TRUE)
  table <- table[table$se > 0, ]
  names <- with(table, ifelse(op == ":=", lhs, paste0(lhs, op, rhs)))
  if (!is.null(table$group)) names <- paste0(names, ifelse(table$group > 1, ".g2", ""))
  all <- unclass(fitMeasures(fit))
  c(case, list(
    estimates = setNames(Map(c, table$est, table$se, table$std.all), names),
    measures = as.list(all[intersect(measures, names(all))])
  ))
}
lines <- vapply(lapply(cases, record), jsonlite::toJSON, "", auto_unbox = TRUE, digits = I(9))
writeLines(c("{", paste0('"', names(cases), '": ', lines, collapse = ",\n"), "}"), "tests/recorded/lavaan.json")
