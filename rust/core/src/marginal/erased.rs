//! Any class model behind one type, so that the driver is compiled once and not for each model.
//! The price is one indirect call for each block of units.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use super::{Component, Data, Model, Outcomes, Simulate};
use crate::error::{Feasible, Result};
use crate::family::Patterns;
use crate::numeric::Matrix;
use crate::numeric::random::Stream;
use crate::numeric::simd::{self, Lane};
use crate::params::Constraints;

type Statistics = Box<dyn Any + Send>;
type Prepared<'a> = Box<dyn Kernels + 'a>;
pub type AnyComponent<'a> = Box<dyn Component<Prepared = Prepared<'a>, Statistics = Statistics> + 'a>;

/// `Model`, as far as it can be a trait object.
pub trait AnyModel: Simulate + Sync {
    fn erased<'a>(
        &'a self,
        data: Data<'a>,
        n_classes: usize,
        distinct: Option<&[usize]>,
        weights: Option<&[f64]>,
    ) -> AnyComponent<'a>;

    fn equal_rows(&self, data: Data<'_>) -> Option<Patterns>;

    fn deficiency(&self, n_classes: usize) -> Result<(usize, Vec<usize>)>;
}

impl<M: Model> AnyModel for M {
    fn erased<'a>(
        &'a self,
        data: Data<'a>,
        n_classes: usize,
        distinct: Option<&[usize]>,
        weights: Option<&[f64]>,
    ) -> AnyComponent<'a> {
        Box::new(Boxing(
            Arc::new(self.component(data, n_classes, distinct, weights)),
            std::marker::PhantomData,
        ))
    }

    fn equal_rows(&self, data: Data<'_>) -> Option<Patterns> {
        self.patterns(data)
    }

    fn deficiency(&self, n_classes: usize) -> Result<(usize, Vec<usize>)> {
        self.structural_deficiency(n_classes)
    }
}

pub struct Erased<'m>(pub &'m dyn AnyModel);

impl Model for Erased<'_> {
    type Component<'a>
        = AnyComponent<'a>
    where
        Self: 'a;

    fn component<'a>(
        &'a self,
        data: Data<'a>,
        n_classes: usize,
        distinct: Option<&[usize]>,
        weights: Option<&[f64]>,
    ) -> AnyComponent<'a> {
        self.0.erased(data, n_classes, distinct, weights)
    }

    fn patterns(&self, data: Data<'_>) -> Option<Patterns> {
        self.0.equal_rows(data)
    }

    fn structural_deficiency(&self, n_classes: usize) -> Result<(usize, Vec<usize>)> {
        self.0.deficiency(n_classes)
    }
}

impl Simulate for Erased<'_> {
    fn simulate(
        &self,
        data: Data<'_>,
        n_classes: usize,
        params: &[f64],
        classes: &[usize],
        stream: &mut Stream,
        outcomes: &mut Outcomes,
    ) {
        self.0.simulate(data, n_classes, params, classes, stream, outcomes);
    }
}

/// A component with what it has prepared for one parameter vector.
pub trait Kernels: Sync {
    fn add_log_densities(&self, units: Range<usize>, densities: &mut [Lane]);

    fn accumulate(&self, units: Range<usize>, weights: &[Lane], total: &mut Statistics);
}

impl<C: Component> Kernels for (Arc<C>, C::Prepared) {
    fn add_log_densities(&self, units: Range<usize>, densities: &mut [Lane]) {
        simd::dispatch(
            #[inline(always)]
            || self.0.add_log_densities(&self.1, units, densities),
        );
    }

    fn accumulate(&self, units: Range<usize>, weights: &[Lane], total: &mut Statistics) {
        let total = total.downcast_mut().expect(OWN);
        simd::dispatch(
            #[inline(always)]
            || self.0.accumulate(&self.1, units, weights, total),
        );
    }
}

const OWN: &str = "a component gets only the statistics that it made";

fn unboxed<T: 'static>(statistics: Statistics) -> T {
    *statistics.downcast().expect(OWN)
}

