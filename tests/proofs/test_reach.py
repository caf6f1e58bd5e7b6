"""Every rule takes part in some claim that the other files here prove, and the manual has the counts."""

import builtins
import importlib
import re
from pathlib import Path

from support.prover.rules import REPORT, Reporter
from support.prover.sources import PACKAGE, import_sources, in_new_process

SUBJECTS = {
    "peepholes": "passes/scalar/instcombine/*.py",
    "reassociation": "passes/scalar/reassociate.py",
    "legaliser": "passes/legalise/*.py ir/expander.py",
    "division": "passes/scalar/division.py",
    "known_bits": "analysis/known_bits.py",
    "ptx": " ".join(
        f"formats/ptx/instructions/{name}.py" for name in ("bits", "comparisons", "conversions", "integers", "reals")
    ),
}
NO_RULES = ["passes/legalise/legality.py", "passes/legalise/pipeline.py"]  # they only say what is to be rewritten
MANUAL = Path(__file__).parents[2] / "docs/proofs.md"


def groups_of(subject):
    """Those of the subject's file here, or of all in its folder."""
    names = [f"{subject}.{path.stem}" for path in sorted(Path(__file__).with_name(subject).glob("test_*.py"))]
    modules = [importlib.import_module(f"proofs.{name}") for name in names or [f"test_{subject}"]]
    return {f"{each.__name__} {name}": group for each in modules for name, group in each.PROOFS.groups.items()}


def survey():
    """For each subject: its rules, each with how it is checked."""
    rules, files, edits, used = [], {}, {}, set()
    for subject, patterns in SUBJECTS.items():
        for path in (path for pattern in patterns.split() for path in PACKAGE.glob(pattern)):
            if (file := path.relative_to(PACKAGE).as_posix()) not in NO_RULES:
                files[file], edits[path] = subject, Reporter(file, rules).visit

    def report(number, result):
        if result is not None:
            used.add(number)
        return result

    setattr(builtins, REPORT, report)
    import_sources(edits)
    for file in files:
        importlib.import_module("treadle." + file.removesuffix(".py").removesuffix("/__init__").replace("/", "."))
    found = {}
    for subject in SUBJECTS:
        reached = {"proved": set(), "exhaustive": set()}
        for group in groups_of(subject).values():
            used.clear()
            for claim in group():
                if claim:
                    reached["exhaustive" if claim.reduced else "proved"] |= used
                used.clear()
        found[subject] = [
            [next((how for how in reached if number in reached[how]), "neither"), *rule]
            for number, rule in enumerate(rules)
            if files[rule.file] == subject
        ]
    return found


def test_every_rule_is_reached_and_counted():
    found, manual = in_new_process("proofs.test_reach", "survey"), MANUAL.read_text()
    excused = set(re.findall(r"(?m)^\| `([\w/]+\.py)`, `(\w+)` \|", manual))
    missed = [rule for rules in found.values() for how, *rule in rules if how == "neither"]
    unexcused = [f"{file}:{line}: {text}" for file, line, name, text in missed if (file, name) not in excused]
    assert not unexcused, "no proof or exhaustive test reaches:\n" + "\n".join(unexcused)
    assert excused == {(file, name) for file, _, name, _ in missed}
    rows = re.findall(r"(?m)^\|.*`(?:test_)?(\w+)(?:\.py|/)` \| (\d+) \| (\d+) \| (\d+) \|$", manual)
    assert {subject: [*map(int, counts)] for subject, *counts in rows} == {
        subject: [sum(rule[0] == how for rule in rules) for how in ("proved", "exhaustive", "neither")]
        for subject, rules in found.items()
    }
