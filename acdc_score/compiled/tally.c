#include "common.h"

/* Writes each value that occurs among `n_zeros` zeros and the sorted `lengths`, with how often it does.
   Returns how many values there are. */
EXPORTED int64_t tally(ARRAY(const double, lengths), int64_t n_zeros, ARRAY(double, values),
                       ARRAY(int64_t, counts)) {
    int64_t n_values = 0, n_lengths = LENGTH(lengths);
    REQUIRE(LENGTH(values) > n_lengths && LENGTH(counts) > n_lengths);
    if (n_zeros) values[0] = 0, counts[n_values++] = n_zeros;
    for (int64_t first = 0, end; first < n_lengths; first = end) {
        for (end = first + 1; end < n_lengths && lengths[end] == lengths[first];) end++;
        values[n_values] = lengths[first], counts[n_values++] = end - first;
    }
    return n_values;
}
