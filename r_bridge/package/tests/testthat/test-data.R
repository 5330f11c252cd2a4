test_that("NA of every type is missing", {
  plain <- slides
  plain[] <- lapply(plain, as.double)
  for (j in 1:6) plain[seq(j, 118, 11), j] <- NA
  typed <- transform(plain,
    A = as.integer(A), B = B == 1, C = factor(C, 0:1, c("benign", "malignant")), D = c("no", "yes")[D + 1],
    E = replace(E, is.na(E), NaN), F = ordered(F)
  )
  expect_equal(logLik(lt_lca(typed, 2)), logLik(lt_lca(plain, 2)))
  expect_lt(logLik(lt_lca(slides, 2)), logLik(lt_lca(typed, 2)))
})

test_that("factors keep their order, and ordered ones are ordinal", {
  data <- transform(pupils, school = factor(school, c("Pasteur", "Grant-White")))
  expect_equal(unique(lt_cfa(two, data, group = "school")$estimates()$group), levels(data$school))
  items <- paste0("x", 1:6)
  data[items] <- lapply(data[items], function(x) findInterval(x, quantile(x, 1:2 / 3)))
  coded <- lt_cfa(two, data, ordered = TRUE)
  data[items] <- lapply(data[items], ordered, labels = c("low", "middle", "high"))
  expect_equal(coef(lt_cfa(two, data)), coef(coded))
})

test_that("haven's missing values are missing", {
  skip_if_not_installed("haven")
  plain <- pupils
  plain$x1[1:4] <- plain$x2[5:8] <- plain$x3[9:10] <- NA
  spss <- tibble::as_tibble(pupils)
  spss$x1 <- haven::labelled_spss(replace(pupils$x1, 1:4, 12), c(refused = 12), na_values = 12)
  spss$x2 <- haven::labelled_spss(replace(pupils$x2, 5:8, 11:14), na_range = c(11, Inf))
  spss$x3 <- haven::labelled(replace(pupils$x3, 9:10, haven::tagged_na("a")), c(none = 0))
  expect_same_fit(lt_cfa(two, spss), lt_cfa(two, plain))
})

test_that("unused columns may hold anything, and a scaled column is a column", {
  data <- pupils
  data$day <- as.Date("2020-01-01") + c(NA, 1:300)
  data$moment <- as.POSIXlt(data$day)
  data$parts <- as.list(1:301)
  data$inner <- data.frame(a = 1:301, b = "x")
  data$powers <- poly(data$x7, 2)
  data$broken <- "caf\xe9"
  data$complex <- 1i
  data$nothing <- NA_character_
  data$x1 <- scale(data$x1, FALSE, FALSE)
  expect_same_fit(lt_cfa(two, data), lt_cfa(two, pupils))
})

test_that("predictions have the row names of the data, and NA for rows that were left out", {
  data <- pupils[pupils$sex == 2, ]
  data[3, paste0("x", 1:6)] <- NA
  fit <- suppressWarnings(lt_cfa(two, data))
  expect_identical(attr(predict(fit), "row.names"), attr(data, "row.names"))
  expect_identical(predict(fit)$visual[3], NA_real_)
  rownames(data) <- paste0("\u00e9l\u00e8ve ", data$id)
  expect_identical(rownames(predict(fit, data[5:4, ])), rownames(data)[5:4])
  expect_equal(predict(fit, newdata = data[4, ])$visual, predict(fit)$visual[4])
  expect_lt(.row_names_info(predict(fit, pupils)), 0)
})

test_that("row numbers alone do not match new columns to a fit", {
  fit <- lt_lca(slides, 2)
  expect_error(fit$three_step(data.frame(age = sin(1:118)), distal = "age"), class = "latentia_data_error")
})

test_that("matrices keep their names", {
  items <- paste0("x", 6:1)
  fit <- lt_cfa(two, pupils)
  expect_same_fit(lt_cfa(two, sample.cov = cov(pupils[items]), sample.nobs = 301), fit)
  expect_same_fit(lt_cfa(two, as.matrix(pupils[items])), fit)
  expect_same_fit(lt_cfa(gsub("x(\\d)", "V\\1", two), unname(as.matrix(pupils[rev(items)]))), fit)
  expect_identical(dimnames(fit$loadings), list(rev(items), c("visual", "textual")))
  schools <- split(pupils[items], pupils$school)
  expect_same_fit(
    lt_cfa(two,
      sample.cov = lapply(schools, cov), sample.mean = lapply(schools, colMeans), sample.nobs = table(pupils$school)
    ),
    lt_cfa(two, pupils, group = "school")
  )
})
