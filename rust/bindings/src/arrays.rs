//! NumPy arrays lent to a job without a copy.

use latentia_core::inference::Design;
use latentia_core::numeric::{Columns, Matrix};
use numpy::{Element, PyArrayDyn, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// A column-major array of one or two dimensions, kept alive for as long as a job may read it.
///
/// An interrupted job outlives the call that started it, so a borrow would not do.
pub struct Array<T> {
    _owner: Py<PyArrayDyn<T>>,
    start: *const T,
    rows: usize,
    cols: usize,
}

// SAFETY: the array is only read, and `_owner` keeps its memory in place. The Python layer passes
// arrays of its own making, which nothing writes to while a job runs.
unsafe impl<T: Sync> Send for Array<T> {}
unsafe impl<T: Sync> Sync for Array<T> {}

impl<T: Element> FromPyObject<'_, '_> for Array<T> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let array = object.cast::<PyArrayDyn<T>>()?;
        let (rows, cols) = match *array.shape() {
            [rows] => (rows, 1),
            [rows, cols] => (rows, cols),
            _ => return Err(PyValueError::new_err("expected one or two dimensions")),
        };
        if !(array.is_fortran_contiguous() && array.is_aligned()) {
            return Err(PyValueError::new_err("expected an aligned column-major array"));
        }
        Ok(Self { start: array.data(), _owner: array.to_owned().unbind(), rows, cols })
    }
}

impl<T> Array<T> {
    pub fn as_slice(&self) -> &[T] {
        // SAFETY: `extract` checked that the array is aligned and contiguous, with this many entries.
        unsafe { std::slice::from_raw_parts(self.start, self.rows * self.cols) }
    }

    pub fn columns(&self) -> Columns<'_, T> {
        Columns::new(self.as_slice(), self.rows, self.cols)
    }
}

impl Array<f64> {
    pub fn to_matrix(&self) -> Matrix {
        Matrix::from_vec(self.rows, self.cols, self.as_slice().to_vec())
    }
}

/// `left · right`. Unlike NumPy's, it starts no threads, whose number would change the rounding.
#[pyfunction]
pub fn matrix_product(py: Python<'_>, left: Array<f64>, right: Array<f64>) -> PyResult<Py<PyAny>> {
    if left.cols != right.rows {
        return Err(PyValueError::new_err("the matrices do not conform"));
    }
    crate::export::Export::export(py.detach(|| left.to_matrix().dot(&right.to_matrix())), py)
}

/// The attributes of `latentia.data.design.Design`.
#[derive(FromPyObject)]
pub struct DesignArrays {
    sampling: Option<Array<f64>>,
    frequency: Option<Array<f64>>,
    cluster: Option<Array<u32>>,
    strata: Option<Array<u32>>,
    groups: Option<Array<u32>>,
}

impl DesignArrays {
    pub fn design(&self) -> Design<'_> {
        Design {
            sampling: self.sampling.as_ref().map(Array::as_slice),
            frequency: self.frequency.as_ref().map(Array::as_slice),
            cluster: self.cluster.as_ref().map(Array::as_slice),
            strata: self.strata.as_ref().map(Array::as_slice),
            groups: self.groups.as_ref().map(Array::as_slice),
        }
    }
}
