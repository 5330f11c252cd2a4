polca_data <- function(name) {
  found <- new.env()
  utils::data(list = name, package = "poLCA", envir = found)
  found[[name]]
}

design_matrix <- function(formula, data) {
  values <- stats::model.matrix(stats::as.formula(paste("~", formula)), data)
  list(names = colnames(values)[-1], values = values[, -1, drop = FALSE])
}
