//! The set of parameter vectors that a model allows.
//!
//! Fixed values and shared labels need no constraint: they are simply not separate parameters.

use serde::Deserialize;

use super::Expression;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Constraints {
    /// `(parameter, bound)` pairs.
    pub lower: Vec<(usize, f64)>,
    pub upper: Vec<(usize, f64)>,
    /// Expressions held at 0.
    pub equal: Vec<Expression>,
    /// Expressions held at or above 0.
    pub above: Vec<Expression>,
}

impl Constraints {
    /// The equalities, then the inequalities, each with whether it is an equality.
    pub fn general(&self) -> impl Iterator<Item = (&Expression, bool)> {
        self.equal.iter().map(|equal| (equal, true)).chain(self.above.iter().map(|above| (above, false)))
    }

    /// Each bound as `(parameter, bound, sign)`, meaning `sign · (parameter − bound) ≥ 0`.
    pub fn bounds(&self) -> impl Iterator<Item = (usize, f64, f64)> {
        let lower = self.lower.iter().map(|&(param, bound)| (param, bound, 1.0));
        lower.chain(self.upper.iter().map(|&(param, bound)| (param, bound, -1.0)))
    }

    /// The same set in other parameters: see [`Expression::substituted`]. Scales are positive.
    pub fn substituted(&self, replace: impl Fn(usize) -> (usize, f64)) -> Self {
        let bound = |&(param, bound): &(usize, f64)| (replace(param).0, bound / replace(param).1);
        let rule = |rule: &Expression| rule.substituted(&replace);
        Self {
            lower: self.lower.iter().map(bound).collect(),
            upper: self.upper.iter().map(bound).collect(),
            equal: self.equal.iter().map(rule).collect(),
            above: self.above.iter().map(rule).collect(),
        }
    }

    /// These and the `others`.
    pub fn and(mut self, others: Self) -> Self {
        self.lower.extend(others.lower);
        self.upper.extend(others.upper);
        self.equal.extend(others.equal);
        self.above.extend(others.above);
        self
    }

    /// Moves every parameter inside its bounds.
    pub fn clamp(&self, params: &mut [f64]) {
        for (param, bound, sign) in self.bounds() {
            if sign * (params[param] - bound) < 0.0 {
                params[param] = bound;
            }
        }
    }

    /// The parameters that sit on a bound.
    pub fn held(&self, params: &[f64]) -> Vec<usize> {
        let mut held: Vec<usize> = self
            .bounds()
            .filter(|&(param, bound, _)| params[param] == bound)
            .map(|(param, ..)| param)
            .collect();
        held.sort_unstable();
        held.dedup();
        held
    }

    /// Which of `count` parameters appear in a bound or a constraint.
    pub fn touched(&self, count: usize) -> Vec<bool> {
        let mut touched = vec![false; count];
        let general = self.general().flat_map(|(expression, _)| expression.params());
        general.chain(self.bounds().map(|(param, ..)| param)).for_each(|param| touched[param] = true);
        touched
    }
}
