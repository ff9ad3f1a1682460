"""The compiled loops of the beam search. Importing this module loads numba.

A parity is a mask over the wires. CX(control, target) toggles the control's bit in each mask that has the
target's bit, and a parity is on a wire when its mask has one bit. A search state is one row of masks:

    [0, n)     for each variable, the wires whose parity includes it; CX(c, t) acts on these as CX(t, c)
    [n, 2n)    for each variable, the wires whose XOR equals it
    [2n, ...)  the terms in the window, in order, or 0 once they have been on a wire

The first two parts are the frame. It is a permutation when each of its masks has one bit.
Sums are cast back to 32 bits at each step, which lets the compiler keep narrow vector lanes.
"""

import numpy as np
from numpy.typing import NDArray

from ...jit import compile_kernel

type Masks = NDArray[np.uint32]
type Integers = NDArray[np.int64]

DISTANCE_SHIFT = 24  # A table entry has the distance above this bit, and the toggles that reduce it below.
COST_COLUMNS = 64
LANES = 32  # Rows are padded to a multiple of this, so that no scalar remainder loop runs.

_BUCKETS = 1024
_REFILL_PERIOD = 4
_EXCLUDED = 1 << 60


@compile_kernel()
def fill_distance_table(neighbors: Masks, sizes: NDArray[np.uint8], table: Masks) -> None:
    """Fill `table` with each mask's CX distance from a single wire: 2·(Steiner tree size) − popcount − 1."""
    for mask in range(1, len(table)):
        size, is_connected = 0, mask & mask - 1 == 0
        for wire in range(len(neighbors)):
            if mask >> wire & 1:
                size += 1
                is_connected |= (sizes[mask ^ 1 << wire] < 255) & (neighbors[wire] & mask != 0)
        sizes[mask], table[mask] = size if is_connected else 255, size
    for wire in range(len(neighbors)):
        for start in range(0, len(table), 2 << wire):
            for mask in range(start, start + (1 << wire)):
                sizes[mask] = min(sizes[mask], sizes[mask + (1 << wire)])
    for mask in range(1, len(table)):
        sizes[mask] = 2 * sizes[mask] - table[mask] - 1
    for mask in range(1, len(table)):
        entry = np.int64(sizes[mask]) << DISTANCE_SHIFT
        for wire in range(len(neighbors)):
            entry |= np.int64(sizes[mask ^ 1 << wire] < sizes[mask]) << wire
        table[mask] = entry


@compile_kernel()
def anneal_placement(affinities: Integers, distances: Integers, placement: Integers, draws: Integers) -> None:
    """Minimise Σ affinities[placement[a], placement[b]] · distances[a, b] by threshold accepting over swaps.

    Each row of `draws` has the two wires of a swap, and the largest increase at which it is accepted.
    """
    for draw in range(len(draws)):
        first, second = draws[draw, 0], draws[draw, 1]
        change = 0
        for wire in range(len(placement)):
            if wire != first and wire != second:
                difference = (
                    affinities[placement[first], placement[wire]] - affinities[placement[second], placement[wire]]
                )
                change += difference * (distances[second, wire] - distances[first, wire])
        if change <= draws[draw, 2]:
            placement[first], placement[second] = placement[second], placement[first]


