/* The surface of a set of voxels, which has one bit each in a flat array. */

#include "common.h"

typedef uint8_t Bytes __attribute__((ext_vector_type(16), aligned(1)));
typedef bool Bits __attribute__((ext_vector_type(16)));

/* One bit for each of 64 voxels: whether it holds the code. */
static inline uint64_t holding(const uint8_t *voxels, uint8_t code) {
    uint64_t word = 0;
    for (int part = 0; part < 4; part++) {
        Bits holds = __builtin_convertvector(((const Bytes *)voxels)[part] == code, Bits);
        word |= (uint64_t)__builtin_bit_cast(uint16_t, holds) << 16 * part;
    }
    return word;
}

/* Of the voxels that hold one of the codes, writes those that lack a neighbour, which lies one of `steps`
   away. Returns how many they are.

   `voxels` has a blank margin, and 64 bytes for each of `n_words`, of which the first and the last are blank.
   `inside` is room for as many words. */
EXPORTED int64_t find_surface(const uint8_t *voxels, int64_t n_words, const uint8_t *codes, int64_t n_codes,
                              const int64_t *steps, int64_t n_steps, uint64_t *inside, uint64_t *surface) {
    for (int64_t at = 0; at < n_words; at++) {
        inside[at] = 0;
        for (int64_t code = 0; code < n_codes; code++) inside[at] |= holding(voxels + 64 * at, codes[code]);
    }
    int64_t n_voxels = 0;
    for (int64_t at = 0; at < n_words; at++) {
        uint64_t interior = inside[at];
        for (int64_t neighbour = 0; interior && neighbour < n_steps; neighbour++)
            interior &= bits_from(inside, 64 * at + steps[neighbour]);
        surface[at] = inside[at] & ~interior;
        if (surface[at]) n_voxels += __builtin_popcountll(surface[at]);
    }
    return n_voxels;
}
