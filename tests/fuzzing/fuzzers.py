"""The fuzzers by name."""

from fuzzing import files, frames, sizes, texts

FUZZERS = {
    "models": texts.models,
    "formulas": texts.formulas,
    "priors": texts.priors,
    "files": files.trials,
    "frames": frames.trials,
    "rows": frames.new_rows,
    "methods": sizes.method_options,
    "options": sizes.options,
    "long": sizes.long_texts,
}