@compile_kernel()
def search_beam(
    table: Masks,
    moves: Integers,
    terms: Masks,
    costs: NDArray[np.int32],
    states: Masks,
    depths: Integers,
    keys: Integers,
    history: NDArray[np.int32],
    layer_cost: int,
    max_idle_steps: int,
) -> tuple[int, int]:
    """Search for CX gates from `moves` that put each of `terms` on a wire and end at a permutation.

    `states` and `depths` hold two generations of the beam, and start with one state at [0, 0]. `costs[row, d]` is
    the score of a mask at distance d: rows 0 and 1 for the frame, then one for each rank after the first unfinished
    term. Each CX layer adds `layer_cost`. After `max_idle_steps` without a finished term, a state may only reduce
    its nearest term.

    Returns the step count and the work done. The indices of the chosen moves are in `history[:, 0]`. The search
    also ends when `history` is full, or when no terms remain and the score has stopped decreasing.
    """
    _, width, row_length = states.shape
    wire_count, move_count = depths.shape[2], len(moves)
    first_slot = 2 * wire_count
    flat_costs = costs.ravel()
    offsets, ranks = np.zeros(row_length, np.int64), np.zeros(row_length, np.int64)
    entries, union = np.zeros(row_length, np.uint32), np.zeros(row_length, np.uint32)
    if_nearer, if_farther = np.zeros(row_length, np.int32), np.zeros(row_length, np.int32)
    scores, order = np.zeros(width * move_count, np.int64), np.zeros(width * move_count, np.int64)
    bucket_ends = np.zeros(_BUCKETS + 1, np.int64)
    # For each state: a linear hash of each wire's parity, the hash of the frame, and the steps since a finished term.
    hashes = np.zeros((2, width, wire_count + 2), np.int64)
    seen = np.zeros(8 * width + 1, np.int64)
    for wire in range(wire_count):
        hashes[0, 0, wire], offsets[wire_count + wire] = keys[wire], COST_COLUMNS
    state_count, slot_count, loaded, work, shift = 1, first_slot, 0, 0, 10
    best_score, best_step, best_state = _EXCLUDED, 0, 0

    for step in range(len(history) + 1):
        old, new = step & 1, ~step & 1
        if step % _REFILL_PERIOD == 0:
            # Remove the terms that every state has finished, and load the next ones in each state's coordinates.
            for slot in range(slot_count):
                union[slot] = 0
            for state in range(state_count):
                masks = states[old, state]
                for slot in range(slot_count):
                    union[slot] |= masks[slot]
            kept = first_slot
            for slot in range(first_slot, slot_count):
                if union[slot]:
                    union[kept], ranks[kept] = slot, ranks[slot]
                    kept += 1
            end = min(row_length, kept + len(terms) - loaded)
            for state in range(state_count if kept < max(end, slot_count) else 0):
                masks = states[old, state]
                for slot in range(first_slot, kept):
                    masks[slot] = masks[union[slot]]
                for slot in range(kept, max(end, slot_count)):
                    mask, term = 0, terms[loaded + slot - kept] if slot < end else 0
                    for wire in range(wire_count):
                        mask ^= masks[wire_count + wire] * (term >> wire & 1)
                    masks[slot] = mask if mask & mask - 1 else 0
            for slot in range(first_slot, end):
                ranks[slot] = ranks[slot] if slot < kept else loaded + slot - kept
                offsets[slot] = COST_COLUMNS * min(2 + ranks[slot] - ranks[first_slot], len(costs) - 1)
            slot_count, loaded = end, loaded + end - kept
        padded_count = (slot_count + LANES - 1) // LANES * LANES
        work += state_count * (padded_count + 2 * LANES) * (move_count + LANES)

        lowest = _EXCLUDED
        for state in range(state_count):
            masks, fronts = states[old, state], depths[old, state]
            score = frame_distance = depth = 0
            nearest = _EXCLUDED
            for slot in range(padded_count):
                entries[slot] = entry = table[masks[slot]]
                index = np.uint64(offsets[slot] + (entry >> DISTANCE_SHIFT))
                score += flat_costs[index]
                if_nearer[slot] = flat_costs[max(index, np.uint64(1)) - np.uint64(1)] - flat_costs[index]
                if_farther[slot] = flat_costs[index + np.uint64(1)] - flat_costs[index]
            for wire in range(wire_count):
                frame_distance += entries[wire] >> DISTANCE_SHIFT
                depth = max(depth, fronts[wire])
            if hashes[old, state, wire_count + 1] >= max_idle_steps or not frame_distance or not state:
                for slot in range(first_slot, slot_count):
                    if masks[slot]:
                        nearest = min(nearest, int(entries[slot] >> DISTANCE_SHIFT) << 32 | slot)
                is_finished = nearest == _EXCLUDED and loaded == len(terms)
                if is_finished and not frame_distance:
                    best_score, best_step, best_state = -1, step, state
                    break
                if not state and (not is_finished or score < best_score):
                    best_score, best_step, best_state = score if is_finished else _EXCLUDED, step, state
            is_forced = nearest < _EXCLUDED and hashes[old, state, wire_count + 1] >= max_idle_steps
            for move in range(move_count):
                control, target = moves[move, 0], moves[move, 1]
                if is_forced and not masks[nearest & 0xFFFFFF] >> target & entries[nearest & 0xFFFFFF] >> control & 1:
                    scores[state * move_count + move] = _EXCLUDED
                    continue
                control_bit, target_bit = np.uint32(1 << control), np.uint32(1 << target)
                change = np.int32(0)
                for slot in range(padded_count):
                    is_transposed = np.int32(slot) < np.int32(wire_count)
                    required = control_bit if is_transposed else target_bit
                    toggled = target_bit if is_transposed else control_bit
                    nearer, farther = if_nearer[slot], if_farther[slot]
                    delta = nearer if np.uint32(entries[slot] & toggled) else farther
                    change = np.int32(change + (delta if np.uint32(masks[slot] & required) else np.int32(0)))
                layer = max(fronts[control], fronts[target]) + 1
                total = score + change + layer_cost * max(depth, layer)
                scores[state * move_count + move] = total
                lowest = min(lowest, int(total))
        if best_score < 0 or step == len(history) or step > best_step + 2 * wire_count:
            break

        # A counting sort of the lowest scores. The bucket width adapts so that the beam fills about half of them.
        for bucket in range(_BUCKETS + 1):
            bucket_ends[bucket] = 0
        for candidate in range(state_count * move_count):
            scores[candidate] = min(scores[candidate] - lowest >> shift, _BUCKETS)
            if scores[candidate] < _BUCKETS:
                bucket_ends[scores[candidate] + 1] += 1
        for bucket in range(_BUCKETS):
            bucket_ends[bucket + 1] += bucket_ends[bucket]
        for candidate in range(state_count * move_count):
            if scores[candidate] < _BUCKETS:
                order[bucket_ends[scores[candidate]]] = candidate
                bucket_ends[scores[candidate]] += 1

        state_count = last_bucket = 0
        for position in range(bucket_ends[_BUCKETS]):
            parent, move = divmod(order[position], move_count)
            control, target = moves[move, 0], moves[move, 1]
            wire_hash = hashes[old, parent, target] ^ hashes[old, parent, control]
            frame_hash = hashes[old, parent, wire_count]
            frame_hash += keys[wire_count + target] * (wire_hash - hashes[old, parent, target])
            cell = (frame_hash >> 24 & 0xFFFFFFFF) * len(seen) >> 32
            if seen[cell] == frame_hash + step + 1:
                continue
            seen[cell] = frame_hash + step + 1
            masks, child = states[old, parent], states[new, state_count]
            control_bit, target_bit = np.uint32(1 << control), np.uint32(1 << target)
            finished = np.uint32(0)
            for slot in range(padded_count):
                child_mask = np.uint32(masks[slot] ^ (control_bit if np.uint32(masks[slot] & target_bit) else 0))
                finishes = np.uint32(masks[slot] == np.uint32(control_bit | target_bit))
                finished = np.uint32(finished + finishes)
                child[slot] = np.uint32(0) if finishes else child_mask
            for wire in range(wire_count):
                variable = masks[wire_count + wire]
                finished = np.uint32(finished - (masks[wire] == control_bit | target_bit))
                finished = np.uint32(finished - (variable == control_bit | target_bit))
                child[wire] = masks[wire] ^ (target_bit if masks[wire] & control_bit else 0)
                child[wire_count + wire] = variable ^ (control_bit if variable & target_bit else 0)
                hashes[new, state_count, wire] = hashes[old, parent, wire]
                depths[new, state_count, wire] = depths[old, parent, wire]
            layer = max(depths[old, parent, control], depths[old, parent, target]) + 1
            depths[new, state_count, control] = depths[new, state_count, target] = layer
            hashes[new, state_count, target], hashes[new, state_count, wire_count] = wire_hash, frame_hash
            hashes[new, state_count, wire_count + 1] = 0 if finished else hashes[old, parent, wire_count + 1] + 1
            history[step, state_count] = order[position]
            state_count, last_bucket = state_count + 1, scores[order[position]]
            if state_count == width:
                break
        shift = min(shift + 1, 24) if state_count < width else max(0, shift - (last_bucket < _BUCKETS // 4))

    for step in range(best_step - 1, -1, -1):
        best_state, history[step, 0] = divmod(history[step, best_state], move_count)
    return best_step, work
