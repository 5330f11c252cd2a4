//! What the driver needs from a class model, and its data as the units of a mixture.

use super::{Component, Groups, Membership, Mixture, Solution};
use crate::control::Control;
use crate::error::Result;
use crate::estimate::multistart::{self, Record, Starts};
use crate::family::Patterns;
use crate::inference::Design;
use crate::numeric::Columns;
use crate::numeric::random::{Stream, pick};
use crate::numeric::simd::BLOCK;
use crate::parallel;

/// The data of any class model. The model says what the columns of `codes` and `values` are.
#[derive(Debug, Clone, Copy)]
pub struct Data<'a> {
    /// Rows × categorical variables, with `MISSING` for a gap.
    pub codes: Columns<'a, u8>,
    /// Rows × numeric variables, outcomes and predictors alike, with NaN for a gap.
    pub values: Columns<'a>,
    /// Unit `i` has the rows `bounds[i]..bounds[i + 1]`. Without them each row is a unit.
    pub bounds: Option<&'a [u32]>,
    /// One row per unit, as `Membership` takes them. There may be no columns.
    pub covariates: Columns<'a>,
    pub groups: Option<Groups<'a>>,
}

impl Data<'_> {
    /// Units of one row, without any columns.
    pub fn empty(n_units: usize) -> Self {
        let none = Columns::new(&[], n_units, 0);
        Self {
            codes: Columns::new(&[], n_units, 0),
            values: none,
            bounds: None,
            covariates: none,
            groups: None,
        }
    }

    pub fn n_units(&self) -> usize {
        self.covariates.rows()
    }

    /// The rows of some units.
    pub fn rows(&self, units: std::ops::Range<usize>) -> std::ops::Range<usize> {
        self.bounds.map_or(units.clone(), |bounds| bounds[units.start] as usize..bounds[units.end] as usize)
    }
}

/// An owned copy of the `codes` and `values` of some data.
#[derive(Debug, Clone)]
pub struct Outcomes {
    pub codes: Vec<u8>,
    pub values: Vec<f64>,
}

impl Outcomes {
    /// `data` with these in place of its own.
    pub fn within<'a>(&'a self, data: Data<'a>) -> Data<'a> {
        Data {
            codes: Columns::new(&self.codes, data.codes.rows(), data.codes.cols()),
            values: Columns::new(&self.values, data.values.rows(), data.values.cols()),
            ..data
        }
    }
}

/// Draws data from fitted parameters.
pub trait Simulate {
    /// Redraws the outcomes of each unit `i` from class `classes[i]`. `outcomes` comes as a copy of
    /// `data`, whose predictors and gaps stay. `params` are those of the component.
    fn simulate(
        &self,
        data: Data<'_>,
        n_classes: usize,
        params: &[f64],
        classes: &[usize],
        stream: &mut Stream,
        outcomes: &mut Outcomes,
    );
}

/// A compiled class model, for any number of classes. It holds no rows, and the meaning of its
/// parameters does not depend on the rows: any centring and scaling is part of the model.
pub trait Model: Simulate + Sized + Sync {
    type Component<'a>: Component
    where
        Self: 'a;

    /// The densities of the units of `data`, or only of the `distinct` rows if `patterns` gave any.
    /// `weights`, one per unit, are given only for a search, and may guide its starts.
    fn component<'a>(
        &'a self,
        data: Data<'a>,
        n_classes: usize,
        distinct: Option<&[usize]>,
        weights: Option<&[f64]>,
    ) -> Self::Component<'a>;

    /// The equal rows, if they are the cells of a contingency table.
    fn patterns(&self, _data: Data<'_>) -> Option<Patterns> {
        None
    }

    /// The best maximum for `units`, which are those of `data`. Only `PerGroup` has its own way.
    fn search<'a>(
        &'a self,
        _data: Data<'a>,
        units: &Units<'a, Self>,
        starts: Starts,
        control: &Control,
    ) -> Result<(Solution, Record)> {
        multistart::search(&units.mixture(), starts, control)
    }

    /// The rank that no data could supply, and the parameters (of a mixture without groups) that lack it.
    fn structural_deficiency(&self, _n_classes: usize) -> Result<(usize, Vec<usize>)> {
        Ok((0, Vec::new()))
    }
}

/// Data as the units of a mixture.
pub struct Units<'a, M: Model + 'a> {
    pub membership: Membership<'a>,
    pub component: M::Component<'a>,
    pub weights: Vec<f64>,
    /// Which rows became one unit, if any did.
    pub patterns: Option<Patterns>,
}

impl<'a, M: Model> Units<'a, M> {
    /// One unit for each of `data`.
    pub fn new(model: &'a M, n_classes: usize, data: Data<'a>, design: &Design) -> Self {
        Self {
            membership: Membership::of(data, n_classes),
            component: model.component(data, n_classes, None, None),
            weights: design.weights().unwrap_or_else(|| vec![1.0; data.n_units()]),
            patterns: None,
        }
    }

    /// Ready for a search: with starts that suit the data, and equal rows as one unit where possible.
    pub fn collapsed(model: &'a M, n_classes: usize, data: Data<'a>, design: &Design) -> Self {
        let weights = design.weights().unwrap_or_else(|| vec![1.0; data.n_units()]);
        let patterns = Membership::of(data, n_classes).is_constant().then(|| model.patterns(data)).flatten();
        let weights = patterns.as_ref().map(|patterns| patterns.totals(&weights)).unwrap_or(weights);
        let distinct = patterns.as_ref().map(|patterns| &patterns.first_row[..]);
        let component = model.component(data, n_classes, distinct, Some(&weights));
        Self { membership: Membership::of(data, n_classes), component, weights, patterns }
    }

    pub fn mixture(&self) -> Mixture<'_, M::Component<'a>> {
        Mixture::new(self.membership, &self.component, &self.weights)
    }
}

impl Membership<'_> {
    /// Draws the class of each unit from its priors, and then its outcomes from that class.
    /// `params` are those of the whole mixture, and `data` has this model's covariates.
    pub fn simulate(
        &self,
        model: &impl Simulate,
        data: Data<'_>,
        params: &[f64],
        stream: &mut Stream,
    ) -> Outcomes {
        let (logits, within) = params.split_at(self.n_params());
        let (mut priors, mut classes) = (self.priors(logits), Vec::with_capacity(data.n_units()));
        for units in parallel::blocks(0..data.n_units(), BLOCK) {
            self.fill(logits, units.clone(), &mut priors);
            classes
                .extend((0..units.len()).map(|i| pick(priors.shares.iter().map(|shares| shares[i]), stream)));
        }
        let mut outcomes =
            Outcomes { codes: data.codes.as_slice().to_vec(), values: data.values.as_slice().to_vec() };
        model.simulate(data, self.n_classes, within, &classes, stream, &mut outcomes);
        outcomes
    }
}
