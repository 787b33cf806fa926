#include "common.h"

/* Writes the start and the stop, along each axis, of the bytes that are not 0. Returns whether there are any.
   The first axis of `shape` is the fastest. */
EXPORTED int64_t find_box(ARRAY(const uint8_t, bytes), ARRAY(const int64_t, shape), ARRAY(int64_t, sides)) {
    int64_t size = 1, n_axes = LENGTH(shape);
    for (int64_t axis = 0; axis < n_axes; axis++) size = product(size, shape[axis]);
    REQUIRE(n_axes && LENGTH(bytes) == size && LENGTH(sides) == 2 * n_axes);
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
