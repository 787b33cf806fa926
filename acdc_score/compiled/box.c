#include "common.h"

/* Writes the start and the stop, along each axis, of the bytes that are not 0. Returns whether there are any.
   The first axis of `shape` is the fastest. */
EXPORTED int64_t find_box(const uint8_t *bytes, int64_t size, const int64_t *shape, int64_t n_axes,
                          int64_t *sides) {
    for (int64_t axis = 0; axis < n_axes; axis++) sides[2 * axis] = shape[axis], sides[2 * axis + 1] = 0;
    for (int64_t at = next_labelled(bytes, 0, size); at < size;) {
        for (int64_t axis = 0, rest = at; axis < n_axes; rest /= shape[axis++]) {
            sides[2 * axis] = smaller(sides[2 * axis], rest % shape[axis]);
            sides[2 * axis + 1] = larger(sides[2 * axis + 1], rest % shape[axis] + 1);
        }
        /* Up to the stop, the rest of this row can add nothing. */
        at = next_labelled(bytes, at - at % shape[0] + sides[1], size);
    }
    return sides[1] > 0;
}
