//! A borrowed table of data, one contiguous column per variable.

/// Rows × variables, column-major. In floating-point tables NaN is a missing value.
#[derive(Debug, Clone, Copy)]
pub struct Columns<'a, T = f64> {
    values: &'a [T],
    rows: usize,
    cols: usize,
}

impl<'a, T> Columns<'a, T> {
    pub fn new(values: &'a [T], rows: usize, cols: usize) -> Self {
        assert_eq!(values.len(), rows * cols);
        Self { values, rows, cols }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn cols(&self) -> usize {
        self.cols
    }

    #[inline]
    pub fn col(&self, j: usize) -> &'a [T] {
        &self.values[j * self.rows..][..self.rows]
    }

    /// The first `cols` columns.
    pub fn first(&self, cols: usize) -> Self {
        Self::new(&self.values[..self.rows * cols], self.rows, cols)
    }

    /// A run of the columns.
    pub fn run(&self, cols: std::ops::Range<usize>) -> Self {
        Self::new(&self.values[self.rows * cols.start..self.rows * cols.end], self.rows, cols.len())
    }

    pub fn as_slice(&self) -> &'a [T] {
        self.values
    }
}
