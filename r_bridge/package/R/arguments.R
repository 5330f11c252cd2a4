# From R's values to what latentia/for_r/arguments.py reads.

to_python <- function(x) {
  if (is.null(x) || isS4(x) || is.raw(x) || inherits(x, "python.builtin.object")) return(x)
  if (inherits(x, "latentia")) return(object_of(x))
  if (is.language(x)) return(formula_text(x))
  if (is.function(x)) return(list(kind = "function", call = as_callback(x)))
  if (is.data.frame(x)) return(as_frame(x))
  if (is.matrix(x) && !is.null(colnames(x))) return(as_frame(as.data.frame(unclass(x), optional = TRUE)))
  if (length(dim(x)) > 1) return(array(as.double(x), dim(x)))
  if (!is.list(x) && !is.atomic(x)) refuse("an argument of class ", class(x)[1], " cannot be used.")
  if (any(nzchar(names_of(x)))) return(as_dict(x))
  if (is.list(x) || length(x) != 1) return(unname(lapply(x, to_python)))
  if (is.na(x)) NULL else if (is.factor(x) || is.character(x)) utf8(as.character(x)) else as.vector(unclass(x))
}

as_dict <- function(x) {
  names <- names_of(x)
  if (!all(nzchar(names)) || anyDuplicated(names)) {
    refuse("give each entry a name of its own, or none a name. The names are ", toString(sQuote(names, FALSE)), ".")
  }
  values <- lapply(seq_along(x), function(j) to_python(x[[j]]))
  list(kind = "dict", names = as.list(utf8(names)), values = values)
}

utf8 <- function(text) {
  text <- enc2utf8(text)
  is_broken <- !validUTF8(text)
  text[is_broken] <- iconv(text[is_broken], "UTF-8", "UTF-8", sub = "byte")
  text
}

# A one-sided formula gives its right-hand side. survival::Surv() is Surv().
formula_text <- function(x) {
  bare <- function(part) {
    if (!is.call(part)) return(part)
    if (identical(part[[1]], quote(`::`))) part[[3]] else as.call(lapply(as.list(part), bare))
  }
  if (is.call(x) && identical(x[[1]], quote(`~`)) && length(x) == 2) x <- x[[2]]
  utf8(paste(trimws(deparse(bare(x), 500L, backtick = TRUE, control = NULL)), collapse = " "))
}

as_frame <- function(data) {
  columns <- flat_columns(data)
  labels <- if (.row_names_info(data) > 0) as_column(attr(data, "row.names"))
  list(
    kind = "frame", columns = unname(lapply(columns, as_column)), names = as.list(utf8(names(columns))),
    n_rows = nrow(data), row_names = labels
  )
}

# A column that is a matrix or a frame gives several, named as in print(). One from scale() keeps its name.
flat_columns <- function(data) {
  parts <- lapply(seq_along(data), function(j) {
    column <- .subset2(data, j)
    name <- names(data)[j]
    if (length(dim(column)) < 2) return(stats::setNames(list(column), name))
    inner <- flat_columns(if (is.data.frame(column)) column else as.data.frame(unclass(column)))
    stats::setNames(inner, if (length(inner) == 1) name else sprintf("%s.%s", name, names(inner)))
  })
  c(stats::setNames(list(), character()), do.call(c, parts))
}

as_column <- function(x) {
  array_of <- function(values) array(values, length(values))
  codes_of <- function(codes) array_of(replace(codes, is.na(codes), 0L))
  if (is.factor(x)) {
    levels <- as.list(utf8(replace(levels(x), is.na(levels(x)), "<NA>")))
    return(list(kind = "factor", values = codes_of(as.integer(x)), levels = levels, ordered = is.ordered(x)))
  }
  if (inherits(x, "integer64")) return(list(kind = "integer64", values = array_of(unclass(x))))
  if (inherits(x, c("Date", "POSIXt"))) return(list(kind = "time", values = array_of(as.double(as.POSIXct(x)))))
  x <- if (is.list(x)) rep("<list>", length(x)) else without_declared_missing(x)
  if (is.numeric(x)) return(array_of(x))
  if (is.logical(x)) return(list(kind = "logical", values = array_of(replace(as.integer(x), is.na(x), -1L))))
  x <- as.character(x)
  levels <- unique(x[!is.na(x)])
  list(kind = "text", values = codes_of(match(x, levels)), levels = as.list(utf8(levels)))
}

