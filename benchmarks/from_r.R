# The mean time of each function from R, beside the same call from Python. Run by `make bench-r`.
library(latentia)

python <- reticulate::import_from_path("r_calls", "tests")
calls <- latentia:::from_python(python$for_r())
calls <- calls[order(vapply(calls, function(call) (call$name != call$fun) + !startsWith(call$name, call$fun), 0))]
calls <- calls[!duplicated(vapply(calls, `[[`, "", "fun"))]
# The column "data" is the part of the difference that converts the data.
# With the argument "cpu", processor time stands in for the clock, as a busy machine needs.
clock <- reticulate::import("time")[[if ("cpu" %in% commandArgs(TRUE)) "process_time" else "perf_counter"]]

read <- reticulate::import("latentia.for_r.arguments", convert = FALSE)$read

timed <- function(run) {
  start <- clock()
  run()
  clock() - start
}

report <- function(name, from_r, from_python, data) {
  convert <- function() read(latentia:::to_python(data))
  # Alternating the two makes any drift of the machine fall on both.
  n <- max(20, min(50, round(0.3 / timed(from_r))))
  # The mean counts R's garbage collection, which a median would leave out.
  times <- replicate(n, c(from_python(), timed(from_r), timed(convert)))
  times <- 1000 * rowMeans(times)
  cat(sprintf("%-20s%12.2f%12.2f%12.2f%12.2f\n", name, times[1], times[2], times[2] - times[1], times[3]))
}

cat(sprintf("%-20s%12s%12s%12s%12s\n", "ms", "Python", "R", "difference", "data"))
for (call in calls) {
  from_r <- function() suppressWarnings(do.call(paste0("lt_", call$fun), call$arguments))
  arguments <- reticulate::import("r_calls", convert = FALSE)$distinct()[call$name][1L]
  report(call$name, from_r, function() python$timed(call$fun, arguments, clock), Filter(is.data.frame, call$arguments))
}

# A large table shows what converting the data costs.
model <- "f =~ 0.7*x1 + 0.7*x2 + 0.7*x3 + 0.7*x4 + 0.7*x5 + 0.7*x6"
large <- lt_simulate(model, 1e6)
model <- gsub("0.7*", "", model, fixed = TRUE)
arguments <- reticulate::dict(model = model, data = read(latentia:::to_python(large)))
report("cfa, 1e6 rows", function() lt_cfa(model, large), function() python$timed("cfa", arguments, clock), large)
