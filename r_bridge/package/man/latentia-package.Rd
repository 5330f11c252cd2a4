\name{latentia-package}
\alias{latentia-package}
\alias{latentia}
\docType{package}
\title{Latent variable models with a Rust core}
\description{
Each function of the Python library latentia is here with the prefix \code{lt_}. Before the first call,
name the Python that has the library in \env{RETICULATE_PYTHON} or with
\code{reticulate::use_virtualenv()}. \link{latentia-methods} describes the results.
}
\section{Arguments}{
\describe{
\item{Option names}{lavaan's dotted names work too: \code{std.lv} is \code{std_lv}.}
\item{Formulas}{Two-sided, or one-sided for a right-hand side: \code{membership = ~ age + sex}. Their
variables must be columns of the data.}
\item{Columns}{An option such as \code{weights} or \code{cluster} takes a column's name, bare or quoted.}
\item{Families}{\code{binomial}, \code{binomial("probit")}, \code{poisson()}, \code{Gamma("log")}, a name,
or a named list of them. A link that the model lacks is an error.}
\item{Named vectors and lists}{They set an option by name: \code{na_values = c(age = -99)}.}
\item{Matrices}{They keep their names, as \code{sample_cov} needs.}
\item{Functions}{They are called with data frames, as in \code{\link{lt_power}}.}
}
}
\section{Data}{
A data frame, a tibble or a matrix. Factors keep the order of their levels, and ordered
factors are ordinal. \code{NA} of every type is missing, and so are haven's tagged and user-defined missing
values. A labelled column is read as its codes: use \code{haven::as_factor()} to make it a factor.
}
\section{Conditions}{
Warnings have the class \code{latentia_warning}. Errors have \code{latentia_error}, and
\code{latentia_model_error} or \code{latentia_data_error} if the model or the data are at fault.
}
\examples{
if (nzchar(Sys.getenv("RETICULATE_PYTHON")) && reticulate::py_module_available("latentia")) {
  pupils <- lt_datasets("holzinger_swineford")
  fit <- lt_cfa("visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6", pupils, std.lv = TRUE)
  print(tidy(fit))
  print(head(fit$modification_indices()))
}
}
