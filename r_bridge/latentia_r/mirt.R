# Refits an item response model in mirt, on a fine grid.

# `cells` has mirt's group, item and name for each parameter that is not 0, with its start and its
# number among the free ones (NA if it is fixed). `model` is a number of factors, or for a bifactor
# model each item's specific factor.
refit <- function(answers, itemtypes, cells, n_factors, groups, specific, nodes) {
  answers <- as.data.frame(answers)
  names(answers) <- paste0("i", seq_along(answers))
  itemtypes <- unlist(itemtypes)
  specific <- unlist(specific)
  # A free variance may be well above 1.
  reach <- if (n_factors == 1) 12 else 7.5
  fit <- function(...) {
    if (length(specific)) {
      mirt::bfactor(answers, specific, itemtype = itemtypes, quadpts = nodes, verbose = FALSE, ...)
    } else if (is.null(groups)) {
      mirt::mirt(answers, n_factors, itemtypes, quadpts = nodes, verbose = FALSE, ...)
    } else {
      labels <- paste0("g", groups)
      mirt::multipleGroup(answers, n_factors, labels, itemtypes, quadpts = nodes, verbose = FALSE, ...)
    }
  }
  table <- fit(pars = "values")
  number <- if (is.null(groups)) 0 else as.integer(sub("g", "", table$group))
  at <- match(paste(cells$group, cells$item, cells$name), paste(number, table$item, table$name))
  stopifnot(!anyNA(at))
  table$value[grepl("^a[0-9]+$", table$name)] <- 0
  table$est <- FALSE
  table$value[at] <- cells$start
  table$est[at] <- !is.na(cells$free)
  ties <- Filter(function(set) length(set) > 1, unname(split(table$parnum[at], cells$free)))
  found <- fit(
    pars = table, constrain = if (length(ties)) ties, SE = TRUE, TOL = 1e-8,
    technical = list(NCYCLES = 5000, theta_lim = c(-reach, reach), warn = FALSE, message = FALSE)
  )
  errors <- sqrt(diag(mirt::vcov(found)))
  se <- rep(NA_real_, nrow(table))
  for (name in names(errors)) se[as.integer(strsplit(name, ".", fixed = TRUE)[[1]][-1])] <- errors[[name]]
  est <- mirt::mod2values(found)$value
  # Its guessing parameters are logits.
  se <- se * ifelse(table$name == "g", est * (1 - est), 1)
  scores <- if (n_factors <= 2) {
    mirt::fscores(found, full.scores.SE = TRUE, quadpts = nodes, theta_lim = c(-reach, reach), rotate = "none")
  }
  list(loglik = mirt::extract.mirt(found, "logLik"), est = est[at], se = se[at], scores = unname(scores))
}
