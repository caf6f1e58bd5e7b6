"""The x86-64 back end against `llc -O2`, on the same optimised IR: time to translate, time to run, and memory."""

import re
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from peers import TESTS, best_times

import treadle
from support.native import clang_ir, link, translate
from support.oracles import tool

PROGRAMS = [TESTS / f"cases/native/{name}.c" for name in ("sort", "hashes", "physics", "interpreter")]
LARGE = 150_000  # instructions


def llc(text):
    """Not by way of the tests' oracles, which remember their answers."""
    command = [tool("llc-22"), "-O2", "-relocation-model=pic", "-filetype=obj"]
    return subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout


def instruction_count(text):
    return sum(len(function.instructions()) for function in treadle.parse(text).definitions())


def repeated(text, instructions):
    """The module with copies of its functions, until it has that many instructions."""
    functions = "".join(re.findall(r"(?ms)^define .*?^}\n", text))
    copies = range(instructions // instruction_count(text))
    return text + "".join(re.sub(r"(?m)^(define [^@]*@)", rf"\1copy{number}.", functions) for number in copies)


def processor_time(program):
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    printed = subprocess.run([program], capture_output=True, check=True).stdout
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before, printed


def compare(name, text, folder):
    """llc's time to start is taken off, as treadle's is."""
    large, empty = repeated(text, 5000), 'target triple = "x86_64-linux"\n'
    ours, theirs, start = best_times(lambda: translate(large), lambda: llc(large), lambda: llc(empty), turns=3)
    programs = link(folder, [translate(text)], "ours"), link(folder, [llc(text)], "theirs")
    runs = [[processor_time(program) for program in programs] for _ in range(3)]
    assert len({printed for turn in runs for _, printed in turn}) == 1, f"{name} prints something else"
    running = min(turn[0][0] for turn in runs) / min(turn[1][0] for turn in runs)
    each, translating = 1e6 / instruction_count(large), ours / (theirs - start)
    print(f"{name:12} {ours * each:8.1f} {(theirs - start) * each:8.1f} {translating:12.2f} {running:8.2f}")
    return translating, running


def peak_megabytes(text, folder):
    path = Path(folder, "large.ll")
    path.write_text(text)
    script = (
        "import re, sys, treadle; from support.native import translate; translate(open(sys.argv[1]).read());"
        "print(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1])"
    )
    return int(subprocess.run([sys.executable, "-c", script, path], cwd=TESTS, capture_output=True).stdout) / 1000


def main():
    texts = {path.stem: clang_ir(path.read_text(), "-O2", "-DTURNS=10") for path in PROGRAMS}
    print(f"{'':12} {'us an instruction':>17} {'time, as a ratio to llc':>23}")
    print(f"{'program':12} {'treadle':>8} {'llc':>8} {'translating':>12} {'running':>8}")
    with tempfile.TemporaryDirectory() as folder:
        ratios = [compare(name, text, folder) for name, text in texts.items()]
        translating, running = (statistics.geometric_mean(column) for column in zip(*ratios, strict=True))
        print(f"geometric mean: translating {translating:.2f} (goal: 1), running {running:.2f} (goal: 1.5)")
        large = repeated(texts["interpreter"], LARGE)
        print(f"{instruction_count(large):,} instructions peak at {peak_megabytes(large, folder):.0f} MB (goal: 500)")


if __name__ == "__main__":
    main()