# The plain values of a column. haven keeps SPSS's user-defined missing values in two attributes.
without_declared_missing <- function(x) {
  if (is.null(attributes(x))) return(x)
  codes <- attr(x, "na_values", exact = TRUE)
  range <- attr(x, "na_range", exact = TRUE)
  attributes(x) <- NULL
  if (!is.null(codes)) x[x %in% codes] <- NA
  if (!is.null(range)) x[which(x >= range[1] & x <= range[2])] <- NA
  x
}

# spdep's list of each row's neighbours, where 0 stands for none, as pairs of row names.
as_pairs <- function(neighbors, data) {
  if (inherits(neighbors, "listw")) refuse("give neighbors as an nb list, or weights by spdep::listw2mat().")
  if (length(neighbors) != NROW(data)) {
    refuse("neighbors lists ", length(neighbors), " areas, but data has ", NROW(data), " rows.")
  }
  labels <- attr(as.data.frame(data), "row.names")
  to <- unlist(neighbors, use.names = FALSE)
  from <- rep(seq_along(neighbors), lengths(neighbors))[to > 0]
  to <- to[to > 0]
  if (!all((to * 2^26 + from) %in% (from * 2^26 + to))) {
    refuse("these neighbors are not symmetric. Give spdep::nb2mat(neighbors), or spdep::make.sym.nb(neighbors).")
  }
  data.frame(from = labels[from], to = labels[to])
}

# An error travels through Python inside an environment, which reticulate leaves as it is.
as_callback <- function(f) {
  force(f)
  function(arguments) {
    # Passing the values by name keeps a whole data frame out of the call that an error shows.
    given <- stats::setNames(lapply(arguments, from_python), sprintf("argument%d", seq_along(arguments)))
    call <- as.call(c(quote(f), lapply(names(given), as.name)))
    tryCatch(list(value = to_python(eval(call, c(given, f = f)))), error = function(error) {
      list(class = class(error)[1], message = conditionMessage(error), condition = list2env(list(error = error)))
    })
  }
}

# Turns R's families, alone or in a named list, into the options `family` and `link`.
with_family <- function(arguments, name, takes_link) {
  given <- arguments[["family"]]
  is_family <- function(x) is.function(x) || inherits(x, "family")
  families <- if (is_family(given)) list(given) else given
  if (!is.list(families) || !any(vapply(families, is_family, NA))) return(arguments)
  binary <- if (name %in% c("heckman", "treatment_effect")) "probit" else "logit"
  usual <- c(gaussian = "identity", binomial = binary, poisson = "log", gamma = "log")
  has_link <- !is.null(arguments[["link"]])
  links <- list()
  for (j in which(vapply(families, is_family, NA))) {
    is_bare <- is.function(families[[j]])
    family <- if (is_bare) tryCatch(families[[j]](), error = function(error) NULL) else families[[j]]
    if (!inherits(family, "family")) refuse("family must be one of R's families, or a name such as \"gamma\".")
    families[[j]] <- kind <- tolower(family$family)
    if ((is_bare && (has_link || kind == "binomial")) || !kind %in% names(usual)) next
    if (has_link) refuse("the link is given twice: in family, and as link.")
    if (family$link == usual[[kind]]) next
    if (!takes_link) {
      refuse(
        "this model has the ", usual[[kind]], " link for the ", kind, " family, not ", family$link,
        ". Write family = \"", kind, "\"."
      )
    }
    if (is_family(given)) links <- family$link else links[[names(families)[j]]] <- family$link
  }
  arguments[["family"]] <- if (is_family(given)) families[[1]] else families
  if (length(links)) arguments[["link"]] <- links
  arguments
}
