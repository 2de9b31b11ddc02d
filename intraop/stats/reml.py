"""Restricted maximum likelihood for random intercepts, with exact derivatives.

With V = I + Σ ratio_i Z_i Z_i', where a ratio is a grouping's variance over the residual one, and
P = V⁻¹ - V⁻¹X (X'V⁻¹X)⁻¹ X'V⁻¹, the profiled criterion and its derivatives need only

    rss = y'Py     u_i = Z_i'Py     W_ij = Z_i'PZ_j

The grouping with most levels is diagonal and is swept out first, so the cost is linear in its size.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import linalg, optimize, sparse

from intraop.datamodel.errors import InputError

MAX_CELLS = 20_000_000
_MAX_RATIO = 1e10
_MAX_STEPS = 100
_NO_RESIDUAL = "the model leaves no residual variance: the values are constant or fitted exactly."


@dataclass(frozen=True)
class Reml:
    """A fit. Its variance parameters are the non-zero ratios and the log residual variance."""

    beta: np.ndarray
    beta_covariance: np.ndarray
    beta_covariance_slopes: np.ndarray
    parameter_covariance: np.ndarray
    ratios: np.ndarray
    residual_variance: float
    criterion: float
    fitted: np.ndarray
    converged: bool

    def satterthwaite(self, contrasts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The variance and the degrees of freedom of each row's estimate."""
        variance = ((contrasts @ self.beta_covariance) * contrasts).sum(axis=1)
        slopes = ((contrasts @ self.beta_covariance_slopes) * contrasts).sum(axis=2)
        return variance, 2 * variance**2 / ((self.parameter_covariance @ slopes) * slopes).sum(0)


def fit_reml(x: np.ndarray, y: np.ndarray, groupings: Sequence[np.ndarray]) -> Reml:
    """`x` has full rank, and each grouping numbers its levels from 0."""
    # Orthonormal columns and a standardised response make the fit blind to units and offsets.
    basis, triangle = linalg.qr(x, mode="economic")
    ordinary = basis.T @ y
    residual = y - basis @ ordinary
    scale = float(np.linalg.norm(residual))
    if scale <= 1e-13 * np.linalg.norm(y):
        raise InputError(_NO_RESIDUAL)
    order = np.argsort([-codes.max() for codes in groupings], kind="stable")
    problem = _Problem(basis, residual / scale, [groupings[place] for place in order])
    point, converged = _minimise(problem)

    back = linalg.solve_triangular(triangle, np.eye(len(triangle)))
    variance = point.rss / problem.dof * scale**2
    fixed = problem.fixed
    solver = point.whitener.T @ point.whitener[:, fixed] @ back.T
    covariance = variance * back @ solver[fixed]
    loadings = [point.swept[:, :-1] @ solver, *(point.gram[s, :-1] @ solver for s in problem.rest)]
    # As in lmerTest, a variance estimated at zero adds no uncertainty.
    free = np.flatnonzero(point.ratios > 0)
    slopes = [variance * loadings[i].T @ loadings[i] for i in free]
    kept = np.append(free, len(groupings))
    curvature = point.joint_hessian()[np.ix_(kept, kept)]
    beta = back @ (ordinary + scale * point.solution[fixed])
    intercepts = zip(point.ratios, point.u, problem.groupings, strict=True)
    rescaling = 2 * (problem.dof * np.log(scale) + np.log(np.abs(triangle.diagonal())).sum())
    return Reml(
        beta=beta,
        beta_covariance=covariance,
        beta_covariance_slopes=np.array([*slopes, covariance]),
        parameter_covariance=2 * np.linalg.inv(curvature),
        ratios=point.ratios[np.argsort(order)],
        residual_variance=float(variance),
        criterion=float(point.criterion + rescaling),
        fitted=x @ beta + scale * sum(ratio * u[codes] for ratio, u, codes in intercepts),
        converged=converged,
    )


