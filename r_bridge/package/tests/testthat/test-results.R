fit <- lt_cfa(two, pupils)

test_that("the generics give lavaan's numbers as ordinary objects", {
  # lavaan 0.7-2: cfa(two, HolzingerSwineford1939).
  expect_equal(as.numeric(logLik(fit)), -2520.252, tolerance = 1e-6)
  expect_equal(glance(fit)$chisq, 24.361, tolerance = 1e-4)
  expect_equal(c(AIC(fit), BIC(fit), nobs(fit)), c(fit$aic, fit$bic, 301))
  row <- subset(tidy(fit, conf.level = 0.9), term == "visual =~ x2")
  expect_equal(unname(confint(fit, "visual=~x2", 0.9)), cbind(row$conf.low, row$conf.high))
  expect_equal(summary(fit, fit.measures = TRUE)$tables[["Latent Variables"]]$Estimate[2], row$estimate)
  expect_output(print(summary(fit)), "Latent Variables")
  expect_named(predict(fit, se.fit = TRUE), c("visual", "textual", "visual_se", "textual_se"))
  expect_true(is.matrix(residuals(fit)))
  expect_identical(simulate(fit, 2, seed = 4, n = 5)[[2]], fit$simulate(5, seed = 5))
})

test_that("fits are updated and compared", {
  apart <- update(fit, orthogonal = TRUE)
  table <- anova(apart, fit)
  expect_identical(rownames(table), c("fit", "apart"))
  expect_equal(table$chisq_diff[2], 2 * (fit$loglik - apart$loglik))
  expect_identical(rownames(lt_compare(m.1 = fit, m.2 = apart)), c("m.1", "m.2"))
  line <- lt_regression(mpg ~ wt, mtcars)
  expect_equal(AIC(update(line, . ~ . + hp)), AIC(lm(mpg ~ wt + hp, mtcars)))
})

test_that("members and methods are converted", {
  expect_s3_class(fit$modification_indices(minimum = 5), "data.frame")
  expect_type(fit$fit_measures()[["cfi"]], "double")
  expect_true(is.matrix(fit$matrices()$lambda))
  expect_output(print(fit$wald_test), "wald_test\\(constraints\\)")
  expect_error(fit$logLik, "Did you mean 'loglik'", class = "latentia_error")
  expect_error(fit$loglik <- 0, "cannot be changed")
  expect_true("effects" %in% .DollarNames(fit, "^eff"))
  sizes <- lt_lca(slides, 1:3, bootstrap = 0)
  expect_length(sizes, 3)
  expect_equal(unname(sapply(sizes, BIC)), as.data.frame(sizes)$bic)
  expect_named(sizes[[2]]$rename(c("ill", "well"))$class_sizes, c("ill", "well"))
  expect_named(sizes[[2]]$profiles(), c("item", "level", "class_1", "class_2"))
})

test_that("plots are drawn on R's device", {
  path <- tempfile(fileext = ".bmp")
  grDevices::bmp(path, 300, 200)
  expect_invisible(plot(fit))
  grDevices::dev.off()
  expect_gt(length(unique(readBin(path, "raw", 1e6)[-(1:1100)])), 20)
})

test_that("a result is written only when it is serialized", {
  fresh <- lt_cfa(two, pupils)
  is_written <- function() {
    before <- gc()["Vcells", "used"]
    size <- length(.subset2(fresh, "bytes"))
    gc()["Vcells", "used"] - before < size / 16
  }
  fresh <- lt_cfa(two, pupils[rep(1:301, 30), ])
  expect_false(is_written())
  expect_true(is_written())
})

test_that("results survive saveRDS in a new process", {
  path <- tempfile()
  results <- list(fit, lt_lca(slides, 1:2, bootstrap = 0), fit$diagnose(), lt_polychoric(round(pupils[7:9])))
  saveRDS(results, path)
  code <- "
    library(latentia)
    path <- commandArgs(TRUE)
    results <- readRDS(path)
    saveRDS(list(lapply(results, format), predict(results[[1]]), coef(results[[2]][[2]]), results[[1]]), path)
  "
  writeLines(code, script <- tempfile())
  expect_identical(system2(file.path(R.home("bin"), "Rscript"), shQuote(c(script, path))), 0L)
  back <- readRDS(path)
  expect_identical(back[1:3], list(lapply(results, format), predict(fit), coef(results[[2]][[2]])))
  expect_identical(back[[4]]$modification_indices(), fit$modification_indices())
})

test_that("files are shared with Python", {
  fit$save(path <- tempfile())
  expect_identical(format(reloaded(lt_load(path))), format(fit))
  expect_invisible(lt_report(fit, path <- tempfile(fileext = ".md"), figures = FALSE))
  expect_match(readLines(path), "lt.cfa", all = FALSE, fixed = TRUE)
})
