"""Classic data sets. The NOTICE file beside them has their licence."""

from pathlib import Path

import pandas as pd


def _read(name: str) -> pd.DataFrame:
    return pd.read_csv(Path(__file__).with_name(f"{name}.csv"))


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
    table = _read("carcinoma")
    return table.loc[table.index.repeat(table["count"])].drop(columns="count").reset_index(drop=True)
