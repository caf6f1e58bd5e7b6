"""All of libdevice to text, against llvm-dis."""

import subprocess
import sys
from functools import partial

from peers import LIBDEVICE, best_times


def main():
    commands = [[sys.executable, "-m", "treadle", "llvm-dis"], ["llvm-dis-22"]]
    runs = [
        partial(subprocess.run, [*command, LIBDEVICE, "-o", "-"], stdout=subprocess.DEVNULL, check=True)
        for command in commands
    ]
    own, peer = best_times(*runs, turns=5)
    print(f"libdevice to text, from the shell: {own:.3f} s, which is {own / peer:.2f} times llvm-dis-22's (goal: 5)")


if __name__ == "__main__":
    main()
