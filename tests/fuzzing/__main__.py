"""A long run of one fuzzer. Each failure is printed as a call of that fuzzer's module, which repeats it."""

import argparse
import collections
import random
import sys

from fuzzing.fuzzers import FUZZERS
from fuzzing.harness import outcomes

parser = argparse.ArgumentParser("python -m fuzzing", description=__doc__)
parser.add_argument("fuzzer", choices=FUZZERS)
parser.add_argument("count", type=int)
parser.add_argument("seed", type=int, nargs="?", default=1)
given, verdicts = parser.parse_args(), collections.Counter()
for outcome in outcomes(list(FUZZERS[given.fuzzer](random.Random(given.seed), given.count))):
    verdicts[outcome.verdict] += 1
    if outcome.verdict == "failed":
        print(f"{outcome.name}\n    {outcome.message}")
print(dict(verdicts))
sys.exit(verdicts["failed"] > 0)
