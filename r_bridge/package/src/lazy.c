/* A raw vector whose bytes come from an R function, called when they are first needed.
 * Serializing it needs them, and writes an ordinary raw vector. So a fit costs nothing to keep. */

#include <R.h>
#include <Rinternals.h>
#include <R_ext/Altrep.h>
#include <R_ext/Rdynload.h>

static R_altrep_class_t lazy_class;

static SEXP content(SEXP x) {
    if (R_altrep_data2(x) == R_NilValue) {
        SEXP call = PROTECT(Rf_lang1(R_altrep_data1(x)));
        SEXP bytes = PROTECT(Rf_eval(call, R_BaseEnv));
        if (TYPEOF(bytes) != RAWSXP) Rf_error("the result could not be saved");
        R_set_altrep_data2(x, bytes);
        UNPROTECT(2);
    }
    return R_altrep_data2(x);
}

static R_xlen_t lazy_length(SEXP x) { return XLENGTH(content(x)); }

static void *lazy_pointer(SEXP x, Rboolean writable) { return RAW(content(x)); }

static SEXP lazy_raw(SEXP make) { return R_new_altrep(lazy_class, make, R_NilValue); }

static const R_CallMethodDef calls[] = {{"lazy_raw", (DL_FUNC)&lazy_raw, 1}, {NULL, NULL, 0}};

void R_init_latentia(DllInfo *dll) {
    lazy_class = R_make_altraw_class("lazy_raw", "latentia", dll);
    R_set_altrep_Length_method(lazy_class, lazy_length);
    R_set_altvec_Dataptr_method(lazy_class, lazy_pointer);
    R_registerRoutines(dll, NULL, calls, NULL, NULL);
    R_useDynamicSymbols(dll, FALSE);
}
