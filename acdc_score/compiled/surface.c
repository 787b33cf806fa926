/* The surface of a set of voxels, which has one bit each in a flat array. */

#include "common.h"

/* Writes the voxels that lack a neighbour, which lies one of `steps` away, and returns how many they are.
   The set needs a blank margin, and a blank word at either end. */
EXPORTED int64_t keep_surface(const uint64_t *words, int64_t n_words, const int64_t *steps, int64_t n_steps,
                              uint64_t *surface) {
    int64_t n_voxels = 0;
    for (int64_t at = 0; at < n_words; at++) {
        uint64_t interior = words[at];
        for (int64_t neighbour = 0; interior && neighbour < n_steps; neighbour++)
            interior &= bits_from(words, 64 * at + steps[neighbour]);
        surface[at] = words[at] & ~interior;
        n_voxels += __builtin_popcountll(surface[at]);
    }
    return n_voxels;
}
