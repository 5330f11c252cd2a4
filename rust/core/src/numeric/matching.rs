//! Pairs the rows of a square matrix with its columns.

use super::Matrix;

/// For each original class (a row of `overlap`), the new class that takes its place: the largest
/// overlaps first, then exchanges for as long as one raises the total.
pub fn matching(overlap: &Matrix) -> Vec<usize> {
    let size = overlap.rows();
    let mut pairs: Vec<(usize, usize)> = (0..size * size).map(|i| (i / size, i % size)).collect();
    pairs.sort_by(|&a, &b| overlap[b].total_cmp(&overlap[a]));
    let mut order = vec![usize::MAX; size];
    for &(old, new) in &pairs {
        if order[old] == usize::MAX && !order.contains(&new) {
            order[old] = new;
        }
    }
    let total = |a: usize, x: usize, b: usize, y: usize| overlap[(a, x)] + overlap[(b, y)];
    while let Some(&(a, b)) =
        pairs.iter().find(|&&(a, b)| total(a, order[b], b, order[a]) > total(a, order[a], b, order[b]))
    {
        order.swap(a, b);
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matching_does_better_than_the_largest_overlap_first() {
        let overlap = Matrix::from_vec(3, 3, vec![10.0, 9.0, 0.0, 0.0, 0.0, 5.0, 9.0, 1.0, 0.0]);
        assert_eq!(matching(&overlap), [2, 0, 1]);
    }
}
