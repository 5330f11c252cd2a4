"""A fit as the arguments of a call to lavaan."""

import re
from typing import Any

import numpy as np
import pandas as pd

from latentia import ModelError
from latentia.results.sem.fit import SemFit
from latentia.syntax.rotation import CONSTANTS, Rotation
from latentia.syntax.tokens import Source, Token

_RESERVED = {
    "if",
    "else",
    "for",
    "in",
    "while",
    "repeat",
    "function",
    "next",
    "break",
    "TRUE",
    "FALSE",
    "NULL",
    "Inf",
    "NaN",
}


class Aliases(dict[str, str]):
    """lavaan evaluates parts of its syntax as R code, so every unusual name is replaced by a plain one."""

    def __missing__(self, name: str) -> str:
        plain = (
            re.fullmatch(r"[A-Za-z][\w.]*|\.p\d+\.", name, re.ASCII)
            and name not in _RESERVED
            and not name.startswith("alias.")
        )
        return self.setdefault(name, name if plain else f"alias.{len(self)}")

    def term(self, name: str, products: dict[str, list[str]]) -> str:
        return ":".join(self[factor] for factor in products.get(name, [name])) if name else ""

    def rewrite(self, text: str) -> str:
        """The model, put together again from its tokens."""
        return "".join(self._token(token) for token in Source(text).tokens())

    def _token(self, token: Token) -> str:
        if token.kind == "string":
            inside = token.text[1:-1]
            sides = re.fullmatch(r"\s*(.+?)\s*(=~|~~|~|\|)\s*(.+?)\s*", inside)
            return (
                f'"{self[sides[1]]}{sides[2]}{sides[3] if sides[3] == "1" else self[sides[3]]}"'
                if sides
                else f'"{self[inside]}"'
            )
        return (
            {"end": "\n", "name": f" {self[token.text]}", "backticked": f" {self[token.text]}"}[token.kind]
            if token.kind in ("end", "name", "backticked")
            else token.text
        )


def lavaan_call(fit: SemFit, aliases: Aliases) -> dict[str, Any]:
    """The `kind`, `model`, `options` and `start` of ``refit`` in lavaan.R."""
    recipe, method, conventions = fit.recipe, fit.recipe.method, fit.recipe.conventions
    if fit.design.strata is not None:
        raise ModelError("lavaan has no strata, so it cannot refit this model.")
    random = method.se == "bootstrap" or method.test == "bollen_stine"
    options: dict[str, Any] = {
        "estimator": "ML" if method.estimator in ("ml", "wishart") else method.estimator.upper(),
        "se": "none" if method.se == "bootstrap" else method.se.replace("_", "."),
        "test": "standard" if random and method.test == "bollen_stine" else method.test.replace("_", "."),
        "information": method.information.replace("_", "."),
        "missing": method.missing,
        "std.lv": conventions.std_lv,
        "orthogonal": conventions.orthogonal,
        "meanstructure": conventions.meanstructure,
        "fixed.x": conventions.fixed_x,
    }
    if method.estimator == "uls" and method.test == "browne_residual_nt" and method.se == "robust_sem_nt":
        del options["test"], options["se"]
    if conventions.categories:
        options["ordered"] = [aliases[name] for name in conventions.categories]
        options["parameterization"] = conventions.parameterization
        options["scaled.test"] = options["test"]
        options["conditional.x"] = conventions.fixed_x and any(
            block.roles.covariates for block in fit.table.blocks
        )
    if method.estimator == "wishart":
        options["likelihood"] = "wishart"
    if auxiliary := fit.table.blocks[0].roles.auxiliary:
        options["aux"] = [aliases[name] for name in auxiliary]
    if any(block.roles.composites for block in fit.table.blocks):
        options["composites.cov"] = "fixed" if conventions.fixed_composites else "free"
    if conventions.group_equal:
        options["group.equal"] = [keyword.replace("_", ".") for keyword in sorted(conventions.group_equal)]
    if conventions.group_partial:
        options["group.partial"] = [
            aliases.rewrite(name).replace(" ", "").strip() for name in sorted(conventions.group_partial)
        ]
    options |= _moments(fit, aliases) if fit.sample.values is None else _rows(fit, aliases)
    formulas = fit.table.formulas
    # Tighter tolerances upset lavaan's optimizer for constraints, and given starts make it forget its bounds.
    start = (
        None if formulas.equal or formulas.above or formulas.lower or formulas.upper else _start(fit, aliases)
    )
    if fit.table.exploratory:
        # Rotated estimates are no start for lavaan, which fits an unrotated form.
        options, start = options | _rotation(fit, fit.table.exploratory), pd.DataFrame({"est": []})
    return {
        "kind": "cfa" if recipe.kind == "efa" else recipe.kind,
        "model": _numbered_groups(fit, aliases),
        "options": options,
        "start": start,
    }


