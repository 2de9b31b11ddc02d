"""Linear mixed models with random intercepts, giving the answers of lmerTest and emmeans."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy import linalg, special

from intraop.datamodel.errors import InputError, suggestion
from intraop.stats.coding import Coding
from intraop.stats.formula import Term, parse_formula
from intraop.stats.reml import fit_reml
from intraop.stats.tidy import find_label
from intraop.stats.transform import fit_box_cox

_SINGULAR_RATIO = 1e-8  # lme4's isSingular: a standard deviation under 1e-4 of the residual one
_RANK_TOLERANCE = 1e-7


def mixed_model(formula: str, table: pd.DataFrame, *, box_cox: bool = False) -> "MixedModel":
    """Fit an lme4 formula such as `y ~ condition * phase + (1|pair) + (1|operation)` by REML.

    Random intercepts may be nested or crossed. Text and categorical columns are factors, and a
    categorical's first level is the reference. Rows with a missing value are left out. With
    `box_cox`, the response is transformed first. The formula is parsed, never run.
    """
    return MixedModel(formula, table, box_cox)


class MixedModel:
    """A fit. All degrees of freedom are Satterthwaite's.

    `variances` is by grouping, with `Residual`. `aliased` names the coefficients that were dropped
    because earlier ones determine them. `fitted` includes the random intercepts; it and
    `residuals` are indexed as the table was, on the scale of `transform` if there is one.
    """

    def __init__(self, formula: str, table: pd.DataFrame, box_cox: bool) -> None:
        parsed = parse_formula(formula)
        rows = _complete_rows(table, parsed.columns)
        y = _response(rows[parsed.response])
        self.formula, self.n = formula, len(rows)
        self.transform = fit_box_cox(y) if box_cox else None
        if self.transform:
            y = self.transform.apply(y)
        self._coding = Coding(parsed.fixed, rows)
        self._kept, self._undetermined = _independent_columns(self._coding.matrix)
        if self.n <= self._kept.sum():
            raise InputError(f"{self.n} rows are too few for {len(self._kept)} coefficients.")
        groupings = [_grouping(rows, term) for term in parsed.random]
        self._fit = fit = fit_reml(self._coding.matrix[:, self._kept], y, groupings)
        self.levels = self._coding.levels
        self.aliased = [self._coding.names[place] for place in np.flatnonzero(~self._kept)]
        names = [*map(":".join, parsed.random), "Residual"]
        variances = np.append(fit.ratios, 1) * fit.residual_variance
        self.variances = dict(zip(names, variances.tolist(), strict=True))
        self.reml_criterion = fit.criterion
        self.converged = fit.converged
        self.singular = bool((fit.ratios < _SINGULAR_RATIO).any())
        self.fitted = pd.Series(fit.fitted, rows.index, name="fitted")
        self.residuals = pd.Series(y - fit.fitted, rows.index, name="residual")

    def __repr__(self) -> str:
        heading = f"{self.formula}\n{self.n} rows, fit {self.status}. {self.note}"
        return f"{heading.strip()}\n{self.coefficients.to_string(index=False)}"

    @property
    def status(self) -> str:
        """`ok`, `singular` (a variance is estimated at zero) or `not converged`."""
        return "not converged" if not self.converged else "singular" if self.singular else "ok"

    @property
    def note(self) -> str:
        """What a reader should know about this fit; empty if nothing."""
        floor = _SINGULAR_RATIO * self.variances["Residual"]
        zero = [name for name, variance in self.variances.items() if variance < floor]
        notes = [f"variance estimated at zero: {', '.join(zero)}"] if zero else []
        if self.aliased:
            notes.append(f"dropped, being determined by other terms: {', '.join(self.aliased)}")
        return "; ".join(notes)

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """`term, estimate, se, df, t, p, ci_low, ci_high`, as `summary()` of lmerTest."""
        terms = np.array(self._coding.names)[self._kept]
        return pd.DataFrame({"term": terms, **self._t_tests(np.eye(len(terms)))})

    @cached_property
    def type3(self) -> pd.DataFrame:
        """`term, num_df, den_df, F, p`; empty where aliasing leaves a hypothesis untestable."""
        terms = [term for term in self._coding.terms if term]
        rows = [(":".join(term), *self._f_test(self._hypothesis(term))) for term in terms]
        return pd.DataFrame(rows, columns=["term", "num_df", "den_df", "F", "p"])

    def contrasts(
        self, factor: str, *, by: str | None = None, reference: str | None = None
    ) -> pd.DataFrame:
        """Each level of `factor` minus the reference, within each level of `by`, uncorrected.

        These are differences of marginal means: other factors are weighted equally and numbers
        held at their mean. Columns: `level, reference`, `by` if given, and those of
        `coefficients`; with Box-Cox also `back_estimate, back_low, back_high` in the original
        unit. A difference that the data do not determine is empty.
        """
        factor = find_label(factor, list(self.levels), "factor in the model called")
        levels = self.levels[factor]
        base = 0 if reference is None else levels.index(find_label(reference, levels, factor))
        others = [place for place in range(len(levels)) if place != base]
        within: dict[str, list[int]] = {}
        if by is not None:
            by = find_label(by, [name for name in self.levels if name != factor], "other factor")
            within[by] = [place for place in range(len(self.levels[by])) for _ in others]
            others = others * len(self.levels[by])
        baseline = self._coding.marginal_means({factor: [base] * len(others), **within})
        differences = self._coding.marginal_means({factor: others, **within}) - baseline
        tests = self._t_tests(self._estimable(differences))
        if self.transform:
            start = self._estimable(baseline) @ self._fit.beta
            for back, name in [("estimate", "estimate"), ("low", "ci_low"), ("high", "ci_high")]:
                tests[f"back_{back}"] = self.transform.difference(start, tests[name])
        labels = {"level": [levels[place] for place in others], "reference": levels[base]}
        if by is not None:
            labels["by"] = [self.levels[by][place] for place in within[by]]
        return pd.DataFrame(labels | tests)

    def _estimable(self, rows: np.ndarray) -> np.ndarray:
        """Rows over the kept coefficients, NaN where they would depend on what was dropped."""
        leak = np.abs(rows @ self._undetermined).max(axis=1, initial=0.0)
        determined = leak <= 1e-6 * np.abs(rows).max(axis=1)
        return np.where(determined[:, None], rows[:, self._kept], np.nan)

    def _t_tests(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        estimate = rows @ self._fit.beta
        variance, df = self._fit.satterthwaite(rows)
        se = np.sqrt(variance)
        t, reach = estimate / se, se * special.stdtrit(df, 0.975)
        tests = {"estimate": estimate, "se": se, "df": df, "t": t}
        p = 2 * special.stdtr(df, -np.abs(t))
        return tests | {"p": p, "ci_low": estimate - reach, "ci_high": estimate + reach}

    def _hypothesis(self, term: Term) -> np.ndarray:
        coding = self._coding
        if not self.aliased and coding.terms == [(), term] and set(term) <= set(self.levels):
            # The same hypothesis in the basis that lmerTest uses for a lone term; df depend on it.
            triangle = linalg.cholesky(coding.matrix.T @ coding.matrix)
            return (triangle / triangle.diagonal()[:, None])[1:]
        rows = coding.type3(term)
        if self.aliased and coding.containing(term) == [term]:
            # Empty cells take degrees of freedom from the highest interaction, but leave a test.
            rows = linalg.null_space((rows @ self._undetermined).round(9).T).T @ rows
        return self._estimable(rows)

    def _f_test(self, rows: np.ndarray) -> tuple[float, float, float, float]:
        """Fai and Cornelius's test: the hypothesis as independent t tests, with their df pooled."""
        if not len(rows) or np.isnan(rows).any():
            return np.nan, np.nan, np.nan, np.nan
        independent = np.linalg.eigh(rows @ self._fit.beta_covariance @ rows.T)[1].T @ rows
        variance, df = self._fit.satterthwaite(independent)
        f = np.mean((independent @ self._fit.beta) ** 2 / variance)
        if np.ptp(df) < 1e-8:
            den_df = df.mean()
        elif df.min() <= 2:
            den_df = 2.0
        else:
            mean = (df / (df - 2)).sum()
            den_df = 2 * mean / (mean - len(df))
        return len(df), den_df, f, special.fdtrc(len(df), den_df, f)


