% Written by r_bridge/generate.py. Do not edit.
\encoding{UTF-8}
\name{lt_datasets}
\alias{lt_datasets}
\title{Classic data sets}
\description{
\describe{
\item{\code{carcinoma}}{Whether each of seven pathologists, \verb{A} to \verb{G}, saw carcinoma (1) on each of 118 slides.

From Holmquist, McMahan and Williams (1967), as tabulated by Agresti (2002), *Categorical Data
Analysis*, table 13.1.}
\item{\code{election_1996}}{944 voters in the American National Election Study of 1996. For binary and ordinal outcomes.

\verb{vote} is 1 for Dole and 0 for Clinton. \verb{PID} runs from strong Democrat (0) to strong Republican
(6). \verb{selfLR}, \verb{ClinLR} and \verb{DoleLR} place the voter and the candidates from liberal (1) to
conservative (7). \verb{educ} and \verb{income} are ordered classes, \verb{TVnews} is days a week, and
\verb{popul} the town's population in thousands. Public domain.}
\item{\code{grunfeld}}{Investment, market value and capital of 11 US firms in each year from 1935 to 1954.

From Grunfeld's thesis, as rebuilt by Kleiber and Zeileis (2008). For mixed models. Public domain.}
\item{\code{holzinger_swineford}}{Nine ability tests, \verb{x1} to \verb{x9}, taken by 301 children in two schools.

From Holzinger and Swineford (1939), *A Study in Factor Analysis*.}
\item{\code{lsat6}}{Whether 1,000 candidates solved each of five items of the Law School Admission Test, section 6.

From the counts in Bock and Lieberman (1970), *Psychometrika* 35. For \code{\link{lt_irt}}.}
\item{\code{lsat7}}{Whether 1,000 candidates solved each of five items of the Law School Admission Test, section 7.

From the counts in Bock and Lieberman (1970), *Psychometrika* 35. For \code{\link{lt_irt}}.}
\item{\code{nile}}{The Nile's yearly flow at Aswan from 1871 to 1970, in 10⁸ m³. It falls near 1898.

From Cobb (1978), *Biometrika* 65. For hidden Markov models. Public domain.}
\item{\code{political_democracy}}{Democracy in 1960 (\verb{y1} to \verb{y4}) and 1965 (\verb{y5} to \verb{y8}) in 75 countries.

\verb{x1} to \verb{x3} measure industrialization in 1960. From Bollen (1989), *Structural Equations
with Latent Variables*.}
\item{\code{rand_health}}{Visits to a doctor, \verb{mdvis}, in 20,190 person-years of the RAND Health Insurance Experiment.

\verb{lncoins}, \verb{idp}, \verb{lpi} and \verb{fmde} describe the insurance, \verb{physlm} is a physical limitation
and \verb{disea} counts chronic diseases. \verb{hlthg}, \verb{hlthf} and \verb{hlthp} mark good, fair and poor
health, against excellent. As used by Cameron and Trivedi (2005), *Microeconometrics*. For counts with
excess zeros, and their mixtures. Public domain.}
\item{\code{us_economy}}{Twelve series of the US economy in 203 quarters from 1959 to 2009. For dynamic factors.

Among them are real output, consumption, investment and income: \verb{realgdp}, \verb{realcons}, \verb{realinv}
and \verb{realdpi}. Compiled by Skipper Seabold from the Federal Reserve Bank of St. Louis and the Bureau
of Labor Statistics. Public domain.}
\item{\code{vitamin_a}}{Whether 23,682 children were \verb{assigned} vitamin A, \verb{received} it, and \verb{survived}.

From the counts in Sommer and Zeger (1991), *Statistics in Medicine* 10. For \code{\link{lt_cace}}.}
}
}
\usage{
lt_datasets(name = NULL)
}
\arguments{
\item{name}{The name of a data set.}
}
\value{
A data frame, or without \code{name} the names of all.
}
