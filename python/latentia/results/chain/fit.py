"""The result of a hidden Markov or latent transition model."""

import json
import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import _core, options
from latentia.arrays import Flags, Floats
from latentia.data.design import Design
from latentia.data.frame import Frame
from latentia.data.responses import Responses
from latentia.data.rows import Rows
from latentia.data.withheld import kept
from latentia.errors import ModelError
from latentia.results.chain import covariates
from latentia.results.chain.layout import ChainLayout
from latentia.results.class_names import class_position
from latentia.results.findings import Influence
from latentia.results.fit import Fit
from latentia.results.mixture import MixtureFit
from latentia.results.mixture.layout import Layout
from latentia.results.prose import methods
from latentia.simulation.draw import Draw

if TYPE_CHECKING:
    from latentia.models.chain.model import Chain


@dataclass(kw_only=True, repr=False, eq=False)
class ChainFit(MixtureFit):
    """A fitted chain of classes, or *states*. They are numbered from 1, the most visited first."""

    layout: ChainLayout

    predict_membership = covariates.predict_membership
    predict_transitions = covariates.predict_transitions

    @classmethod
    def of(
        cls,
        found: dict[str, Any],
        spec: str,
        layout: Layout,
        responses: Responses,
        rows: Rows,
        design: Design,
        standard_errors: str,
        runtime: options.Runtime,
    ) -> MixtureFit:
        """The core's one class is replaced by the states."""
        assert isinstance(layout, ChainLayout)

        def ask(question: str, params: Floats = found["params"][:, None]) -> Floats:
            return _core.chain_answer(spec, responses, design, question, np.asfortranarray(params), runtime)

        answered, weights = layout.measurement.answered(responses), design.weights()
        counted = answered * (1.0 if weights is None else responses.per_row(weights)[:, None])
        found = found | {
            "class_sizes": ask("sizes")[:, 0],
            "entropy": _entropy(ask("smoothed"), counted.ravel()),
        }
        if found["uncertainty"] is not None:
            found["uncertainty"] = found["uncertainty"] | {"size_slopes": ask("size_slopes")}
        if (draws := found["draws"]) is not None:
            params = draws[: layout.n_core]
            found["draws"] = np.asfortranarray(np.vstack([params, ask("sizes", params), draws[-1]]))
        fit = super().of(found, spec, layout, responses, rows, design, standard_errors, runtime)
        copies = 1 if design.frequency is None else responses.per_row(design.frequency)
        fit.n_obs = int((answered.any(axis=1) * copies).sum())
        if change := found.get("unsettled"):
            fit.warnings.append(
                "the last nodes that were added for the random intercept still changed the log-likelihood "
                f"by {change:.2f}, so it may be that far from exact."
            )
        return fit

    @property
    def chain(self) -> "Chain":
        return self.layout.measurement

    @property
    def n_series(self) -> int:
        return super().n_units

    @property
    def n_units(self) -> int:
        """What BIC counts: subjects, or the observations of a single series."""
        return self.n_series if self.n_series > 1 else self.n_obs

    @property
    def class_names(self) -> list[str]:
        return list(self.names) or [f"{self.chain.word}_{k + 1}" for k in range(self.n_classes)]

    @property
    def class_labels(self) -> list[str]:
        return list(self.names) or [f"{self.chain.word.title()} {k + 1}" for k in range(self.n_classes)]

    @property
    def wave_sizes(self) -> pd.DataFrame:
        """The share of each class (a column) at each wave (a row). `class_sizes` is their mean."""
        if self.chain.n_waves is None:
            raise ModelError("a hidden Markov model has no waves. See class_sizes and initial_probabilities.")
        sizes = self.est[self.layout.group_sizes].reshape(-1, self.n_classes)
        return pd.DataFrame(sizes, pd.RangeIndex(1, len(sizes) + 1, name="wave"), self.class_names, copy=True)

    @property
    def initial_probabilities(self) -> "pd.Series[float]":
        """Of each class at the first step, at the means of any covariates."""
        return pd.Series(self.est[self.chain.move_rows(0)[0]], index=self.class_names, name="initial")

    def transitions(self, wave: int | None = None, *, se: bool = False) -> pd.DataFrame:
        """The probability of moving from each class (a row) to each class, at the means of any covariates.

        Parameters
        ----------
        wave : int, optional
            The wave that is moved into, from 2. It is needed where transitions differ between waves.
        se : bool, default False
            Add a column of standard errors for each class.
        """
        positions = self.chain.move_rows(self._mover(wave))
        values = np.hstack([part[positions] for part in [self.est, self.se][: 1 + options.flag("se", se)]])
        return pd.DataFrame(values, pd.Index(self.class_names, name="from", dtype=object), self._columns(se))

    def predict(self, data: Any = None, *, se: bool = False, wave: int | None = None) -> pd.DataFrame:
        """The smoothed probability of each class, given all of a subject's answers, for each row.

        Parameters
        ----------
        data : DataFrame, optional
            By default the fitted rows. In long data, a row without answers gets its probabilities too:
            after a subject's last answers they are a forecast.
        se : bool, default False
            Add standard errors, which reflect the uncertainty of the estimates.
        wave : int, optional
            In a latent transition model, only this wave. By default each class at each wave has a column.
        """
        responses, rows = self._rows_of(data)
        parts = [self._ask("smoothed", responses)]
        if options.flag("se", se):
            if self.core_covariance is None or self.deficiency:
                raise ModelError("se=True needs an identified fit with standard errors.")
            parts.append(self._ask("smoothed_errors", responses, self.core_covariance))
        n_waves, names = self.chain.n_waves or 1, self.class_names
        parts = [part.reshape(rows.n_used, n_waves, self.n_classes) for part in parts]
        if wave is not None:
            if self.chain.n_waves is None:
                raise ModelError("wave is for lta(). In long data, each row has its own probabilities.")
            parts = [part[:, [options.whole("wave", wave, 1, n_waves) - 1]] for part in parts]
        elif self.chain.n_waves:
            names = [f"wave_{number + 1}_{name}" for number in range(n_waves) for name in names]
        values = np.hstack([part.reshape(rows.n_used, len(names)) for part in parts])
        return rows.frame(values, names + [f"{name}_se" for name in names if se])

    def viterbi(self, data: Any = None) -> pd.DataFrame:
        """Each subject's most probable path, as class numbers from 1, for `data` or the fitted rows.

        Long data get the column ``state``, and wide data a column for each wave.
        """
        if self.chain.n_nodes > 1:
            raise ModelError("with a random intercept the Viterbi recursion is not exact. Use predict().")
        path = self._path("viterbi", data)
        return path.astype("Int64" if path.isna().any(axis=None) else np.int64)

    def _path(self, question: str, data: Any, *more: Floats) -> pd.DataFrame:
        responses, rows = self._rows_of(data)
        names = [f"wave_{number + 1}" for number in range(self.chain.n_waves or 0)] or ["state"]
        return rows.frame(self._ask(question, responses, *more).reshape(-1, len(names)) + 1, names)

    def _rows_of(self, data: Any) -> tuple[Responses, Rows]:
        return (self.responses, self.rows) if data is None else self._read(Frame(data))

    def _ask(self, question: str, responses: Responses, *more: Floats) -> Floats:
        if not len(responses.covariates):
            return np.empty((0, 1))
        params = np.asfortranarray(np.column_stack([self.core_params, *more]))
        return _core.chain_answer(self.spec, responses, Design(), question, params, self.runtime)

    def _position(self, option: str, which: int | str) -> int:
        return class_position(self.class_names, option, which)

    def _mover(self, wave: int | None) -> int:
        """The position among the chain's movers of the transitions into `wave`."""
        count, n_waves = len(self.chain.covariates), self.chain.n_waves
        if wave is None and count > 1:
            raise ModelError(
                f"the transitions differ between waves. Name the wave moved into, from 2 to {n_waves}."
            )
        return 1 if wave is None else min(options.whole("wave", wave, 2, n_waves or 2**31) - 1, count)

    def _first_step(self, wave: int | None) -> tuple[MixtureFit, Flags | None]:
        if self.n_series == 1:
            raise ModelError("three_step() needs independent subjects, but the data are one series.")
        if wave is None:
            raise ModelError("three_step() needs the wave whose class is meant, such as wave=1.")
        responses, answered = self.responses, self.chain.answered(self.responses)
        if responses.bounds is None:
            step = options.whole("wave", wave, 1, answered.shape[1]) - 1
            is_answered = answered[:, step]
        else:
            step = options.whole("wave", wave, 1, int(responses.values[:, -1].max()) + 1) - 1
            is_there = answered[:, 0] & (responses.values[:, -1] == step)
            is_answered = np.logical_or.reduceat(is_there, responses.bounds[:-1].astype(np.intp))
        spec = json.loads(self.spec)
        spec["model"]["chain"]["wave"] = step
        return replace(self, spec=json.dumps(spec)), ~is_answered

    def _size_rows(self) -> list[str]:
        return [*(f"Wave {number + 1}" for number in range(self.chain.n_waves or 0)), "Overall"]

    def _n_classified(self) -> int:
        return self.n_obs * (self.chain.n_waves or 1)

    def _facts(self) -> list[list[str]]:
        first, *rest = super()._facts()
        series = [["Number of series", str(self.n_series)]] * (self.chain.n_waves is None)
        return [["Number of states", first[1]] if series else first, *series, *self.chain.facts(), *rest]

    def _methods(self) -> list[str]:
        chain = self.chain
        subjects = f"{self.n_series:,} subjects" if self.n_series > 1 else "one series"
        return [
            f"A {chain.title} was fitted to {subjects} by maximum likelihood.",
            f"It had {methods.counted(self.n_classes, chain.word, chain.plural)}.",
            *chain.methods(),
            *methods.starts_sentences(self),
            *methods.errors_sentences(self.standard_errors, self),
        ]

    def _draw_latent(self, data: Any, random: np.random.Generator) -> pd.DataFrame:
        return self._path("drawn", data, np.full(len(self.core_params), float(random.integers(2**53))))

    def _influence(self) -> Influence | str:
        return (
            super()._influence() if self.n_series > self.n_params else "there are too few independent series"
        )

    def _simulate(self, draw: Draw) -> pd.DataFrame:
        """In a single series, `n` is the number of steps."""
        clock = getattr(self.chain, "clock", None)
        if clock is None or clock.subject or (clock.time is None and not any(self.chain.covariates)):
            return super()._simulate(draw)
        if draw.n is not None and (draw.data is not None or any(self.chain.covariates)):
            raise ModelError("the rows of one series cannot be drawn at random. Give data without n.")
        if draw.n is None and (draw.data is not None or self.has_rows or any(self.chain.covariates)):
            return super()._simulate(draw)
        untimed = replace(self.chain, clock=replace(clock, time=None, step=0.0))  # type: ignore[call-arg]
        drawn = replace(self, layout=replace(self.layout, measurement=untimed))._simulate(draw)
        return drawn.assign(**{clock.time: np.arange(1, len(drawn) + 1)})

    @kept
    def _expected_counts(self) -> Floats:
        """Over all steps with answers."""
        weights, responses = self.design.weights(), self.responses
        counted = self.chain.answered(responses) * (
            1.0 if weights is None else responses.per_row(weights)[:, None]
        )
        smoothed = self._ask("smoothed", responses)
        assigned = np.eye(self.n_classes)[smoothed.argmax(axis=1)]
        return np.asarray(np.einsum("i,it,ia->ta", counted.ravel(), smoothed, assigned))

    def _is_within(self, larger: MixtureFit) -> bool:
        """Equal against free measurement, stationary against free transitions, and added covariates."""
        assert isinstance(larger, ChainFit)
        own, other = self.chain, larger.chain
        terms = [
            [set(effects.predictors.names if effects else []) for effects in chain.covariates]
            for chain in (own, other)
        ]
        return (
            (own.n_classes, own.n_nodes > 1, own.reader.spec())
            == (other.n_classes, other.n_nodes > 1, other.reader.spec())
            and len(own.item_sets) <= len(other.item_sets)
            and set(own.item_sets[0].varying) <= set(other.item_sets[0].varying)
            and len(terms[0]) <= len(terms[1])
            and all(terms[0][min(j, len(terms[0]) - 1)] <= wider for j, wider in enumerate(terms[1]))
        )

    def _mismatch(self, other: Fit) -> str:
        assert isinstance(other, ChainFit)
        if self.chain.n_waves != other.chain.n_waves:
            return "they do not arrange the answers in the same waves"
        return super()._mismatch(other)


def _entropy(smoothed: Floats, weights: Floats) -> float:
    """The relative entropy of the state at a step with answers."""
    if smoothed.shape[1] == 1:
        return math.nan
    total = np.einsum("i,ik,ik->", weights, smoothed, np.log(smoothed + 1e-300))
    return float(1 + total / (weights.sum() * math.log(smoothed.shape[1])))
