# The numbers that a piece of R code gives for the frame `d`.
evaluate <- function(code, d) as.numeric(eval(parse(text = code)))
