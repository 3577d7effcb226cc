"""Prints the most stack that a function of the x86-64 agent and its callees can use, and then that chain of calls.

Usage: stack_depth.py IMAGE FUNCTION [LEFT-OUT-FUNCTION...]

A frame's size comes from the unwind data, and the calls from the disassembly. Recursion is an error, and so is a frame
or an indirect call that cannot be bounded.
"""
import functools
import re
import subprocess
import sys

RED_ZONE_BYTES = 128
# What each function that calls through a pointer can reach in a tick.
INDIRECT_CALLEES = {
    "step_rare": ["step", "defer"],
    "safe_memory_probe": [],  # Only a heap hook gives it a function to call.
    "in_flight_tear_down": ["slots_restore_all"],
}
# These run only in a heap hook, on the thread's own stack.
NOT_IN_TICKS = ["arch_section_leave", "arch_section_abort"]

image, entry, *left_out = sys.argv[1:]


def output_of(*command: str) -> list[str]:
    return subprocess.check_output([*command, image], text=True).splitlines()


def read_frame_sizes() -> dict[int, float]:
    """By each function's address, with its return address."""
    sizes: dict[int, float] = {}
    start = 0
    for line in output_of("readelf", "--debug-dump=frames-interp"):
        if match := re.search(r" FDE .* pc=(\w+)\.\.", line):
            start = int(match[1], 16)
            sizes[start] = 8
        elif " CIE" in line:
            start = 0
        elif start and (match := re.match(r"[0-9a-f]{16} (\w+)\+(\d+)", line)):
            sizes[start] = max(sizes[start], int(match[2]) if match[1] == "rsp" else float("inf"))
    return sizes


def growth_of(instruction: str) -> float:
    """The most that it can move the stack pointer down."""
    if instruction.startswith("push"):
        return 8
    if not instruction.endswith(",%rsp") or re.fullmatch(r"lea +-0x\w+\(%rbp\),%rsp", instruction):
        return 0
    match = re.fullmatch(r"(add|sub|and) +\$(0x\w+),%rsp", instruction)
    if not match:
        return float("inf")
    operand = int.from_bytes(int(match[2], 16).to_bytes(8, "little"), "little", signed=True)
    return max({"add": -operand, "sub": operand, "and": -operand - 8}[match[1]], 0)


names: dict[int, str] = {}
growths: dict[int, float] = {}
calls: dict[int, list[tuple[str, str]]] = {}
for text in output_of("objdump", "--disassemble", "--no-show-raw-insn"):
    if label := re.fullmatch(r"(\w+) <(.*)>:", text):
        current = int(label[1], 16)
        names[current], calls[current], growths[current] = label[2], [], 8
    elif branch := re.search(r":\t(call|j\w+)\s+(\S+)", text):
        calls[current].append((branch[1], branch[2]))
    elif names and ":\t" in text:
        growths[current] += growth_of(text.split(":\t")[1].strip())
# A function that aligns its stack has a frame pointer, and its unwind data then gives no size.
frame_sizes = {start: growths[start] if size == float("inf") else size for start, size in read_frame_sizes().items()}


def addresses_of(name: str) -> list[int]:
    return [address for address in names if names[address] == name] or sys.exit(f"there is no function {name}")


@functools.cache
def deepest(function: int) -> tuple[float, list[str]]:
    size = frame_sizes[function]
    chains: list[tuple[float, list[str]]] = [(size + RED_ZONE_BYTES, [])]
    for instruction, operand in calls[function]:
        if operand.startswith("*"):
            callees = [address for name in INDIRECT_CALLEES[names[function]] for address in addresses_of(name)]
        else:
            callees = [max(address for address in names if address <= int(operand, 16))]
        for callee in callees:
            if (callee != function or instruction == "call") and names[callee] not in left_out + NOT_IN_TICKS:
                below, chain = deepest(callee)
                # A jump to another function is a tail call, which this frame does not outlast.
                chains.append((below + (size if instruction == "call" else 0), chain))
    most, chain = max(chains)
    return most, [f"{names[function]}:{size}", *chain]


total, path = deepest(addresses_of(entry)[0])
print(total, *path)
