# A mixture of RAM models in OpenMx, from latentia's table of parameters.
suppressMessages(library(OpenMx))

# `table` has lhs, op, rhs, class, est and name, which is "" for a fixed row. Ordinal items are probit.
fit_classes <- function(data, table, sizes, start, optimize) {
  invisible(mxOption(key = "Number of Threads", value = 1))
  latent <- unique(table$lhs[table$op == "=~"])
  ordinal <- unique(table$lhs[table$op == "|"])
  for (name in ordinal) data[[name]] <- mxFactor(data[[name]], sort(unique(data[[name]])))
  table$value <- ifelse(table$name == "", table$est, start)
  one_class <- function(class) {
    own <- table[table$class == class, ]
    paths <- lapply(which(own$op != "|"), function(j) with(own[j, ], mxPath(
      from = switch(op, "~1" = "one", "~" = rhs, lhs), to = switch(op, "~1" = lhs, "~" = lhs, rhs),
      arrows = 1 + (op == "~~"), free = name != "", values = value, labels = if (name == "") NA else name,
      lbound = if (op == "~~" && lhs == rhs) 0 else NA
    )))
    cuts <- own[own$op == "|", ]
    errors <- if (length(ordinal)) list(
      mxPath(ordinal, arrows = 2, free = FALSE, values = 1),
      mxThreshold(ordinal, nrow(cuts) / length(ordinal), TRUE, cuts$value, cuts$name)
    )
    mxModel(
      paste0("class", class), type = "RAM", manifestVars = names(data), latentVars = latent,
      paths, errors, mxFitFunctionML(vector = TRUE)
    )
  }
  k <- length(sizes)
  model <- mxModel(
    "mixture", lapply(1:k, one_class), mxData(data, "raw"),
    mxMatrix("Full", 1, k, free = 1:k > 1, values = log(sizes / sizes[1]), name = "weights"),
    mxExpectationMixture(paste0("class", 1:k), scale = "softmax"), mxFitFunctionML()
  )
  fit <- suppressWarnings(mxRun(mxOption(model, "mvnRelEps", 1e-6), silent = TRUE, useOptimizer = optimize))
  if (!optimize) return(list(loglik = -fit$output$fit / 2))
  names <- table$name[table$name != ""]
  list(loglik = -fit$output$fit / 2, est = unname(coef(fit)[names]), se = unname(fit$output$standardErrors[names, 1]))
}
