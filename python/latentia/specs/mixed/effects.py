"""The random effects of a model: their columns, which of them are correlated, and their parameters."""

from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

import numpy as np

from latentia.arrays import Flags, Floats, product
from latentia.data.equation import Equation
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.predictors import Basis, Predictors, require_columns
from latentia.data.rows import Rows
from latentia.data.source import Source
from latentia.errors import ModelError, quoted
from latentia.parameters import Parameter
from latentia.specs.compiled import Compiled
from latentia.specs.mixed.groups import Factor
from latentia.specs.regression.reading import Reading
from latentia.specs.regression.request import Request

#: For one row. The work for each row grows with the square of this.
MAX_EFFECTS = 50
#: The argument of the density that each part moves.
ARGUMENTS = {"mean": 0, "dispersion": 1, "zero": 2}


@dataclass
class Bar:
    """The effects before one bar, in one part of the model."""

    equation: Equation
    part: str
    factor: int
    correlated: bool
    #: Correlated bars of a factor with the same `tie` have one covariance matrix.
    tie: str
    #: Of the density. A nominal outcome has one for each level but the first.
    argument: int
    #: What a name begins with, if the bar is not in the mean.
    prefix: str = ""
    #: The root mean square of its columns in the core, with their sign.
    unit: float = 1.0
    #: From a predictor in the core to one in the user's units.
    scale: float = 1.0

    @property
    def terms(self) -> list[str]:
        return [self.prefix + name for name in self.equation.names]


