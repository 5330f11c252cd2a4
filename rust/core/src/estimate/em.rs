//! EM, accelerated by squared extrapolation (SQUAREM; Varadhan and Roland, 2008, scheme S3).
//!
//! ```text
//! r = θ₁ − θ₀      v = θ₂ − 2θ₁ + θ₀      θ′ = θ₀ + 2αr + α²v      α = ‖r‖ / ‖v‖
//! ```
//!
//! One more EM step from `θ′` is kept if it beats `θ₁`; otherwise the cycle ends at `θ₂`.

use crate::control::Control;
use crate::error::{Feasible, Result};

/// A model with an EM algorithm.
pub trait EmStep: Sync {
    /// The log-likelihood at `params`, and the parameters after one E-step and M-step.
    /// The M-step need only point uphill: one that overshoots is shortened.
    fn step(&self, params: &[f64]) -> Feasible<(f64, Vec<f64>)>;

    /// Brings an extrapolated point back into the parameter space, which holds `anchor`.
    fn project(&self, params: &mut [f64], anchor: &[f64]);
}

/// A run of EM, which can be continued.
#[derive(Debug, Clone)]
pub struct Run {
    pub params: Vec<f64>,
    pub loglik: f64,
    /// E-steps after the first.
    pub iterations: usize,
    /// The EM step from `params`.
    next: Vec<f64>,
    /// The largest `α` allowed: it grows while long steps succeed.
    reach: f64,
    /// The rise in the last two cycles. The last may be small only because its extrapolation failed;
    /// if that succeeded, the one before is discounted.
    gains: [f64; 2],
}

impl Run {
    pub fn new(model: &impl EmStep, params: Vec<f64>) -> Feasible<Self> {
        let (loglik, next) = model.step(&params)?;
        Ok(Self { params, loglik, iterations: 0, next, reach: 4.0, gains: [f64::INFINITY; 2] })
    }

    /// Its whole state as numbers, to be sent elsewhere.
    pub fn packed(&self) -> Vec<f64> {
        [&[self.loglik, self.iterations as f64, self.reach][..], &self.gains, &self.params, &self.next]
            .concat()
    }

    /// The reverse of [`Self::packed`]; `None` for no numbers.
    pub fn unpacked(numbers: &[f64]) -> Option<Self> {
        let (&[loglik, iterations, reach, first, second], rest) = numbers.split_first_chunk()?;
        let (params, next) = rest.split_at(rest.len() / 2);
        let (params, next) = (params.to_vec(), next.to_vec());
        Some(Self { params, loglik, iterations: iterations as usize, next, reach, gains: [first, second] })
    }

    /// Whether the last two cycles each gained less than `tolerance`.
    pub fn settled(&self, tolerance: f64) -> bool {
        self.gains[0].max(self.gains[1]) < tolerance + 1e-15 * self.loglik.abs()
    }

    /// Continues until the run has settled or made `max_iter` iterations in all; `None` if it degenerates.
    pub fn climb(
        mut self,
        model: &impl EmStep,
        tolerance: f64,
        max_iter: usize,
        control: &Control,
    ) -> Result<Option<Self>> {
        while !self.settled(tolerance) && self.iterations < max_iter {
            control.check()?;
            let before = self.loglik;
            let Ok(is_full) = self.cycle(model, max_iter) else { return Ok(None) };
            self.gains = [self.gains[1] * if is_full { 0.03 } else { 1.0 }, self.loglik - before];
        }
        Ok(Some(self))
    }

    /// Returns whether the extrapolation succeeded at its full length.
    fn cycle(&mut self, model: &impl EmStep, max_iter: usize) -> Feasible<bool> {
        let origin = self.params.clone();
        self.plain_step(model, max_iter)?;
        if self.iterations + 2 > max_iter {
            return Ok(false);
        }
        let differences = || {
            (origin.iter().zip(&self.params).zip(&self.next))
                .map(|((start, first), second)| (start, first - start, second - 2.0 * first + start))
        };
        let (speed, turn) = differences().fold((0.0, 0.0), |(a, b), (_, r, v)| (a + r * r, b + v * v));
        let length = f64::sqrt(speed / turn).max(1.0).min(self.reach);
        let mut leap: Vec<f64> =
            differences().map(|(start, r, v)| start + length * (2.0 * r + length * v)).collect();
        model.project(&mut leap, &self.next);
        self.iterations += 2;
        match model.step(&leap).and_then(|(_, landing)| Ok((model.step(&landing)?, landing))) {
            Ok(((loglik, next), landing)) if loglik >= self.loglik => {
                (self.params, self.loglik, self.next) = (landing, loglik, next);
                let is_full = length < self.reach;
                self.reach = self.reach.max(4.0 * length);
                Ok(is_full)
            }
            _ => {
                self.reach = (length / 4.0).max(1.0);
                self.plain_step(model, max_iter).map(|()| false)
            }
        }
    }

    fn plain_step(&mut self, model: &impl EmStep, max_iter: usize) -> Feasible<()> {
        while self.iterations < max_iter {
            self.iterations += 1;
            let (loglik, next) = model.step(&self.next)?;
            if loglik >= self.loglik - 1e-12 * (1.0 + self.loglik.abs()) {
                self.params = std::mem::replace(&mut self.next, next);
                self.loglik = loglik;
                break;
            }
            self.next.iter_mut().zip(&self.params).for_each(|(next, now)| *next = now + 0.25 * (*next - now));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Moves this share of the way to the maximum at 0.
    struct Contraction(f64);

    impl EmStep for Contraction {
        fn step(&self, params: &[f64]) -> Feasible<(f64, Vec<f64>)> {
            Ok((-params[0].powi(2), vec![params[0] * (1.0 - self.0)]))
        }

        fn project(&self, _: &mut [f64], _: &[f64]) {}
    }

    fn climb(share: f64, max_iter: usize) -> Run {
        let (model, control) = (Contraction(share), Control::default());
        Run::new(&model, vec![1.0]).unwrap().climb(&model, 1e-14, max_iter, &control).unwrap().unwrap()
    }

    #[test]
    fn slow_steps_are_accelerated_and_long_ones_shortened() {
        assert!(climb(0.001, 40).loglik > -1e-14);
        assert!(climb(3.0, 200).loglik > -1e-12);
        (0..9).for_each(|max_iter| assert_eq!(climb(0.001, max_iter).iterations, max_iter));
    }
}
