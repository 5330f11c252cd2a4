//! Results as Python values: structs become dicts, and vectors and matrices NumPy arrays.

use latentia_core::numeric::Matrix;
use numpy::IntoPyArray;
use numpy::ndarray::{Array2, ShapeBuilder};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

pub trait Export: Sized {
    fn export(self, py: Python<'_>) -> PyResult<Py<PyAny>>;

    /// How a vector of these is exported: as a list, unless they are floats.
    fn export_all(values: Vec<Self>, py: Python<'_>) -> PyResult<Py<PyAny>> {
        values.into_iter().map(|value| value.export(py)).collect::<PyResult<Vec<_>>>()?.into_py_any(py)
    }
}

/// Exports a struct as a dict of the listed fields.
macro_rules! export_fields {
    ($type:ty { $($field:ident),* $(,)? }) => {
        impl $crate::export::Export for $type {
            fn export(self, py: Python<'_>) -> PyResult<Py<PyAny>> {
                let dict = pyo3::types::PyDict::new(py);
                $(dict.set_item(pyo3::intern!(py, stringify!($field)), $crate::export::Export::export(self.$field, py)?)?;)*
                Ok(dict.into_any().unbind())
            }
        }
    };
}
pub(crate) use export_fields;

macro_rules! export_plain {
    ($($type:ty),*) => {$(
        impl Export for $type {
            fn export(self, py: Python<'_>) -> PyResult<Py<PyAny>> {
                self.into_py_any(py)
            }
        }
    )*};
}
export_plain!(bool, usize, i64, String);

impl Export for f64 {
    fn export(self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        self.into_py_any(py)
    }

    fn export_all(values: Vec<Self>, py: Python<'_>) -> PyResult<Py<PyAny>> {
        values.into_pyarray(py).into_py_any(py)
    }
}

impl Export for Matrix {
    fn export(self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        if self.as_slice().is_empty() {
            // An empty vector's pointer dangles, and `numpy.einsum` reads one entry even then.
            return numpy::PyArray2::<f64>::zeros(py, [self.rows(), self.cols()], true).into_py_any(py);
        }
        let shape = (self.rows(), self.cols()).f();
        Array2::from_shape_vec(shape, self.into_vec())
            .expect("a matrix fills its shape")
            .into_pyarray(py)
            .into_py_any(py)
    }
}

impl<T: Export> Export for Vec<T> {
    fn export(self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        T::export_all(self, py)
    }
}

impl<T: Export> Export for Option<T> {
    fn export(self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        self.map_or(Ok(py.None()), |value| value.export(py))
    }
}

impl<A: Export, B: Export> Export for (A, B) {
    fn export(self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        (self.0.export(py)?, self.1.export(py)?).into_py_any(py)
    }
}
