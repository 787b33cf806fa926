#include "common.h"

static inline uint64_t word_at(const uint8_t *bytes) {
    uint64_t word;
    __builtin_memcpy_inline(&word, bytes, sizeof word);
    return word;
}

/* The first place from `at` on whose byte is not 0, or else `size`. */
static inline int64_t next_labelled(const uint8_t *bytes, int64_t at, int64_t size) {
    while (at + 32 <= size
           && !(word_at(bytes + at) | word_at(bytes + at + 8) | word_at(bytes + at + 16) | word_at(bytes + at + 24)))
        at += 32;
    for (; at + 8 <= size; at += 8)
        if (word_at(bytes + at)) return at + __builtin_ctzll(word_at(bytes + at)) / 8;
    while (at < size && !bytes[at]) at++;
    return at;
}

/* Writes the start and the stop, along each axis, of the bytes that are not 0. Returns whether there are any.
   The first axis of `shape` is the fastest. */
EXPORTED int64_t find_box(const uint8_t *bytes, int64_t size, const int64_t *shape, int64_t n_axes, int64_t *sides) {
    for (int64_t axis = 0; axis < n_axes; axis++) sides[2 * axis] = shape[axis], sides[2 * axis + 1] = 0;
    for (int64_t at = next_labelled(bytes, 0, size); at < size;) {
        for (int64_t axis = 0, rest = at; axis < n_axes; rest /= shape[axis++]) {
            sides[2 * axis] = smaller(sides[2 * axis], rest % shape[axis]);
            sides[2 * axis + 1] = larger(sides[2 * axis + 1], rest % shape[axis] + 1);
        }
        at = next_labelled(bytes, at - at % shape[0] + sides[1], size); /* the rest of the row, up to the stop, is in */
    }
    return sides[1] > 0;
}