class _Problem:
    """Cross products of [the other groupings, X, y], within and between the first one's levels."""

    def __init__(self, x: np.ndarray, y: np.ndarray, groupings: list[np.ndarray]) -> None:
        n, sizes = len(y), [int(codes.max()) + 1 for codes in groupings]
        ends = np.cumsum([0, *sizes[1:], x.shape[1]])
        if sizes[0] * ends[-1] > MAX_CELLS:
            raise InputError(
                f"the largest grouping's {sizes[0]} levels times {ends[-1]} other columns are over "
                f"the limit of {MAX_CELLS:,}. Fit fewer levels."
            )
        self.groupings, self.dof = groupings, n - x.shape[1]
        *self.rest, self.fixed = (slice(a, b) for a, b in pairwise(ends))
        first, *others = (
            sparse.csr_array((np.ones(n), codes, np.arange(n + 1))) for codes in groupings
        )
        dense = np.column_stack([x, y])
        self.counts = np.bincount(groupings[0]).astype(float)
        self.sums = np.hstack([*((first.T @ z).toarray() for z in others), first.T @ dense])
        beside = [z.T @ dense for z in others]
        blocks = [
            [*((z.T @ other).toarray() for other in others), with_dense]
            for z, with_dense in zip(others, beside, strict=True)
        ]
        total = np.block([*blocks, [*(block.T for block in beside), dense.T @ dense]])
        self.within = total - self.sums.T @ (self.sums / self.counts[:, None])


