# The mean time of each function and of the main methods from R, beside the same call from Python, at the usual
# sizes of scaling_cases.py and with ten times the rows. Run by `make bench-r`.
# With the argument "cpu", processor time stands in for the clock, as a busy machine needs. Any other
# arguments name the functions to time.
library(latentia)

given <- commandArgs(TRUE)
clock <- reticulate::import("time")[[if ("cpu" %in% given) "process_time" else "perf_counter"]]
python <- reticulate::import_from_path("from_r", "benchmarks", convert = FALSE)
functions <- reticulate::py_to_r(python$functions())
if (length(setdiff(given, "cpu"))) functions <- intersect(functions, given)

methods <- list(
  summary = function(fit) format(summary(fit)),
  estimates = function(fit) fit$estimates(),
  predict = function(fit) predict(fit),
  modification_indices = function(fit) fit$modification_indices(),
  plot = function(fit) fit$plot(),
  report = function(fit) fit$report(tempfile(fileext = ".html")),
  save = function(fit) fit$save(tempfile(fileext = ".zip"))
)

timed <- function(run) {
  start <- clock()
  suppressWarnings(run())
  clock() - start
}

# Milliseconds from Python and from R.
compared <- function(from_python, from_r) {
  n <- max(1, min(30, round(0.1 / timed(from_r))))
  # Alternating the two makes any drift of the machine fall on both.
  # The mean counts R's garbage collection, which a median would leave out.
  1000 * rowMeans(replicate(n, c(reticulate::py_to_r(python$timed(from_python, clock)), timed(from_r))))
}

measured <- function(name, factor) {
  case <- python$Case(name, as.integer(factor))
  arguments <- latentia:::from_python(reticulate::py_to_r(case$for_r()))
  from_r <- function() suppressWarnings(do.call(paste0("lt_", name), arguments))
  fit <- from_r()
  times <- list(call = compared(case$call, from_r))
  # Figures take long, and no data cross for them, so the first function stands for all.
  wanted <- if (name == functions[[1]]) names(methods) else setdiff(names(methods), c("plot", "report"))
  for (method in wanted) {
    own <- case$method(method)
    if (!is.null(reticulate::py_to_r(own))) times[[method]] <- compared(own, function() methods[[method]](fit))
  }
  times <- do.call(rbind, times)
  data.frame(name, rows = paste0("x", factor), method = rownames(times), Python = times[, 1], R = times[, 2])
}

grDevices::pdf(NULL)
all <- do.call(rbind, lapply(functions, function(name) rbind(measured(name, 1), measured(name, 10))))
if ("cfa" %in% functions) all <- rbind(all, transform(measured("cfa", 1000), rows = "1e6"))
all$added <- all$R - all$Python
print(format(all, digits = 2, nsmall = 1, scientific = FALSE), row.names = FALSE, max = 1e5)

cat("\nWhat R adds, in ms\n")
spread <- function(added) round(c(median = median(added), most = max(added)), 1)
print(aggregate(added ~ method + rows, all, spread), row.names = FALSE)
