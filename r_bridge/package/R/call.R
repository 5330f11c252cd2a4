# The one way into Python, and its errors and warnings as R conditions.

session <- new.env(parent = emptyenv())

python_run <- function() {
  if (is.null(session$run)) {
    module <- tryCatch(reticulate::import("latentia.for_r"), error = function(error) {
      refuse(
        "the Python package latentia could not be loaded. Install it, and name its Python in ",
        "RETICULATE_PYTHON or with reticulate::use_virtualenv() before the first call.\n",
        conditionMessage(error),
        class = NULL
      )
    })
    session$run <- module$run
  }
  session$run
}

refuse <- function(..., class = "latentia_model_error") {
  stop(errorCondition(paste0(...), class = c(class, "latentia_error")))
}

# Calls `name` of `target`: "function" for a public function, "methods" for a helper, or a result.
invoke <- function(target, name, arguments = list()) {
  is_named <- nzchar(names_of(arguments))
  answer <- python_run()(
    to_python(target), name, to_python(unname(arguments[!is_named])), as_dict(arguments[is_named])
  )
  for (message in answer[["warnings"]]) warning(warningCondition(message, class = "latentia_warning"))
  if (!is.null(answer[["condition"]])) stop(answer[["condition"]][["error"]])
  if (!is.null(error <- answer[["error"]])) {
    class <- switch(error$type, ModelError = "latentia_model_error", DataError = "latentia_data_error")
    refuse(error$message, class = class)
  }
  value <- from_python(answer[["value"]], origin = list(target, name, arguments))
  if (is.null(value) && !identical(target, "methods")) invisible() else value
}

helper <- function(name, ...) invoke("methods", name, list(...))

names_of <- function(x) if (is.null(names(x))) character(length(x)) else names(x)

# lavaan's std.lv is std_lv.
undotted <- function(arguments) {
  names(arguments) <- chartr(".", "_", names_of(arguments))
  named <- names(arguments)[nzchar(names(arguments))]
  if (anyDuplicated(named)) refuse("the option ", named[duplicated(named)][1], " is given twice.")
  arguments
}

# The body of every lt_ function. Only the arguments that were given are sent, so Python's defaults hold.
call_function <- function(name, frame, call, dots, takes_many = FALSE) {
  defaults <- formals(get(paste0("lt_", name), topenv()))
  own <- setdiff(names(defaults), "...")
  is_missing <- vapply(own, function(name) eval(as.call(list(missing, as.name(name))), frame), NA)
  given <- lapply(stats::setNames(nm = own[!is_missing]), value_of, frame)
  given <- given[!(vapply(given, is.null, NA) & vapply(defaults[names(given)], is.null, NA))]
  if (!takes_many && !all(nzchar(names_of(dots)))) {
    refuse("lt_", name, "() takes its options by name, and one has none.")
  }
  arguments <- if (takes_many) c(given, dots) else with_family(undotted(c(given, dots)), name, "link" %in% own)
  value <- withVisible(invoke("function", name, arguments))
  if (inherits(value$value, "latentia")) assign("call", call, envir = value$value)
  if (value$visible) value$value else invisible(value$value)
}

column_options <- c(
  "assigned", "cluster", "frequency", "group", "received", "sampling_weights", "size", "strata", "subject", "time",
  "weights"
)

# An argument of the function that runs in `frame`, with the habits that depend on the data.
value_of <- function(name, frame) {
  if (name %in% column_options && is.name(written <- eval(call("substitute", as.name(name), frame)))) {
    # As in lm(), weights = w is the column w, unless w is a variable that holds a column's name.
    if (as.character(written) %in% colnames(frame$data)) {
      value <- tryCatch(frame[[name]], error = function(error) NA)
      return(if (is.null(value) || (is.character(value) && length(value) == 1)) value else as.character(written))
    }
  }
  value <- frame[[name]]
  if (name == "data" && is.matrix(value)) return(as.data.frame(unclass(value)))
  if (name == "neighbors" && inherits(value, "nb")) as_pairs(value, frame$data) else value
}

call_method <- function(result, name, arguments) {
  invoke(result, name, with_family(undotted(arguments), name, FALSE))
}

lt_datasets <- function(name = NULL) helper("dataset", name)