class _Point:
    """The criterion and its derivatives at one set of ratios."""

    def __init__(self, problem: _Problem, ratios: np.ndarray) -> None:
        self.problem, self.ratios = problem, ratios
        inflation = 1 + ratios[0] * problem.counts
        self.diagonal = problem.counts / inflation
        self.swept = problem.sums / inflation[:, None]
        self.gram = problem.within + self.swept.T @ (problem.sums / problem.counts[:, None])
        scales, prior = np.ones(problem.fixed.stop), np.zeros(problem.fixed.stop)
        for ratio, levels in zip(ratios[1:], problem.rest, strict=True):
            scales[levels], prior[levels] = np.sqrt(ratio), 1.0
        try:
            factor = np.linalg.cholesky(
                scales * self.gram[:-1, :-1] * scales[:, None] + np.diag(prior)
            )
        except np.linalg.LinAlgError as error:
            raise InputError(_NO_RESIDUAL) from error
        self.whitener = linalg.lapack.dtrtri(factor, lower=True)[0] * scales
        explained = self.whitener @ self.gram[:-1, -1]
        self.solution = self.whitener.T @ explained
        self.rss = self.gram[-1, -1] - explained @ explained
        if self.rss <= 0 or ratios.max() > _MAX_RATIO:
            raise InputError(_NO_RESIDUAL)
        log_determinant = np.log(inflation).sum() + 2 * np.log(factor.diagonal()).sum()
        self.criterion = log_determinant + problem.dof * (
            1 + np.log(2 * np.pi * self.rss / problem.dof)
        )
        self._differentiate()

    def _differentiate(self) -> None:
        """Set traces (tr W_ii), squares (|u_i|²), norms (|W_ij|²) and forms (u_i'W_ij u_j)."""
        rest, n_rest = self.problem.rest, self.problem.fixed.start
        weights = np.append(-self.solution, 1.0)
        u_first, u_rest = self.swept @ weights, self.gram[:n_rest] @ weights
        self.u = [u_first, *(u_rest[levels] for levels in rest)]
        self.squares = np.array([u @ u for u in self.u])
        first = self.whitener @ self.swept[:, :-1].T
        others = self.whitener @ self.gram[:-1, :n_rest]
        w_mixed = self.swept[:, :n_rest] - first.T @ others
        w_rest = self.gram[:n_rest, :n_rest] - others.T @ others
        # W_00 = diag(diagonal) - first'first is never formed: it is the one large matrix.
        taken = (first**2).sum(axis=0)
        self.traces = np.array(
            [(self.diagonal - taken).sum(), *(w_rest[s, s].trace() for s in rest)]
        )
        self.norms, self.forms = np.empty((2, len(self.u), len(self.u)))
        self.norms[0, 0] = (
            self.diagonal @ (self.diagonal - 2 * taken) + ((first @ first.T) ** 2).sum()
        )
        self.forms[0, 0] = self.diagonal @ u_first**2 - ((first @ u_first) ** 2).sum()
        for j, columns in enumerate(rest, start=1):
            blocks = [w_mixed[:, columns], *(w_rest[rows, columns] for rows in rest[:j])]
            for i, block in enumerate(blocks):
                self.norms[i, j] = self.norms[j, i] = (block**2).sum()
                self.forms[i, j] = self.forms[j, i] = self.u[i] @ block @ self.u[j]

    def gradient(self) -> np.ndarray:
        return self.traces - self.problem.dof * self.squares / self.rss

    def information(self) -> np.ndarray:
        """The expected Hessian of the profiled criterion."""
        return self.norms - np.outer(self.traces, self.traces) / self.problem.dof

    def joint_hessian(self) -> np.ndarray:
        """The observed Hessian in the ratios and the log residual variance."""
        precision = self.problem.dof / self.rss
        hessian = np.full((len(self.u) + 1,) * 2, float(self.problem.dof))
        hessian[:-1, :-1] = 2 * precision * self.forms - self.norms
        hessian[-1, :-1] = hessian[:-1, -1] = precision * self.squares
        return hessian

    def step(self, *, newton: bool) -> np.ndarray:
        """Newton's step, or Fisher scoring's where that is not downhill, kept to ratios >= 0."""
        gradient, step = self.gradient(), np.zeros(len(self.u))
        free = np.flatnonzero((self.ratios > 0) | (gradient < 0))
        if not len(free):
            return step
        joint, block = self.joint_hessian(), np.ix_(free, free)
        hessian = (joint[:-1, :-1] - np.outer(joint[-1, :-1], joint[-1, :-1]) / joint[-1, -1])[
            block
        ]
        newton = newton and _is_definite(hessian, 1e-8)
        if not newton:
            hessian = self.information()[block]
            if not _is_definite(hessian, 1e-14):
                raise InputError(_NO_RESIDUAL)
        lower = np.linalg.cholesky(hessian)
        target = lower.T @ self.ratios[free] - np.linalg.solve(lower, gradient[free])
        step[free] = optimize.nnls(lower.T, target)[0] - self.ratios[free]
        if not newton and (step > -self.ratios).all():
            # Scoring in the variances themselves, which is exact at once for balanced data.
            longer = step / max(1 - self.traces @ step / self.problem.dof, 0.01)
            return longer if (longer >= -self.ratios).all() else step
        return step


def _is_definite(matrix: np.ndarray, tolerance: float) -> bool:
    if (matrix.diagonal() <= 0).any():
        return False
    scales = np.sqrt(matrix.diagonal())
    return bool(np.linalg.eigvalsh(matrix / np.outer(scales, scales))[0] > tolerance)


def _minimise(problem: _Problem) -> tuple[_Point, bool]:
    point = _Point(problem, np.ones(len(problem.groupings)))
    information = point.information()
    if (information.diagonal() < 1e-9).any() or not _is_definite(information, 1e-9):
        raise InputError(
            "the random intercepts cannot be told from each other, the fixed effects or the "
            "residual. Remove one, or add data."
        )
    for number in range(_MAX_STEPS):
        step = point.step(newton=number > 1)
        gain = -point.gradient() @ step
        if gain < 1e-15:
            return point, True
        for share in 0.5 ** np.arange(30):
            trial = _Point(problem, np.maximum(point.ratios + share * step, 0))
            # Close to the minimum the criterion's rounding error hides the gain.
            if trial.criterion < point.criterion or gain < 1e-6:
                break
        else:
            return point, bool(gain < 1e-3)
        point = trial
        if gain < 1e-9 and number > 1:
            return point, True
    return point, False
