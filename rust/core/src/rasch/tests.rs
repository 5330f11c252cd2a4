use rand::RngExt;

use super::symmetric::Symmetric;
use super::{Conditional, Rasch};
use crate::likelihood::checks::check_likelihood;
use crate::numeric::{Columns, Matrix, random};
use crate::testing::assert_close;

#[test]
fn derivatives_with_mixed_levels_gaps_and_weights() {
    let (levels, mut stream) = (vec![2, 4, 2, 3, 5], random::stream(1, 0));
    let mut answer =
        |count: usize| if stream.random_bool(0.25) { 255 } else { stream.random_range(0..count as u8) };
    let codes = Vec::from_iter(levels.iter().flat_map(|&count| [count; 40]).map(&mut answer));
    let weights = Vec::from_iter((0..40).map(|row| f64::from(row % 4) / 2.0));
    let model = Rasch { levels, start: (0..10).map(|j| f64::from(j).sin()).collect() };
    let likelihood = Conditional::new(&model, Columns::new(&codes, 40, 5), Some(&weights));
    check_likelihood(&likelihood, &model.start, Some(&weights));
}

#[test]
fn a_long_test_does_not_overflow() {
    // With equal items, γ(r) = εʳ n! / (r! (n − r)!), which is about 10¹²⁵² here.
    let (count, mut functions) = (2000, Symmetric::default());
    functions.fill((0..count).map(|_| &[1.0, 4.5][..]), 1000);
    let exact = 1000.0 * 4.5_f64.ln() + libm::lgamma(2001.0) - 2.0 * libm::lgamma(1001.0);
    assert_close(&functions.logs()[1000..], &[exact], 1e-12);
    let expected = functions.expected(&Matrix::from_fn(1, 1001, |_, total| f64::from(total == 1000)), false);
    assert_close(expected.as_slice(), &vec![0.5; count], 1e-10);
}
