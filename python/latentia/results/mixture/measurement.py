"""What a class model tells the shared layer about the model within its classes.

A new class model is a `Component` in the core (see ``marginal/mod.rs``), a subclass of
`Measurement`, and a public function that hands a reader to `latentia.models.classes.fit_classes`.
`latentia.models.lca` is the example. Membership, class sizes, starts, the survey design, standard
errors and predictions are shared.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from latentia.arrays import Flags, Floats
from latentia.data.categorical import MISSING
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.responses import Coding, Responses
from latentia.data.rows import Rows
from latentia.errors import ModelError
from latentia.options import Runtime
from latentia.parameters import Parameter
from latentia.results.document import Notes, Table
from latentia.results.modelled import Outcome

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latentia.results.mixture.fit import MixtureFit
    from latentia.results.mixture.layout import Layout


class Scores(NamedTuple):
    """Continuous latent variables given the class: each array is classes × units × `names`."""

    names: list[str]
    means: Floats
    spreads: Floats


class Measurement(ABC):
    """The parameters within the classes, and how their data are read. It holds no rows.

    The core's parameters are those of the `Component`. The *rows* are what users see: any
    functions of them, in the user's units.
    """

    #: As in "latentia latent class model: converged".
    title: str
    n_classes: int
    #: The number of the core's parameters, and how many of them are free.
    n_core: int
    n_free: int
    #: The number of possible patterns of answers, if it is finite.
    n_cells: int | None = None
    #: The default number of starts, where stopping once they agree would miss the best maximum.
    n_starts: int | None = None
    #: The columns that are read.
    columns: list[str]
    #: The column that joins rows into units, if there is one.
    subject: str | None = None

    @abstractmethod
    def spec(self) -> dict[str, Any]:
        """The compiled model: ``{variant of Kind: its fields}``."""

    @abstractmethod
    def parameters(self) -> list[Parameter]:
        """New rows. Those that belong in ``vcov()`` have `free` set, counting from 0."""

    def values(self, params: Floats) -> Floats:
        """The rows × any number of columns, from the core's parameters × those columns."""
        return params

    def jacobian(self, params: Floats) -> Floats | None:
        """The derivatives of `values` at one vector: rows × parameters. None is the identity."""
        return None

    def roots(self) -> list[tuple[list[int], Floats]]:
        """The parameters in the lower triangle of each `L`, with its `A`: rows show ``A L Lᵀ Aᵀ``."""
        return []

    def has_constraints(self) -> bool:
        """Whether the user constrained functions of several parameters."""
        return False

    def held(self, values: Floats) -> Flags:
        """Which rows are on a bound, and so have no standard error. It may write their exact values."""
        return np.zeros(len(values), dtype=bool)

    def unbounded(self) -> list[int]:
        """The core's parameters that separation could send to infinity: logits on a unit scale."""
        return []

    def shares(self) -> Flags | bool:
        """Which rows are probabilities. They get intervals from the logit scale, and no test."""
        return False

    def positives(self) -> Flags | bool:
        """Which rows are variances or rates. They get intervals from the log scale, and no test."""
        return False

    @abstractmethod
    def profile_rows(self) -> tuple["pd.Index[Any]", Any]:
        """The index of ``profiles()``, and for each of its entries × classes a position among the rows."""

    @abstractmethod
    def sections(self, columns: dict[str, Floats], classes: list[str]) -> list[Table | Notes]:
        """The summary's tables. `columns` has the rows' ``est``, ``se``, ``z``, ``pvalue`` and
        intervals, and `classes` the headings of the classes.
        """

    def notes(self) -> list[str]:
        """Lines for the notes that end the summary."""
        return []

    def methods(self) -> list[str]:
        """Sentences for a report about the model within classes. Without any, it quotes the options."""
        return []

    def answer_columns(self) -> dict[str, tuple[int, list[Any]]]:
        """Each categorical item's column among the codes, and its levels."""
        return {}

    def standardized(self, values: Floats) -> dict[str, Floats]:
        """The rows under ``std_lv``, ``std_all`` and ``std_nox``, each class by its own variances."""
        raise ModelError(f"a {self.title} has no standardized solution.")

    def scores(self, params: Floats, responses: Responses, runtime: Runtime) -> Scores:
        """The posterior means and standard deviations of any factors or random effects."""
        raise ModelError(f"a {self.title} has no factors or random effects to score. See predict().")

    def settled(self, params: Floats) -> "Measurement | None":
        """The model with its quadrature settled at `params`, if that is still to do. The fit then goes on."""
        return None

    def identity(self) -> Any:
        """What is equal for two fits of the same model within the classes."""
        return self.spec()

    def reordered(self, order: list[int]) -> "Measurement":
        """The model with class ``order[k]`` in place k, if it treats its classes differently."""
        return self

    def item_columns(self) -> dict[str, range]:
        """Each item's columns in ``Component::item_moments``: one per level, or one for a number."""
        return {}

    def joined(self) -> list[list[str]]:
        """The sets of items that may depend on each other within a class."""
        return []

    def coded_levels(self) -> dict[str, list[Any]]:
        """The levels of each column of codes, if the model has categorical items."""
        return {}

    def check_group(self, responses: Responses, where: str) -> list[str]:
        """Refuse one group's rows if they cannot have parameters of their own, or return warnings.

        `where` is as in ``" in group 'a'"``.
        """
        return []

    @abstractmethod
    def read(self, frame: Frame, rows: Rows, codes: MissingCodes) -> Responses:
        """Read new rows as the fitted ones were. Remove with ``rows.keep`` those that say nothing."""

    def placeholders(self) -> dict[str, Any]:
        """For `simulate`: a value that `read` accepts, for each column that is not taken as given."""
        raise ModelError(f"a {self.title} cannot simulate.")

    def written(self, responses: Responses, given: pd.DataFrame) -> dict[str, Any]:
        """The reverse of `read`: the outcomes' columns, in the user's codes. `given` has the same rows."""
        raise NotImplementedError

    @abstractmethod
    def plots(self, fit: "MixtureFit") -> dict[str, Callable[..., "Figure"]]:
        """The plots by kind, the default first."""

    def laid_out(self, coding: Coding) -> "Layout | None":
        """The layout, if it is not the usual one."""
        return None

    def result_type(self) -> "type[MixtureFit] | None":
        """The class of its fit, if it has one of its own."""
        return None

    def modelled(self, responses: Responses) -> dict[str, Outcome]:
        """The variables that the likelihood is of."""
        # A gap is one more value of a discrete outcome, whatever stands for it.
        with np.errstate(invalid="ignore"):
            codes = np.where(responses.codes == MISSING, -1, responses.codes.astype(np.intp))
            columns = self.written(replace(responses, codes=codes), pd.DataFrame())
        return {
            name: Outcome(own, set()) if name in self.continuous() else Outcome(pd.factorize(own)[0], "all")
            for name, own in columns.items()
        }

    def continuous(self) -> list[str]:
        """The outcomes that have a density rather than probabilities."""
        return []

    @abstractmethod
    def fingerprint(self, responses: Responses, weights: Floats | None) -> tuple[list[str], Floats]:
        """The sorted outcomes, and statistics of their values that are equal for fits to the same rows."""
