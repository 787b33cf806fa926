#include <stdbool.h>
#include <stdint.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#ifdef _WIN32
#define EXPORTED __declspec(dllexport)
#else
#define EXPORTED __attribute__((visibility("default")))
#endif

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "acdc-score needs a little-endian processor."
#endif

#define FAR __builtin_inf()

/* Python hands over each array with its size. A function checks the sizes before it relies on them. */
#define ARRAY(type, name) type *name, int64_t name##_bytes
#define LENGTH(name) (name##_bytes / (int64_t)sizeof *name)
#define REQUIRE(condition)                                                                                   \
    if (!(condition)) return INT64_MIN
/* A number that Python needs, and reads with `constant`. */
#define SHARE(name, value) EXPORTED const int64_t name = value

/* Of two sizes. It exceeds every length if one is negative, or if it overflows. */
static inline int64_t product(int64_t a, int64_t b) {
    int64_t both;
    return a < 0 || b < 0 || __builtin_mul_overflow(a, b, &both) ? INT64_MAX : both;
}

static inline int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t clamped(int64_t at, int64_t first, int64_t last) {
    return larger(first, smaller(at, last));
}

/* The 64 bits from any bit on, the lowest first. The word after that bit's must exist. */
static inline uint64_t bits_from(const uint64_t *words, int64_t bit) {
    const uint64_t *word = words + (bit >> 6);
    return word[0] >> (bit & 63) | word[1] << 1 << (63 - (bit & 63));
}

static inline uint64_t word_at(const uint8_t *bytes) {
    uint64_t word;
    __builtin_memcpy(&word, bytes, sizeof word);
    return word;
}

/* The first place from `at` on whose byte is not 0, or else `size`. */
static inline int64_t next_labelled(const uint8_t *bytes, int64_t at, int64_t size) {
    while (at + 32 <= size
           && !(word_at(bytes + at) | word_at(bytes + at + 8) | word_at(bytes + at + 16)
                | word_at(bytes + at + 24)))
        at += 32;
    for (; at + 8 <= size; at += 8)
        if (word_at(bytes + at)) return at + __builtin_ctzll(word_at(bytes + at)) / 8;
    while (at < size && !bytes[at]) at++;
    return at;
}
