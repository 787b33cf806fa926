#include <stdbool.h>
#include <stdint.h>

#ifdef _WIN32
#define EXPORTED __declspec(dllexport)
#else
#define EXPORTED __attribute__((visibility("default")))
#endif

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "acdc-score needs a little-endian processor."
#endif

#define FAR __builtin_inf()

static inline int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t clamped(int64_t at, int64_t first, int64_t last) { return larger(first, smaller(at, last)); }

/* The 64 bits from any bit on, the lowest first. The word after that bit's must exist. */
static inline uint64_t bits_from(const uint64_t *words, int64_t bit) {
    const uint64_t *word = words + (bit >> 6);
    return word[0] >> (bit & 63) | word[1] << 1 << (63 - (bit & 63));
}
