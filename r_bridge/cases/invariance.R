# The steps as semTools writes them and lavaan fits them.
steps <- function(model, data, equal, group, ordered, factors, items, partial, options) {
  suppressMessages(library(lavaan))
  listed <- function(sets) if (length(sets)) lapply(sets, as.character) else list()
  common <- c(list(data = data, group = group, ordered = ordered), options)
  fits <- lapply(equal, function(kinds) {
    ties <- list(group.equal = kinds, group.partial = partial)[rep(!is.null(group), 2)]
    if (length(factors)) {
      ties <- c(ties, list(long.equal = kinds, longFacNames = listed(factors), longIndNames = listed(items)))
    }
    syntax <- do.call(semTools::measEq.syntax, c(
      list(model, ID.fac = "std.lv", ID.cat = "Wu.Estabrook.2016", meanstructure = TRUE),
      common, Filter(Negate(is.null), ties)
    ))
    do.call("cfa", c(list(as.character(syntax)), common))
  })
  tests <- lapply(seq_along(fits)[-1], function(at) {
    test <- lavTestLRT(fits[[at - 1]], fits[[at]])
    c(chisq_diff = test[2, "Chisq diff"], df_diff = test[2, "Df diff"])
  })
  list(measures = lapply(fits, function(fit) c(fitMeasures(fit))), tests = tests)
}

# The score test of all equalities that hold one parameter.
released <- function(model, data, group, equal, lhs, op, rhs) {
  fit <- lavaan::cfa(model, data, group = group, group.equal = equal, std.lv = TRUE)
  table <- lavaan::parTable(fit)
  own <- table$plabel[table$lhs == lhs & table$op == op & table$rhs == rhs]
  unlist(lavaan::lavTestScore(fit, release = which(table$rhs[table$op == "=="] %in% own))$test[c("X2", "df")])
}
