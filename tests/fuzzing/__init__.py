"""Seeded fuzzers. Whatever the input, a call gives a sound result or one of our own errors.

    cd tests && python -m fuzzing FUZZER COUNT [SEED]

Each fuzzer makes trials from a `random.Random` and a count. test_fuzzing.py runs a few of each, and
test_fuzz_findings.py keeps what longer runs have found.
"""
