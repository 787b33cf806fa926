/* Connected pieces, by union-find on runs of voxels. */

#include "common.h"

typedef struct {
    int64_t start, stop;
} Run;

/* Writes the places where a mask differs from the byte before, with a 0 beyond either end. */
EXPORTED int64_t find_edges(ARRAY(const uint8_t, mask), ARRAY(int64_t, edges)) {
    uint64_t before = 0, bytes;
    int64_t at = 0, size = LENGTH(mask), n_edges = 0;
    for (; at + 8 <= size; at += 8, before = bytes >> 56) {
        bytes = word_at(mask + at);
        for (uint64_t changes = bytes ^ (bytes << 8 | before); changes;) {
            int byte = __builtin_ctzll(changes) / 8;
            REQUIRE(n_edges < LENGTH(edges));
            edges[n_edges++] = at + byte;
            changes &= ~(UINT64_C(0xff) << 8 * byte);
        }
    }
    for (; at <= size; at++, before = bytes) {
        bytes = at < size ? mask[at] : 0;
        if (bytes == before) continue;
        REQUIRE(n_edges < LENGTH(edges));
        edges[n_edges++] = at;
    }
    return n_edges;
}

static int64_t first_of_piece(int64_t *pieces, int64_t run) {
    while (pieces[run] != run) {
        pieces[run] = pieces[pieces[run]];
        run = pieces[run];
    }
    return run;
}

/* Writes each run's piece, as the number of that piece's first run. `row_steps` lead to the later rows that a
   row touches, and `reach` is 1 if runs that meet at a corner touch, or else 0. */
EXPORTED int64_t join_runs(ARRAY(const Run, runs), ARRAY(const int64_t, row_steps), int64_t reach,
                           ARRAY(int64_t, pieces)) {
    int64_t n_runs = LENGTH(runs), n_steps = LENGTH(row_steps);
    REQUIRE(LENGTH(pieces) == n_runs);
    for (int64_t run = 0; run < n_runs; run++) pieces[run] = run;
    for (const int64_t *step = row_steps; step < row_steps + n_steps; step++)
        for (int64_t run = 0, first = 0; run < n_runs; run++) {
            while (first < n_runs && runs[first].stop <= runs[run].start + *step - reach) first++;
            for (int64_t at = first; at < n_runs && runs[at].start < runs[run].stop + *step + reach; at++) {
                int64_t one = first_of_piece(pieces, run), other = first_of_piece(pieces, at);
                pieces[larger(one, other)] = smaller(one, other);
            }
        }
    for (int64_t run = 0; run < n_runs; run++) pieces[run] = pieces[pieces[run]];
    return 0;
}

/* Sets the voxels of the chosen runs. */
EXPORTED int64_t paint_runs(ARRAY(const Run, runs), ARRAY(const bool, is_chosen), ARRAY(bool, mask)) {
    REQUIRE(LENGTH(is_chosen) == LENGTH(runs));
    for (int64_t run = 0; run < LENGTH(runs); run++) {
        REQUIRE(runs[run].start >= 0 && runs[run].stop <= LENGTH(mask));
        if (is_chosen[run])
            for (int64_t at = runs[run].start, stop = runs[run].stop; at < stop; at++) mask[at] = true;
    }
    return 0;
}