@dataclass
class Effects:
    """A row has a slot for each column of each bar. A block is a run of correlated slots."""

    factors: list[Factor] = field(default_factory=list)
    bars: list[Bar] = field(default_factory=list)
    #: The log of a factor on the effects of the mean. The core has its centred columns.
    between: Equation | None = None

    @classmethod
    def of(cls, request: Request, source: Source) -> "Effects":
        """Drop the rows that lack a covariate of a bar. Then sort the rows, and call `learn`."""
        effects, frame, firsts = cls(), source.frame, dict[int, str]()
        for part, formula in request.formulas.items():
            for term in formula.random:
                require_columns(term.group, frame)
                factor = effects.place([variable.label for variable in term.group])
                tie = f"tag {term.tag}" if term.tag else str(len(effects.bars))
                if term.correlated and part == "mean":
                    firsts.setdefault(factor, tie)
                elif part == "dispersion" and not term.tag:
                    tie = firsts.get(factor, tie)
                predictors = Predictors.of(term.effects, frame, source.codes)
                source.rows.drop(predictors.missing(frame, source.codes), "a missing covariate")
                prefix = (
                    ""
                    if part == "mean"
                    else request.lhs(part).removeprefix(f"{request.response.label}.") + "."
                )
                equation = Equation(request.lhs(part), predictors)
                effects.bars.append(
                    Bar(equation, part, factor, term.correlated, tie, ARGUMENTS[part], prefix)
                )
        ties = [bar.tie for bar in effects.bars]
        effects.bars.sort(key=lambda bar: (bar.factor, ties.index(bar.tie), not bar.correlated))
        return effects

    def place(self, columns: list[str]) -> int:
        """The position of the factor with these columns, which is added if it is new."""
        known = [set(factor.columns) for factor in self.factors]
        self.factors += [Factor(columns)] * (set(columns) not in known)
        return [*known, set(columns)].index(set(columns))

    def learn(self, reading: Reading, source: Source, unit: float) -> dict[str, Any]:
        """Take the coding from the rows in use, and return their arrays. `unit` is for the mean."""
        bars, columns = list[Bar](), list[Floats]()
        for bar in self.bars:
            part, values = (
                reading.parts[bar.part],
                bar.equation.learn(source.frame, source.rows, source.codes),
            )
            bar.unit = part.unit * (unit if bar.part == "mean" else 1.0)
            bar.scale = part.scale * float(np.sign(part.unit))
            if not bar.correlated:
                values = product(values, bar.equation.basis.triangle[1:, 1:])
                sizes = np.sqrt(np.einsum("ij,ij->j", values, values) / len(values))
                values, bar.equation.basis = values / sizes, Basis(np.diag(np.append(1.0, sizes)))
            levels = reading.levels[1:] if reading.request.family == "nominal" else []
            copies = [replace(bar, argument=k, prefix=f"{level}.") for k, level in enumerate(levels)] or [bar]
            bars, columns = bars + copies, columns + [values * bar.unit] * len(copies)
        self.bars = bars
        self._check()
        between = (
            None if self.between is None else self.between.learn(source.frame, source.rows, source.codes)
        )
        return _arrays(source.rows, columns, between)

    def _check(self) -> None:
        names = self.names
        if len(names) > MAX_EFFECTS:
            raise ModelError(
                f"each row has {len(names):,} random effects; the limit is {MAX_EFFECTS}. A column that "
                "names groups belongs after the bar, as in (1 | id)."
            )
        for name in (name for j, name in enumerate(names) if name in names[:j]):
            raise ModelError(
                f"the random effect {quoted(name)} is in two bars. A bar has an intercept unless it begins "
                "with 0, as in (1 | id) + (0 + time | id)."
            )

    @property
    def slots(self) -> list[tuple[Bar, str]]:
        return [(bar, term) for bar in self.bars for term in bar.terms]

    @property
    def names(self) -> list[str]:
        return [f"{self.factors[bar.factor].label}.{term}" for bar, term in self.slots]

    @property
    def blocks(self) -> list[range]:
        keys = [(bar.factor, bar.tie) if bar.correlated else j for j, (bar, _) in enumerate(self.slots)]
        runs = (list(run) for _, run in groupby(range(len(keys)), keys.__getitem__))
        return [range(run[0], run[-1] + 1) for run in runs]

    @property
    def entries(self) -> list[tuple[int, int]]:
        """The row and the column of each parameter in the factor of the covariance matrix."""
        return [(row, col) for block in self.blocks for col in block for row in range(col, block.stop)]

    @property
    def equations(self) -> list[Equation]:
        return [bar.equation for bar in self.bars] + ([] if self.between is None else [self.between])

    def basis(self) -> Floats:
        """From the core's effects to the user's."""
        matrix, end = np.zeros((len(self.slots), len(self.slots))), 0
        for bar in self.bars:
            run = slice(end, end := end + len(bar.terms))
            matrix[run, run] = bar.equation.basis.to_original()[1:, 1:] * bar.unit * bar.scale
        return matrix

    def root(self, params: Floats) -> Floats:
        """The factor of the covariance of the core's effects, whose parameters are the last."""
        root, entries = np.zeros((len(self.slots), len(self.slots))), self.entries
        root[[row for row, _ in entries], [col for _, col in entries]] = params[len(params) - len(entries) :]
        return root

    def model(self) -> dict[str, Any]:
        """``mixed::Effects``."""
        return {
            "factors": [bar.factor for bar, _ in self.slots],
            "arguments": [bar.argument for bar, _ in self.slots],
            "blocks": [len(block) for block in self.blocks],
            "basis": self.basis().tolist(),
        }

    def add_to(self, table: Compiled) -> None:
        """The parameters of `between`, and then the covariances."""
        names, basis, slopes = self.names, self.basis(), range(0)
        if self.between is not None:
            rows, matrix, _ = self.between.coefficients()
            table.parameters.append(rows[0])
            slopes = table.add_linear(rows[1:], matrix[1:, 1:])
        first = table.n_free
        for block in self.blocks:
            entries = [entry for entry in self.entries if entry[1] in block]
            rows = [Parameter(names[col], "~~", names[row]) for row, col in entries]
            params = table.add(rows, {"covariance": {"matrix": basis[np.ix_(block, block)].tolist()}})
            for param in (param for param, (row, col) in zip(params, entries, strict=True) if row == col):
                table.bound(param, lower=0.0)
        if self.between is not None:
            table.defined.append(_log_sd(first, slopes, self.between.basis.triangle[1, 2:]))

    def missing(self, frame: Frame, codes: MissingCodes) -> Flags:
        flags = [equation.predictors.missing(frame, codes) for equation in self.equations]
        return np.asarray(np.logical_or.reduce([np.zeros(frame.n_rows, dtype=bool), *flags]))

    def covariates(self, frame: Frame, rows: Rows, codes: MissingCodes) -> dict[str, Any]:
        """The arrays of new rows, none of which is `missing`."""
        columns = [bar.equation.matrix(frame, rows, codes) * bar.unit for bar in self.bars]
        return _arrays(
            rows, columns, None if self.between is None else self.between.matrix(frame, rows, codes)
        )


def _arrays(rows: Rows, columns: list[Floats], between: Floats | None) -> dict[str, Any]:
    nothing = np.zeros((rows.n_used, 0), order="F")
    return {
        "random": np.hstack([nothing, *columns]),
        "between": nothing if between is None else between[:, 1:],
    }


def _log_sd(variance: int, slopes: range, means: Floats) -> list[Any]:
    """The steps from a variance where the covariates are at their `means` to the log SD where they are 0."""
    steps: list[Any] = [{"param": variance}, {"unary": ["sqrt", 0]}, {"unary": ["log", 1]}]
    for slope, mean in zip(slopes, means, strict=True):
        n = len(steps)
        steps += [{"param": slope}, {"number": float(mean)}, {"binary": ["multiply", n, n + 1]}]
        steps.append({"binary": ["subtract", n - 1, n + 2]})
    return steps
