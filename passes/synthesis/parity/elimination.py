"""The loops of greedy elimination, as plain Python that numba can also compile (see greedy.py).

CX(control, target) adds the control's parity to the target wire. In the coordinates of the wires, that
toggles the control in every term that includes the target; a term of weight 1 is on a wire.

`frame[0, wire]` marks the qubits that a wire holds, and `frame[1, wire]` the qubits that need the wire to
be rebuilt. Both are the identity when the network is complete, and their distance from it estimates the
gates that remain.

Sums are cast back to 32 bits at each step, which lets the compiler keep narrow vector lanes.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...algebra.masks import Bits
from .steps import Steps

type Words = NDArray[np.uint16]  # a column per term, `WORD` wires in each row
type TermTable = NDArray[np.int16]  # a column per term, with the rows below
type Index = Any  # an int, often cast to np.int64 so that numba compiles one version of each helper

WORD = 16
TERM, WEIGHT, KEY, IF_SHRUNK, IF_GROWN, TOGGLE = range(TABLE_ROWS := 6)
_BLOCKED = 30_000  # the key of a term that must wait for the next layer
_MAX_PAIRED_WIRES = 12  # of one term, since the number of pairs is quadratic
_MIN_GAIN = -(1 << 40)


def eliminate_terms(
    words: Words,
    table: TermTable,
    frame: Bits,
    prefix: Steps,
    steps: Steps,
    weight_gains: NDArray[np.int16],
    frame_weight: int,
    candidate_count: int,
    parallel: bool,
) -> int:
    """Reduce minimum-weight terms until each has been on a wire. Return the step count, or −1 if `steps` overflows.

    The CX gates of `prefix` are applied first. `weight_gains[w]` is the gain of taking a term from weight w to
    w − 1, and `frame_weight` that of correcting one bit of `frame`. Each CX is the best among `candidate_count`
    terms. With `parallel`, each round fills a layer from the terms whose wires are all unused.
    """
    keys, members = table[KEY], np.empty(frame.shape[1] + 1, np.int64)
    length: Index = np.int64(0)
    remaining, prefix_index = words.shape[1], 0
    while True:
        term = np.int64(0)
        while term < remaining:
            weight = table[WEIGHT, term]
            if weight > 1:
                keys[term] = weight
                table[IF_SHRUNK, term], table[IF_GROWN, term] = weight_gains[weight], -weight_gains[weight + 1]
                term += 1
                continue
            list_members(words, term, members)
            length = record_step(steps, length, np.int64(-1), members[0], np.int64(table[TERM, term]))
            remaining -= 1
            for word in range(len(words)):
                words[word, term] = words[word, remaining]
            table[TERM, term], table[WEIGHT, term] = table[TERM, remaining], table[WEIGHT, remaining]
        if length > len(steps):
            return -1
        if not remaining:
            return int(length)
        if prefix_index < len(prefix):
            control, target = np.int64(prefix[prefix_index, 0]), np.int64(prefix[prefix_index, 1])
            length = apply_cx(words, table, frame, remaining, steps, length, control, target)
            prefix_index += 1
            continue
        while True:
            min_weight = np.int16(_BLOCKED)
            for index in range(remaining):
                min_weight = min(min_weight, keys[index])
            if min_weight == _BLOCKED:
                break
            best_gain, selected_term, tried_count = _MIN_GAIN, np.int64(0), 0
            first_index = second_index = 0
            for index in range(remaining):
                if keys[index] == min_weight:
                    size = list_members(words, np.int64(index), members)
                    gain, first, second = find_best_pair(words, table, frame, remaining, members, size, frame_weight)
                    if gain > best_gain:
                        best_gain, selected_term, first_index, second_index = gain, np.int64(index), first, second
                    tried_count += 1
                    if tried_count == candidate_count:
                        break
            size = list_members(words, selected_term, members)
            for index in range(size):
                block_terms(words, keys, remaining, members[index])
            while True:
                length = apply_cx(
                    words, table, frame, remaining, steps, length, members[first_index], members[second_index]
                )
                size -= 2
                if size < 2 or not parallel:
                    break
                members[max(first_index, second_index)] = members[size + 1]
                members[min(first_index, second_index)] = members[size]
                _, first_index, second_index = find_best_pair(
                    words, table, frame, remaining, members, size, frame_weight
                )
            if not parallel:
                break


def restore_identity(frame: Bits, steps: Steps, length: Index, parallel: bool, eager: bool) -> int:
    """Append the CX gates that take `frame` to the identity. Return the new `length`, or −1 if `steps` overflows.

    Rounds of disjoint gates lower the frame's distance from the identity. Where none does, one step of
    Gauss–Jordan elimination clears a qubit from the other wires, and its wire is never a control again.
    With `eager`, gates that finish a wire go first.
    """
    wires = frame.shape[1]
    bonus = 8 * wires if eager and not parallel else 0  # A chain of finishing gates is short, but deep.
    # Per wire: its best gain as a target, the control for that, the round it was last used, and if cleared.
    gains, best_controls, used, cleared = np.zeros((4, wires), np.int64)
    for round_index in range(1, len(steps) + 2):
        if length > len(steps):
            break
        for wire in range(wires):
            gains[wire], best_controls[wire] = find_best_control(
                frame, np.int64(wire), used, cleared, round_index, bonus
            )
        max_gain = 0
        while True:
            target = np.int64(0)
            for wire in range(wires):
                if gains[wire] > gains[target]:
                    target = np.int64(wire)
            max_gain = max(max_gain, gains[target])
            if gains[target] <= 0 or (not parallel and 4 * gains[target] < 3 * max_gain):
                break
            control = best_controls[target]
            if used[control] == round_index:
                gains[target], best_controls[target] = find_best_control(
                    frame, target, used, cleared, round_index, bonus
                )
                continue
            length = record_step(steps, length, control, target, np.int64(-1))
            update_frame(frame, control, target)
            used[control] = used[target] = round_index
            gains[control] = gains[target] = 0
        if max_gain:
            continue
        qubit, min_errors = np.int64(-1), wires + 2
        for column in range(wires):
            error_count = 0
            for wire in range(wires):
                error_count += int(frame[0, wire, column] != (wire == column))
            if 0 < error_count < min_errors:
                qubit, min_errors = np.int64(column), error_count
        if qubit < 0:
            return int(length)
        for wire in range(wires):
            if frame[0, wire, qubit] and not frame[0, qubit, qubit] and not cleared[wire]:
                length = record_step(steps, length, np.int64(wire), qubit, np.int64(-1))
                update_frame(frame, np.int64(wire), qubit)
        for wire in range(wires):
            if frame[0, wire, qubit] and wire != qubit:
                length = record_step(steps, length, qubit, np.int64(wire), np.int64(-1))
                update_frame(frame, qubit, np.int64(wire))
        cleared[qubit] = 1
    return -1


def find_best_pair(
    words: Words,
    table: TermTable,
    frame: Bits,
    remaining: int,
    members: NDArray[np.int64],
    size: int,
    frame_weight: int,
) -> tuple[int, int, int]:
    """Return the gain of the best CX among `members[:size]`, and the indices of its control and target."""
    best_gain, control, target = _MIN_GAIN, 0, 0
    if_shrunk, if_grown = table[IF_SHRUNK], table[IF_GROWN]
    for first_index in range(min(size, _MAX_PAIRED_WIRES)):
        for second_index in range(first_index):
            first, second = members[first_index], members[second_index]
            firsts, first_bit = words[first // WORD], np.uint16(1 << first % WORD)
            seconds, second_bit = words[second // WORD], np.uint16(1 << second % WORD)
            forward_gain = backward_gain = np.int32(0)
            for term in range(remaining):
                in_first = np.uint16(firsts[term] & first_bit) != 0
                in_second = np.uint16(seconds[term] & second_bit) != 0
                shrunk, grown = if_shrunk[term], if_grown[term]
                forward_gain = np.int32(forward_gain + (shrunk if in_first else grown) * in_second)
                backward_gain = np.int32(backward_gain + (shrunk if in_second else grown) * in_first)
            gain = int(forward_gain) + frame_weight * compute_frame_gain(frame, first, second)
            if gain > best_gain:
                best_gain, control, target = gain, first_index, second_index
            gain = int(backward_gain) + frame_weight * compute_frame_gain(frame, second, first)
            if gain > best_gain:
                best_gain, control, target = gain, second_index, first_index
    return best_gain, control, target


def find_best_control(
    frame: Bits, target: Index, used: NDArray[np.int64], cleared: NDArray[np.int64], round_index: int, bonus: int
) -> tuple[int, int]:
    """Return the gain and the control of the CX onto `target` that brings `frame` nearest to the identity.

    One that leaves the target holding just its own qubit gains `bonus` more.
    """
    best_gain = best_control = 0
    for control in range(frame.shape[1]):
        if frame[0, target, control] and control != target and used[control] != round_index and not cleared[control]:
            gain = compute_frame_gain(frame, np.int64(control), target)
            finishes = bonus > 0
            for qubit in range(frame.shape[1]):
                if not finishes:
                    break
                finishes = frame[0, target, qubit] ^ frame[0, control, qubit] == (qubit == target)
            gain += bonus * int(finishes)
            if gain > best_gain:
                best_gain, best_control = gain, control
    return best_gain, best_control


def compute_frame_gain(frame: Bits, control: Index, target: Index) -> int:
    """Return the decrease in Hamming distance between `frame` and the identity after CX(`control`, `target`)."""
    gain = np.int32(0)
    for side in range(2):
        row, other = (control, target) if side else (target, control)
        changed, added = frame[side, row], frame[side, other]
        for qubit in range(len(added)):
            gain = np.int32(gain + 2 * (added[qubit] & changed[qubit]) - added[qubit])
        # On the diagonal the expected bit is 1.
        gain = np.int32(gain + 2 * added[row] - 4 * (added[row] & changed[row]))
    return int(gain)


def update_frame(frame: Bits, control: Index, target: Index) -> None:
    for side in range(2):
        row, other = (control, target) if side else (target, control)
        changed, added = frame[side, row], frame[side, other]
        for qubit in range(len(added)):
            changed[qubit] ^= added[qubit]


def apply_cx(
    words: Words,
    table: TermTable,
    frame: Bits,
    remaining: int,
    steps: Steps,
    length: Index,
    control: Index,
    target: Index,
) -> int:
    """Apply CX(`control`, `target`) to `words` and `frame`, and append it to `steps`."""
    controls, control_bit = words[control // WORD], np.uint16(1 << control % WORD)
    targets, target_bit = words[target // WORD], np.uint16(1 << target % WORD)
    weights, toggles = table[WEIGHT], table[TOGGLE]
    # Two passes, since the rows may be the same one, and a loop that might overlap is not vectorised.
    for term in range(remaining):
        toggles[term] = np.uint16(targets[term] & target_bit) != 0
    for term in range(remaining):
        weights[term] += toggles[term] * (-1 if np.uint16(controls[term] & control_bit) else 1)
        controls[term] ^= np.uint16(toggles[term]) * control_bit
    update_frame(frame, control, target)
    return record_step(steps, length, control, target, np.int64(-1))


def block_terms(words: Words, keys: NDArray[np.int16], remaining: int, wire: Index) -> None:
    row, bit = words[wire // WORD], np.uint16(1 << wire % WORD)
    for term in range(remaining):
        keys[term] = max(keys[term], np.int16(_BLOCKED if np.uint16(row[term] & bit) else 0))


def list_members(words: Words, term: Index, members: NDArray[np.int64]) -> int:
    size = 0
    for word in range(len(words)):
        remaining_bits, wire = int(words[word, term]), word * WORD
        while remaining_bits:
            members[size] = wire
            size += remaining_bits & 1
            remaining_bits >>= 1
            wire += 1
    return size


def record_step(steps: Steps, length: Index, control: Index, target: Index, term: Index) -> int:
    if length < len(steps):
        steps[length, 0], steps[length, 1], steps[length, 2] = control, target, term
    return length + 1


HELPERS = (
    find_best_pair,
    find_best_control,
    compute_frame_gain,
    update_frame,
    apply_cx,
    block_terms,
    list_members,
    record_step,
)