def _rotation(fit: SemFit, exploratory: dict[str, Any]) -> dict[str, Any]:
    rotation = fit.recipe.conventions.rotation or Rotation()
    if rotation.name == "none" or rotation.standalone not in (None, "likelihood"):
        raise ModelError("lavaan has neither this unrotated form, nor minimum residual or principal axes.")
    name = {"bifactor": "biquartimin", "target": "pst"}.get(rotation.name, rotation.name).replace("_", "-")
    arguments: dict[str, Any] = {
        "orthogonal": rotation.orthogonal,
        "row_weights": "kaiser" if rotation.kaiser else "none",
        "gpa_tol": 1e-6,
        "rstarts": 30 if name == "geomin" else 3,
    }
    if rotation.name in CONSTANTS:
        arguments[CONSTANTS[rotation.name][0]] = rotation.constant
    if name == "pst":
        if len(exploratory["sets"]) > 1:
            raise ModelError("cross_check takes a target for one block in one group.")
        (turned,) = exploratory["sets"]
        target = np.array(turned["rotation"]["method"]["minimize"]["target"], dtype=float)
        target = target.reshape(len(turned["items"]), -1, order="F")
        arguments |= {"target": np.nan_to_num(target), "target_mask": 1.0 - np.isnan(target)}
    return {"rotation": name, "rotation.args": arguments} | (
        {"bounds": "pos.var"} if fit.table.bounded else {}
    )


def _start(fit: SemFit, aliases: Aliases) -> pd.DataFrame:
    """Our estimates, as a lavaan parameter table."""
    products = fit.recipe.products
    rows = [
        (
            aliases.term(row.lhs, products),
            row.op,
            aliases.term(row.rhs, products),
            number,
            block.group + 1,
            fit.est[position],
        )
        for number, block in enumerate(fit.table.blocks, 1)
        for position in block.rows
        if (row := fit.parameters[position]).free is not None and not row.auxiliary
    ]
    return pd.DataFrame(rows, columns=["lhs", "op", "rhs", "block", "group", "est"])


def _numbered_groups(fit: SemFit, aliases: Aliases) -> str:
    """The syntax with its ``group:`` blocks in the fit's order."""
    head, *parts = re.split(r"(?im)^\s*group\s*:([^\n\r#!;~]*)(?=[\n\r#!;])", fit.recipe.syntax)
    blocks = dict(zip((label.strip().strip("\"'") for label in parts[::2]), parts[1::2], strict=True))
    labels = [str(label) for label in fit.group_labels]
    if fit.table.blocks[0].level and not blocks:
        # With levels, lavaan wants a block for each group.
        head, blocks = "" if labels else head, dict.fromkeys(labels, f"{head}\n")
    numbers = [str(number) for number in range(1, len(blocks) + 1)]
    order = next((order for order in (labels, numbers) if set(order) == set(blocks)), list(blocks))
    return aliases.rewrite(head) + "".join(
        f"group: {number}\n{aliases.rewrite(blocks[label])}"
        for number, label in zip(numbers, order, strict=True)
    )


def _moments(fit: SemFit, aliases: Aliases) -> dict[str, Any]:
    counts, means, covs = zip(*fit.sample.moments, strict=True)
    return {
        "variables": [[aliases[name] for name in block.roles.observed] for block in fit.table.blocks],
        "sample.cov": [cov * count / (count - 1) for cov, count in zip(covs, counts, strict=True)],
        "sample.nobs": list(counts),
    } | ({"sample.mean": list(means)} if fit.recipe.conventions.meanstructure else {})


def _rows(fit: SemFit, aliases: Aliases) -> dict[str, Any]:
    design, groups = fit.design, []
    for block in [block for block in fit.table.blocks if block.level != 2]:
        names = [aliases.term(name, fit.recipe.products) for name in fit.table.observed_in(block.group)]
        groups.append(
            pd.DataFrame(fit.sample.of_group(block.group, len(names)), columns=names).assign(
                **{".group": block.group + 1}
            )
        )
    data = pd.concat(groups, ignore_index=True)
    options: dict[str, Any] = {"group": ".group"} if len(groups) > 1 else {}
    if design.sampling is not None:
        data[".weight"], options["sampling.weights"] = design.sampling, ".weight"
    if design.cluster is not None:
        data[".cluster"], options["cluster"] = design.cluster, ".cluster"
    if design.frequency is not None:
        data = data.iloc[np.repeat(np.arange(len(data)), design.frequency.astype(int))]
    return options | {"data": data}
