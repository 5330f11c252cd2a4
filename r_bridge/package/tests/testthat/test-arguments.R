test_that("formulas and families give what glm() gives", {
  for (family in list(binomial, binomial(), binomial("probit"), binomial("cloglog"))) {
    ours <- lt_regression(vs ~ mpg + I(wt^2), mtcars, family = family)
    theirs <- suppressWarnings(glm(vs ~ mpg + I(wt^2), family, mtcars, control = list(epsilon = 1e-12)))
    expect_equal(AIC(ours), AIC(theirs))
    expect_equal(BIC(ours), BIC(theirs))
    expect_equal(sort(unname(coef(ours))), sort(unname(coef(theirs))), tolerance = 1e-5)
  }
  for (family in list(Gamma, Gamma("log"))) {
    ours <- lt_regression(mpg ~ wt, mtcars, family = family)
    expect_equal(coef(ours)[["mpg~wt"]], coef(glm(mpg ~ wt, family, mtcars))[["wt"]], tolerance = 1e-4)
  }
  expect_same_fit(
    lt_regression(vs ~ mpg, mtcars, family = binomial, link = "probit"),
    lt_regression("vs ~ mpg", mtcars, family = binomial("probit"))
  )
})

test_that("a link is never dropped", {
  expect_error(lt_lca(slides, 2, family = binomial("probit")), "logit link", class = "latentia_error")
  expect_error(lt_heckman(am ~ wt, vs ~ mpg, mtcars, family = binomial()), "probit link")
  expect_error(lt_regression(vs ~ mpg, mtcars, family = binomial("probit"), link = "logit"), "twice")
  expect_error(lt_regression(vs ~ mpg, mtcars, family = quasibinomial), "quasibinomial")
  expect_error(lt_regression(mpg ~ wt, mtcars, family = gamma), "one of R's families")
})

test_that("formulas become text", {
  expect_identical(to_python(~ age + `body mass`), "age + `body mass`")
  expect_identical(to_python(~1), "1")
  expect_identical(to_python(survival::Surv(t, s == "dead") ~ x + (1 | id)), 'Surv(t, s == "dead") ~ x + (1 | id)')
  long <- reformulate(paste0("variable", 1:200), "y")
  expect_identical(to_python(long), paste("y ~", paste0("variable", 1:200, collapse = " + ")))
  expect_same_fit(
    lt_regression(x1 ~ splines::ns(x2, 2), pupils, dispersion = ~school),
    lt_regression("x1 ~ ns(x2, 2)", pupils, dispersion = "school")
  )
})

test_that("named vectors set options by name, and NA leaves a gap", {
  coded <- transform(pupils, x1 = replace(x1, 1:3, -99))
  gaps <- transform(pupils, x1 = replace(x1, 1:3, NA))
  expect_same_fit(lt_cfa(two, coded, na_values = c(x1 = -99)), lt_cfa(two, gaps))
  floored <- transform(pupils, x1 = pmax(x1, 4))
  expect_same_fit(
    lt_regression(x1 ~ x2, floored, censored = c(4, NA)), lt_regression(x1 ~ x2, floored, censored = c(left = 4))
  )
  counts <- data.frame(slides, n = rowSums(slides[1:3]) + slides$G)[-(1:3)]
  expect_same_fit(lt_lca(counts, 2, family = list(n = poisson)), lt_lca(counts, 2, family = c(n = "poisson")))
  expect_error(lt_cfa(two, coded, na_values = c(x1 = -99, 9)), "each entry a name")
})

test_that("lavaan's dotted names and values work", {
  expect_same_fit(
    lt_cfa(two, pupils, group = "school", group.equal = c("loadings", "lv.variances"), std.lv = FALSE),
    lt_cfa(two, pupils, group = "school", group_equal = c("loadings", "lv_variances"))
  )
  expect_error(lt_cfa(two, pupils, std.lv = TRUE, std_lv = FALSE), "given twice")
  expect_error(lt_cfa(two, pupils, "MLR"), "by name")
  passed_on <- function(missing) lt_cfa(two, pupils, missing = missing)
  expect_same_fit(passed_on(), passed_on("listwise"))
})

test_that("an R function is a callback, and its error comes back", {
  study <- function(model) lt_power("y ~ 0.3*x", 50, replications = 5, model = model)
  slopes <- NULL
  result <- study(function(data) {
    if (nrow(data) == 50) slopes <<- c(slopes, coef(lm(y ~ x, data))[["x"]])
    lt_sem(y ~ x, data)
  })
  expect_length(slopes, 5)
  expect_equal(tidy(result)$mean[1], mean(slopes), tolerance = 1e-6)
  expect_error(study(function(data) stop(errorCondition("mine", class = "own"))), "^mine$", class = "own")
})

test_that("errors and warnings are conditions without a traceback", {
  error <- expect_error(lt_cfa("f =~ x1 + x2 + x_3", pupils), "Did you mean 'x3'", class = "latentia_error")
  expect_no_match(conditionMessage(error), "Traceback|py_last_error")
  expect_error(lt_cfa(two, pupils, std.vl = TRUE), "std_lv", class = "latentia_model_error")
  expect_error(lt_cfa(two, transform(pupils, x1 = replace(x1, 2, Inf))), "holds inf", class = "latentia_data_error")
  for (again in 1:2) expect_warning(lt_cfa("f =~ x1 + x2", pupils), "identif", class = "latentia_warning")
})

test_that("a column may be named bare, as in lm()", {
  fit <- lt_regression(mpg ~ wt, mtcars, weights = cyl)
  theirs <- lm(mpg ~ wt, mtcars, weights = cyl)
  expect_equal(predict(fit, mtcars, type = "link")[[1]], unname(predict(theirs)), tolerance = 1e-6)
  cyl <- "gear"
  expect_equal(AIC(lt_regression(mpg ~ wt, mtcars, weights = cyl)), AIC(lm(mpg ~ wt, mtcars, weights = gear)))
  expect_error(lt_regression(mpg ~ wt, mtcars, weights = absent), "absent")
})

test_that("spdep's neighbours become pairs of row names", {
  neighbors <- structure(list(3L, 0L, 1L), class = "nb")
  expected <- data.frame(from = rownames(mtcars)[c(1, 3)], to = rownames(mtcars)[c(3, 1)])
  expect_identical(as_pairs(neighbors, mtcars[1:3, ]), expected)
  expect_error(as_pairs(neighbors, mtcars), "3 areas")
})
