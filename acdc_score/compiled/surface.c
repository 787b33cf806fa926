/* The surface of a set of voxels, which has one bit each in a flat array. */

#include "common.h"

typedef uint8_t Bytes __attribute__((vector_size(16), aligned(1)));

/* One bit for each byte, which is 0 or 255. */
static inline uint64_t bits_of(Bytes flags) {
#ifdef __SSE2__
    return _mm_movemask_epi8((__m128i)flags);
#else
    /* Each byte keeps a bit of its own, and the product sums them in its highest byte. */
    typedef uint64_t Halves __attribute__((vector_size(16)));
    Halves own = (Halves)flags & 0x8040201008040201;
    return own[0] * 0x0101010101010101 >> 56 | own[1] * 0x0101010101010101 >> 56 << 8;
#endif
}

/* One bit for each of 64 voxels: whether it holds the code. */
static inline uint64_t holding(const uint8_t *voxels, uint8_t code) {
    uint64_t word = 0;
    for (int part = 0; part < 4; part++)
        word |= bits_of((Bytes)(((const Bytes *)voxels)[part] == code)) << 16 * part;
    return word;
}

/* Of the voxels that hold one of the codes, writes those that lack a neighbour, which lies one of `steps`
   away. Returns how many they are.

   `voxels` has a blank margin, and its first and last 64 are blank too. `inside` is room to work in. */
EXPORTED int64_t find_surface(ARRAY(const uint8_t, voxels), ARRAY(const uint8_t, codes),
                              ARRAY(const int64_t, steps), ARRAY(uint64_t, inside),
                              ARRAY(uint64_t, surface)) {
    int64_t n_words = LENGTH(surface), n_codes = LENGTH(codes), n_steps = LENGTH(steps), back = 0, ahead = 0;
    REQUIRE(LENGTH(voxels) == 64 * n_words && LENGTH(inside) == n_words);
    for (int64_t at = 0; at < n_steps; at++)
        back = smaller(back, steps[at] >> 6), ahead = larger(ahead, (steps[at] >> 6) + 1);
    for (int64_t at = 0; at < n_words; at++) {
        inside[at] = 0;
        for (int64_t code = 0; code < n_codes; code++) inside[at] |= holding(voxels + 64 * at, codes[code]);
    }
    int64_t n_voxels = 0;
    for (int64_t at = 0; at < n_words; at++) {
        uint64_t interior = inside[at];
        REQUIRE(!interior || (at + back >= 0 && at + ahead < n_words));
        for (int64_t neighbour = 0; interior && neighbour < n_steps; neighbour++)
            interior &= bits_from(inside, 64 * at + steps[neighbour]);
        surface[at] = inside[at] & ~interior;
        if (surface[at]) n_voxels += __builtin_popcountll(surface[at]);
    }
    return n_voxels;
}
