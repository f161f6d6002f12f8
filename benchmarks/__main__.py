"""Time Blicket beside its peers. The exit status is 1 if a target is missed."""

import argparse
import sys

from benchmarks import (
    equations,
    families,
    forward,
    individuals,
    integration,
    learners,
    mixed_models,
    mixture,
    power,
    reference_game,
    waits,
)
from benchmarks.harness import OURS

BENCHMARKS = {
    "joint": integration.JOINT,
    "joint-exact": integration.JOINT_EXACT,
    "command": integration.COMMAND,
    "reference-game": reference_game.BENCHMARK,
    **equations.BENCHMARKS,
    "individuals": individuals.BENCHMARK,
    "forward": forward.BENCHMARK,
    "mixture": mixture.BENCHMARK,
    **learners.BENCHMARKS,
    **mixed_models.BENCHMARKS,
    **families.BENCHMARKS,
    **power.BENCHMARKS,
    **waits.BENCHMARKS,
}

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"of: {', '.join(BENCHMARKS)}")
parser.add_argument("--only", choices=[OURS, "peers"], help="time one side alone")
parser.add_argument("--small", action="store_true", help="only check that the benchmark runs")
options = parser.parse_args()
if unknown := set(options.names) - set(BENCHMARKS):
    parser.error(f"there is no benchmark {unknown.pop()}. Choose from {', '.join(BENCHMARKS)}.")
met = []
for name in options.names or BENCHMARKS:
    sides = BENCHMARKS[name].sides
    chosen = [side for side in sides if options.only in (None, OURS if side == OURS else "peers")]
    met.append(BENCHMARKS[name].run(chosen, options.small))
sys.exit(not all(met))
