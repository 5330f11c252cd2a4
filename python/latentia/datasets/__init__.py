"""Classic data sets. The NOTICE file beside them has their licence."""

from pathlib import Path

import pandas as pd

__all__ = [
    "carcinoma",
    "election_1996",
    "grunfeld",
    "holzinger_swineford",
    "lsat6",
    "lsat7",
    "nile",
    "political_democracy",
    "rand_health",
    "us_economy",
    "vitamin_a",
]


def _read(name: str, ending: str = "csv") -> pd.DataFrame:
    return pd.read_csv(Path(__file__).with_name(f"{name}.{ending}"))


def _counted(name: str) -> pd.DataFrame:
    """A row for each unit, from a table of counts."""
    table = _read(name)
    return table.loc[table.index.repeat(table["count"])].drop(columns="count").reset_index(drop=True)


def holzinger_swineford() -> pd.DataFrame:
    """Nine ability tests, ``x1`` to ``x9``, taken by 301 children in two schools.

    From Holzinger and Swineford (1939), *A Study in Factor Analysis*.
    """
    return _read("holzinger_swineford")


def political_democracy() -> pd.DataFrame:
    """Democracy in 1960 (``y1`` to ``y4``) and 1965 (``y5`` to ``y8``) in 75 countries.

    ``x1`` to ``x3`` measure industrialization in 1960. From Bollen (1989), *Structural Equations
    with Latent Variables*.
    """
    return _read("political_democracy")


def carcinoma() -> pd.DataFrame:
    """Whether each of seven pathologists, ``A`` to ``G``, saw carcinoma (1) on each of 118 slides.

    From Holmquist, McMahan and Williams (1967), as tabulated by Agresti (2002), *Categorical Data
    Analysis*, table 13.1.
    """
    return _counted("carcinoma")


def lsat6() -> pd.DataFrame:
    """Whether 1,000 candidates solved each of five items of the Law School Admission Test, section 6.

    From the counts in Bock and Lieberman (1970), *Psychometrika* 35. For `irt`.
    """
    return _counted("lsat6")


def lsat7() -> pd.DataFrame:
    """Whether 1,000 candidates solved each of five items of the Law School Admission Test, section 7.

    From the counts in Bock and Lieberman (1970), *Psychometrika* 35. For `irt`.
    """
    return _counted("lsat7")


def vitamin_a() -> pd.DataFrame:
    """Whether 23,682 children were ``assigned`` vitamin A, ``received`` it, and ``survived``.

    From the counts in Sommer and Zeger (1991), *Statistics in Medicine* 10. For `cace`.
    """
    return _counted("vitamin_a")


def election_1996() -> pd.DataFrame:
    """944 voters in the American National Election Study of 1996. For binary and ordinal outcomes.

    ``vote`` is 1 for Dole and 0 for Clinton. ``PID`` runs from strong Democrat (0) to strong Republican
    (6). ``selfLR``, ``ClinLR`` and ``DoleLR`` place the voter and the candidates from liberal (1) to
    conservative (7). ``educ`` and ``income`` are ordered classes, ``TVnews`` is days a week, and
    ``popul`` the town's population in thousands. Public domain.
    """
    return _read("election_1996")


def rand_health() -> pd.DataFrame:
    """Visits to a doctor, ``mdvis``, in 20,190 person-years of the RAND Health Insurance Experiment.

    ``lncoins``, ``idp``, ``lpi`` and ``fmde`` describe the insurance, ``physlm`` is a physical limitation
    and ``disea`` counts chronic diseases. ``hlthg``, ``hlthf`` and ``hlthp`` mark good, fair and poor
    health, against excellent. As used by Cameron and Trivedi (2005), *Microeconometrics*. For counts with
    excess zeros, and their mixtures. Public domain.
    """
    return _read("rand_health", "csv.gz")


def grunfeld() -> pd.DataFrame:
    """Investment, market value and capital of 11 US firms in each year from 1935 to 1954.

    From Grunfeld's thesis, as rebuilt by Kleiber and Zeileis (2008). For mixed models. Public domain.
    """
    return _read("grunfeld")


def nile() -> pd.DataFrame:
    """The Nile's yearly flow at Aswan from 1871 to 1970, in 10⁸ m³. It falls near 1898.

    From Cobb (1978), *Biometrika* 65. For hidden Markov models. Public domain.
    """
    return _read("nile")


def us_economy() -> pd.DataFrame:
    """Twelve series of the US economy in 203 quarters from 1959 to 2009. For dynamic factors.

    Among them are real output, consumption, investment and income: ``realgdp``, ``realcons``, ``realinv``
    and ``realdpi``. Compiled by Skipper Seabold from the Federal Reserve Bank of St. Louis and the Bureau
    of Labor Statistics. Public domain.
    """
    return _read("us_economy")
