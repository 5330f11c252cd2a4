# From what latentia/for_r/results.py sends to R's values. `origin` is the call to invoke() that gave it.

from_python <- function(x, origin = NULL) {
  if (!is.list(x)) return(if (identical(x, NaN)) NA_real_ else x)
  value <- switch(x$kind,
    list = lapply(x$values, from_python),
    frame = return(as_data_frame(x)),
    matrix = return(structure(with_na(x$values), dimnames = list(text_of(x$row_names), text_of(x$names)))),
    result = return(as_result(x, origin)),
    method = return(as_method(origin[[3]][[1]], origin[[3]][[2]], x)),
    figure = return(draw(x$object)),
    other = return(x$object),
    summary = return(structure(
      list(title = x$title, tables = from_python(x$tables), notes = from_python(x$notes), text = x$text),
      class = "summary.latentia"
    )),
    as_vector(x)
  )
  if (!is.null(x[["names"]])) names(value) <- text_of(x[["names"]])
  value
}

text_of <- function(x) as.character(unlist(x))

with_na <- function(x) if (anyNA(x)) replace(x, is.na(x), NA) else x

as_vector <- function(x) {
  values <- as.vector(x$values)
  codes <- function() replace(values, values == 0L, NA)
  switch(x$kind,
    factor = structure(codes(), levels = text_of(x$levels), class = c(if (x$ordered) "ordered", "factor")),
    text = text_of(x$levels)[codes()],
    time = .POSIXct(with_na(values), "UTC"),
    as.vector(with_na(values), x$kind)
  )
}

as_data_frame <- function(x) {
  labels <- if (is.null(x$row_names)) .set_row_names(x$n_rows) else as_vector(x$row_names)
  if (!is.integer(labels)) labels <- as.character(labels)
  structure(lapply(x$columns, as_vector), names = text_of(x$names), row.names = labels, class = "data.frame")
}

# A result is an environment with the Python object, and the means to make it again in another process:
# the content of its saved file, which is written only if R serializes it, or else the call that gave it.
as_result <- function(x, origin) {
  result <- new.env(parent = emptyenv())
  result$object <- x$object
  if (x$saves) result$bytes <- .Call(C_lazy_raw, saver(x$object)) else result$origin <- origin
  structure(result, class = x$class)
}

saver <- function(object) {
  force(object)
  function() helper("to_bytes", object)
}

object_of <- function(result) {
  if (reticulate::py_is_null_xptr(.subset2(result, "object"))) {
    origin <- .subset2(result, "origin")
    again <- if (is.null(origin)) {
      helper("from_bytes", .subset2(result, "bytes"))
    } else {
      suppressWarnings(invoke(origin[[1]], origin[[2]], origin[[3]]), "latentia_warning")
    }
    assign("object", .subset2(again, "object"), envir = result)
  }
  .subset2(result, "object")
}

as_method <- function(result, name, x) {
  force(result)
  help <- paste0(name, "(", toString(text_of(x$usage)), ")\n\n", x$help)
  structure(function(...) call_method(result, name, list(...)), help = help, class = "latentia_method")
}

# Draws a matplotlib figure on the current device, at its resolution or 200 dots an inch, whichever is finer.
draw <- function(figure) {
  old <- graphics::par(mar = rep(0, 4))
  on.exit(graphics::par(old))
  graphics::plot.new()
  density <- max(200, grDevices::dev.size("px")[1] / grDevices::dev.size("in")[1])
  size <- pmin(graphics::par("pin") * density, 6000)
  pixels <- helper("pixels", figure, size[1], size[2])
  extent <- dim(pixels)
  raster <- structure(pixels, dim = rev(extent), class = "nativeRaster", channels = 4L)
  graphics::plot.window(c(0, extent[1]), c(0, extent[2]), asp = 1, xaxs = "i", yaxs = "i")
  graphics::rasterImage(raster, 0, 0, extent[1], extent[2])
  NULL
}
