//! Arithmetic on free parameters, for constraints and defined parameters.

use serde::Deserialize;

use crate::numeric::distributions::{normal_cdf, normal_pdf, normal_quantile};

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unary {
    Negate,
    Exp,
    Log,
    Sqrt,
    Abs,
    Sin,
    Cos,
    Tan,
    Atan,
    Tanh,
    Atanh,
    Pnorm,
    Qnorm,
    Dnorm,
    Plogis,
    Qlogis,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Min,
    Max,
}

/// One operation. Its operands are the positions of earlier steps.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Number(f64),
    Param(usize),
    Unary(Unary, usize),
    Binary(Binary, usize, usize),
}

/// Steps in order of evaluation; the last one is the result.
#[derive(Debug, Clone, Deserialize)]
pub struct Expression(pub Vec<Step>);

impl Unary {
    /// The value and its derivative.
    fn apply(self, x: f64) -> (f64, f64) {
        match self {
            Self::Negate => (-x, -1.0),
            Self::Exp => (x.exp(), x.exp()),
            Self::Log => (x.ln(), x.recip()),
            Self::Sqrt => (x.sqrt(), 0.5 / x.sqrt()),
            Self::Abs => (x.abs(), x.signum()),
            Self::Sin => (x.sin(), x.cos()),
            Self::Cos => (x.cos(), -x.sin()),
            Self::Tan => (x.tan(), x.cos().powi(-2)),
            Self::Atan => (x.atan(), (1.0 + x * x).recip()),
            Self::Tanh => (x.tanh(), x.cosh().powi(-2)),
            Self::Atanh => (x.atanh(), (1.0 - x * x).recip()),
            Self::Pnorm => (normal_cdf(x), normal_pdf(x)),
            Self::Qnorm if !(0.0..=1.0).contains(&x) => (f64::NAN, f64::NAN),
            Self::Qnorm => (normal_quantile(x), normal_pdf(normal_quantile(x)).recip()),
            Self::Dnorm => (normal_pdf(x), -x * normal_pdf(x)),
            Self::Plogis => ((1.0 + (-x).exp()).recip(), 0.25 / (0.5 * x).cosh().powi(2)),
            Self::Qlogis => ((x / (1.0 - x)).ln(), (x * (1.0 - x)).recip()),
        }
    }
}

impl Binary {
    /// The value and its two partial derivatives.
    fn apply(self, a: f64, b: f64) -> (f64, f64, f64) {
        match self {
            Self::Add => (a + b, 1.0, 1.0),
            Self::Subtract => (a - b, 1.0, -1.0),
            Self::Multiply => (a * b, b, a),
            Self::Divide => (a / b, b.recip(), -a / (b * b)),
            Self::Power => (a.powf(b), b * a.powf(b - 1.0), a.powf(b) * a.ln()),
            Self::Min | Self::Max if a.is_nan() => (a, 1.0, 0.0),
            Self::Min if a <= b => (a, 1.0, 0.0),
            Self::Max if a >= b => (a, 1.0, 0.0),
            Self::Min | Self::Max => (b, 0.0, 1.0),
        }
    }
}

impl Expression {
    /// Each step's value and its derivatives in its operands.
    fn trace(&self, params: &[f64]) -> Vec<(f64, f64, f64)> {
        let mut trace: Vec<(f64, f64, f64)> = Vec::with_capacity(self.0.len());
        for step in &self.0 {
            trace.push(match *step {
                Step::Number(value) => (value, 0.0, 0.0),
                Step::Param(index) => (params[index], 0.0, 0.0),
                Step::Unary(function, x) => {
                    let (value, slope) = function.apply(trace[x].0);
                    (value, slope, 0.0)
                }
                Step::Binary(function, a, b) => function.apply(trace[a].0, trace[b].0),
            });
        }
        trace
    }

    pub fn value(&self, params: &[f64]) -> f64 {
        self.trace(params)[self.0.len() - 1].0
    }

    /// The value and the gradient, by one backward sweep.
    pub fn evaluate(&self, params: &[f64]) -> (f64, Vec<f64>) {
        let (trace, last) = (self.trace(params), self.0.len() - 1);
        let mut gradient = vec![0.0; params.len()];
        let mut weights = vec![0.0; trace.len()];
        weights[last] = 1.0;
        for (position, step) in self.0.iter().enumerate().rev() {
            let (weight, (_, first, second)) = (weights[position], trace[position]);
            match *step {
                Step::Number(_) => {}
                Step::Param(index) => gradient[index] += weight,
                Step::Unary(_, x) => weights[x] += weight * first,
                Step::Binary(_, a, b) => {
                    weights[a] += weight * first;
                    weights[b] += weight * second;
                }
            }
        }
        (trace[last].0, gradient)
    }

    /// The same function of other parameters: `replace(i) = (j, s)` puts `s θⱼ` in place of `θᵢ`.
    pub fn substituted(&self, replace: impl Fn(usize) -> (usize, f64)) -> Self {
        let (mut steps, mut places) = (Vec::new(), Vec::<usize>::new());
        for &step in &self.0 {
            let step = match step {
                Step::Number(_) => step,
                Step::Param(param) => {
                    let (param, scale) = replace(param);
                    steps.extend([Step::Param(param), Step::Number(scale)]);
                    Step::Binary(Binary::Multiply, steps.len() - 2, steps.len() - 1)
                }
                Step::Unary(operation, x) => Step::Unary(operation, places[x]),
                Step::Binary(operation, a, b) => Step::Binary(operation, places[a], places[b]),
            };
            places.push(steps.len());
            steps.push(step);
        }
        Self(steps)
    }

    /// The distinct parameters that it uses.
    pub fn params(&self) -> Vec<usize> {
        let mut used: Vec<usize> = self
            .0
            .iter()
            .filter_map(|step| if let Step::Param(index) = step { Some(*index) } else { None })
            .collect();
        used.sort_unstable();
        used.dedup();
        used
    }
}

#[cfg(test)]
mod tests {
    use super::{Binary::*, Unary::*, *};
    use crate::testing::{assert_close, finite_differences};

    #[test]
    fn every_operation_has_the_right_gradient() {
        let unary = [
            Negate, Exp, Log, Sqrt, Abs, Sin, Cos, Tan, Atan, Tanh, Atanh, Pnorm, Qnorm, Dnorm, Plogis,
            Qlogis,
        ];
        for outer in [Add, Subtract, Multiply, Divide, Power, Min, Max] {
            for inner in unary {
                let steps =
                    [Step::Param(0), Step::Param(1), Step::Unary(inner, 1), Step::Binary(outer, 0, 2)];
                let (expression, params) = (Expression(steps.to_vec()), [0.7, 0.4]);
                let numerical = finite_differences(&params, |params| vec![expression.value(params)]);
                assert_close(&expression.evaluate(&params).1, numerical.as_slice(), 1e-7);
            }
        }
    }

    #[test]
    fn a_negative_number_can_be_squared() {
        let square = Expression(vec![Step::Param(0), Step::Number(2.0), Step::Binary(Power, 0, 1)]);
        assert_eq!(square.evaluate(&[-3.0]), (9.0, vec![-6.0]));
    }
}