def _complete_rows(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    for name in columns:
        if name not in table:
            advice = suggestion(name, map(str, table.columns))
            raise InputError(f"the formula names '{name}', which is not a column. {advice}")
    rows = table[columns].dropna()
    if rows.empty:
        raise InputError("no row has a value in every column of the formula.")
    return rows


def _response(column: pd.Series) -> np.ndarray:
    y = pd.to_numeric(column, errors="coerce").to_numpy(float)
    if not np.isfinite(y).all():
        found = column[~np.isfinite(y)].iloc[0]
        raise InputError(f"the response '{column.name}' holds '{found}'. It must be numbers.")
    return y


def _grouping(rows: pd.DataFrame, term: Term) -> np.ndarray:
    codes = np.zeros(len(rows), dtype=int)
    for name in term:
        inner, levels = pd.factorize(rows[name])
        codes = pd.factorize(codes * len(levels) + inner)[0]
    if codes.max() in (0, len(rows) - 1):
        raise InputError(
            f"(1|{':'.join(term)}) has {'one row per level' if codes.max() else 'one level only'}, "
            "so its variance cannot be estimated. Remove it, or add data."
        )
    return codes


def _independent_columns(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns that earlier ones do not determine, and a basis of the matrix's null space."""
    triangle = linalg.qr(matrix, mode="r")[0][: matrix.shape[1]]
    basis, kept = triangle[:, :0], np.zeros(matrix.shape[1], dtype=bool)
    for place, column in enumerate(triangle.T):
        new = column - basis @ (basis.T @ column)
        new -= basis @ (basis.T @ new)  # a second pass removes the first one's rounding error
        if np.linalg.norm(new) > _RANK_TOLERANCE * np.linalg.norm(column):
            basis, kept[place] = np.column_stack([basis, new / np.linalg.norm(new)]), True
    if not kept.any():
        raise InputError("the fixed effects are all zero. Keep the intercept.")
    null = -np.eye(len(kept))[:, ~kept]
    null[kept] = np.linalg.solve(basis.T @ triangle[:, kept], basis.T @ triangle[:, ~kept])
    return kept, null / np.linalg.norm(null, axis=0)
