library(testthat)
library(latentia)

# Without a named Python, reticulate would download one.
if (nzchar(Sys.getenv("RETICULATE_PYTHON"))) test_check("latentia", stop_on_warning = TRUE)