/// Passes on the methods of `Component` that involve neither of its types. One with a default must be
/// listed too, here and in `grouped.rs`.
macro_rules! forward {
    ($this:ident => $inner:expr) => {
        forward!($this => $inner;
            n_classes() -> usize;
            n_params() -> usize;
            n_copies() -> usize;
            simplices() -> Vec<Range<usize>>;
            lower_bounds() -> Vec<(usize, f64)>;
            constraints() -> Constraints;
            is_exchangeable() -> bool;
            is_streamed() -> bool;
            is_rough() -> bool;
            has_curvature() -> bool;
            states(params: &[f64]) -> Option<Matrix>;
            arranged(params: &[f64], like: Option<&[f64]>) -> Vec<f64>;
            is_degenerate(params: &[f64], totals: &[f64]) -> bool;
            start(stream: &mut Stream) -> Vec<f64>;
            scores(params: &[f64], units: Range<usize>, weights: &Matrix) -> Matrix;
            add_curvature(params: &[f64], units: Range<usize>, weights: &Matrix, total: &mut Matrix) -> ();
            item_moments(params: &[f64], units: Range<usize>, class: usize) -> Option<[Matrix; 2]>;
            reordered(params: &[f64], order: &[usize]) -> Vec<f64>;
        );
    };
    ($this:ident => $inner:expr; $($name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        $(fn $name(&self $(, $argument: $type)*) -> $result {
            let $this = self;
            $inner.$name($($argument),*)
        })*
    };
}

/// A component whose prepared values and statistics are boxed.
struct Boxing<'a, C>(Arc<C>, std::marker::PhantomData<&'a ()>);

impl<'a, C: Component + 'a> Component for Boxing<'a, C> {
    type Prepared = Prepared<'a>;
    type Statistics = Statistics;

    forward!(this => this.0);

    fn prepare(&self, params: &[f64]) -> Feasible<Prepared<'a>> {
        Ok(Box::new((Arc::clone(&self.0), self.0.prepare(params)?)))
    }

    fn add_log_densities(&self, prepared: &Prepared<'a>, units: Range<usize>, densities: &mut [Lane]) {
        prepared.add_log_densities(units, densities);
    }

    fn statistics(&self) -> Statistics {
        Box::new(self.0.statistics())
    }

    fn accumulate(
        &self,
        prepared: &Prepared<'a>,
        units: Range<usize>,
        weights: &[Lane],
        total: &mut Statistics,
    ) {
        prepared.accumulate(units, weights, total);
    }

    fn merge(&self, total: &mut Statistics, part: Statistics) {
        self.0.merge(total.downcast_mut().expect(OWN), unboxed(part));
    }

    fn maximize(&self, params: &[f64], statistics: Statistics) -> Feasible<Vec<f64>> {
        self.0.maximize(params, unboxed(statistics))
    }

    fn gradient(&self, params: &[f64], statistics: Statistics) -> Vec<f64> {
        self.0.gradient(params, unboxed(statistics))
    }

    fn diverging(&self, params: &[f64], statistics: Statistics) -> Feasible<Vec<Vec<f64>>> {
        self.0.diverging(params, unboxed(statistics))
    }
}

impl<'a> Component for AnyComponent<'a> {
    type Prepared = Prepared<'a>;
    type Statistics = Statistics;

    forward!(this => **this);
    forward!(this => **this;
        prepare(params: &[f64]) -> Feasible<Prepared<'a>>;
        add_log_densities(prepared: &Prepared<'a>, units: Range<usize>, densities: &mut [Lane]) -> ();
        statistics() -> Statistics;
        accumulate(prepared: &Prepared<'a>, units: Range<usize>, weights: &[Lane], total: &mut Statistics) -> ();
        merge(total: &mut Statistics, part: Statistics) -> ();
        maximize(params: &[f64], statistics: Statistics) -> Feasible<Vec<f64>>;
        gradient(params: &[f64], statistics: Statistics) -> Vec<f64>;
        diverging(params: &[f64], statistics: Statistics) -> Feasible<Vec<Vec<f64>>>;
    );
}
