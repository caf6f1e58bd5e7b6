import numpy as np

OPCODES = "halt push load store dup swap add sub mul div rem and xor shr less jump jz".split()
PROGRAMS = [
    # greatest common divisor
    "load:1 jz:7 load:1 load:0 load:1 rem store:1 store:0 jump:-9 load:0 halt",
    # Collatz steps, which often runs out of fuel
    "push:1 load:1 less jz:19 load:2 push:1 add store:2 load:1 dup push:1 and jz:6 push:3 mul push:1 add store:1"
    " jump:-19 push:2 div store:1 jump:-23 load:2 halt",
    # a hash
    "load:0 push:-7654321 mul dup shr:15 xor push:1234567 mul load:1 swap sub halt",
    # a signed division, sometimes by zero
    "load:0 load:1 push:3 and push:2 sub push:7 mul div halt",
]


def assemble(text):
    return [(op, int(operand or 0)) for op, _, operand in (word.partition(":") for word in text.split())]


def interpret(program, inputs, fuel):
    stack, variables, pc = [], [*map(int, inputs), 0, 0], 0
    for used in range(1, fuel + 1):
        op, operand = program[pc]
        pc += 1
        if op == "halt":
            return stack[-1], used
        if op in ("push", "load", "dup"):
            stack.append(operand if op == "push" else variables[operand] if op == "load" else stack[-1])
        elif op == "store":
            variables[operand] = stack.pop()
        elif op == "swap":
            stack[-2:] = stack[-1], stack[-2]
        elif op == "shr":
            stack[-1] = stack[-1] % 2**32 >> operand
        elif op in ("jump", "jz"):
            pc += operand if op == "jump" or stack.pop() == 0 else 0
        else:
            b, a = stack.pop(), stack.pop()
            if b == 0 and op in ("div", "rem"):
                return -2, used
            q = int(a / b) if b else 0
            value = {
                "add": a + b,
                "sub": a - b,
                "mul": a * b,
                "div": q,
                "rem": a - q * b,
                "and": a & b,
                "xor": a ^ b,
                "less": int(a < b),
            }[op]
            stack.append((value + 2**31) % 2**32 - 2**31)
    return -1, fuel


def case(large=False):
    rng = np.random.default_rng(130)
    n, fuel, threads = (1 << 22, 1000, 128) if large else (150, 200, 64)
    programs = [assemble(p) for p in PROGRAMS]
    code = np.int32([operand << 8 | OPCODES.index(op) for p in programs for op, operand in p])
    entries = np.cumsum([0] + [len(p) for p in programs[:-1]]).astype(np.int32)
    inputs = rng.integers((-5000, 1), (5000, 60), (n, 2)).astype(np.int32)
    expected = {}
    if not large:
        results, steps = zip(*(interpret(programs[i % len(programs)], inputs[i], fuel) for i in range(n)), strict=True)
        expected = {4: np.int32(results), 5: np.int32(steps)}
    return {
        "kernel": "bytecode_vm",
        "grid": (-(-n // threads), 1, 1),
        "block": (threads, 1, 1),
        "shared": 0,
        "args": [
            code,
            entries,
            np.int32(len(programs)),
            inputs,
            np.full(n, 0x5A5A5A5A, np.int32),
            np.full(n, 0x5A5A5A5A, np.int32),
            np.int32(n),
            np.int32(fuel),
        ],
        "expected": expected,
        "rtol": 0.0,
        "atol": 0.0,
    }
