# The library's own list of calls, in tests/every_fit/, repeated from R. It is there only in a clone.
skip_if(!nzchar(Sys.getenv("LATENTIA_TESTS")), "LATENTIA_TESTS does not name the library's tests")
calls <- from_python(reticulate::import_from_path("r_calls", Sys.getenv("LATENTIA_TESTS"))$for_r())
grDevices::pdf(NULL, 3, 2)

is_ordinary <- function(x) {
  !inherits(x, "python.builtin.object") && (!is.list(x) || all(vapply(x, is_ordinary, NA)))
}

for (call in calls) {
  test_that(paste(call$name, "gives in R what it gives in Python"), {
    result <- suppressWarnings(do.call(paste0("lt_", call$fun), call$arguments), "latentia_warning")
    expect_equal(as.data.frame(result), as.data.frame(call$result), tolerance = 1e-6)
    expect_identical(format(reloaded(result)), format(result))
    expect_identical(format(summary(result)), format(result))
    expect_true(is_ordinary(summary(result)))
    expect_s3_class(glance(result), "data.frame")
    if (inherits(result, "latentia_fit")) {
      table <- tidy(result)
      expect_identical(dimnames(vcov(result)), rep(list(names(coef(result))), 2))
      rows <- match(coef(result), table$estimate)
      known <- !is.na(rows + diag(vcov(result))) & !coef(result) %in% table$estimate[duplicated(table$estimate)]
      expect_equal(unname(sqrt(diag(vcov(result))))[known], table$std.error[rows][known], tolerance = 1e-4)
      expect_equal(unlist(glance(result)[c("AIC", "nobs")]), c(AIC = AIC(result), nobs = nobs(result)))
      if (!is.null(result$bic)) expect_equal(BIC(result), result$bic)
      if (call$predicts) expect_identical(nrow(predict(result)), call$n_rows)
    }
    for (name in call$members) {
      value <- tryCatch(
        suppressWarnings(if (is.function(member <- result[[name]])) member() else member),
        latentia_model_error = identity, latentia_data_error = identity
      )
      expect_true(is_ordinary(value), label = name)
    }
  })
}

grDevices::dev.off()
