//! The main kernels on one thread, beside the processor's peak: `cargo bench -p latentia-core`.

use std::hint::black_box;
use std::time::Instant;

use latentia_core::numeric::simd::{self, BLOCK, Lane};
use latentia_core::numeric::{Cholesky, Matrix, dot};
use pulp::{Arch, Simd, WithSimd};

/// The least time of a call, in nanoseconds.
fn time<T>(mut work: impl FnMut() -> T) -> f64 {
    let (start, mut least) = (Instant::now(), f64::INFINITY);
    while start.elapsed().as_secs_f64() < 0.5 {
        let began = Instant::now();
        black_box(work());
        least = least.min(began.elapsed().as_nanos() as f64);
    }
    least
}

/// Independent chains of fused multiply-adds, all in registers. It returns their number of operations.
struct Peak;

impl WithSimd for Peak {
    type Output = f64;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> f64 {
        let (factor, steps) = (simd.splat_f64s(black_box(0.5)), 100_000);
        let mut chains = black_box([factor; 12]);
        for _ in 0..steps {
            for chain in &mut chains {
                *chain = simd.mul_add_f64s(*chain, factor, factor);
            }
        }
        (2 * steps * size_of_val(black_box(&{ chains })) / size_of::<f64>()) as f64
    }
}

/// The time of a kernel for each value of a block that stays in the cache.
macro_rules! per_value {
    ($lanes:ident => $kernel:expr) => {{
        let given = [Lane::from_fn(|i| 0.5 + i as f64 / 64.0); 16];
        let once = || {
            simd::dispatch(
                #[inline(always)]
                || {
                    for _ in 0..100 {
                        let mut $lanes = black_box(given);
                        $kernel;
                        black_box(&$lanes);
                    }
                },
            )
        };
        time(once) / (100 * given.len() * BLOCK) as f64
    }};
}

#[inline(always)]
fn apply(lanes: &mut [Lane], function: impl Fn(f64) -> f64) {
    for lane in lanes {
        for i in 0..BLOCK {
            lane[i] = function(lane[i]);
        }
    }
}

fn main() {
    let peak = Arch::new().dispatch(Peak) / time(|| Arch::new().dispatch(Peak));
    println!("Peak: {peak:.0} GFLOP/s\n\n| Kernel | Time | GFLOP/s | Share of the peak |\n|---|--:|--:|--:|");
    let row = |name: &str, operations: f64, nanoseconds: f64| {
        let rate = operations / nanoseconds;
        println!("| {name} | {nanoseconds:.2} ns | {rate:.0} | {:.0}% |", 100.0 * rate / peak);
    };
    let filled =
        |rows, cols| Matrix::from_fn(rows, cols, |i, j| ((i * 31 + j * j * 17) % 101) as f64 / 101.0);
    let (tall, square) = (filled(4096, 100), filled(500, 500));
    row("Product of two matrices of order 500", 2.0 * 500f64.powi(3), time(|| square.dot(&square)));
    row("Cross-products, 4,096 rows of 100", 4096.0 * 100.0 * 101.0, time(|| tall.gram()));
    for size in [500, 20] {
        let matrix = filled(size, size).gram().plus(1.0, &Matrix::identity(size));
        let operations = (size as f64).powi(3) / 3.0;
        row(&format!("Cholesky, order {size}"), operations, time(|| Cholesky::new(matrix.clone())));
    }
    // The operations are the additions, multiplications and divisions in the source.
    row("exp, a value", 33.0, per_value!(lanes => apply(&mut lanes, simd::exp)));
    row("ln, a value", 29.0, per_value!(lanes => apply(&mut lanes, simd::ln)));
    row("Softmax of 16 classes, a value", 38.0, per_value!(lanes => black_box(simd::softmax(&mut lanes))));
    let long = vec![1.0; 20_000_000];
    println!("\nReading 160 MB: {:.0} GB/s", size_of_val(&long[..]) as f64 / time(|| dot(&long, &long)));
}
