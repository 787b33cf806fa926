#include "common.h"

/* Writes each value that occurs among `n_zeros` zeros and the sorted `lengths`, with how often it does.
   Returns how many values there are. */
EXPORTED int64_t tally(const double *lengths, int64_t n_lengths, int64_t n_zeros, double *values, int64_t *counts) {
    int64_t n_values = 0;
    if (n_zeros) values[0] = 0, counts[n_values++] = n_zeros;
    for (int64_t first = 0, end; first < n_lengths; first = end) {
        for (end = first + 1; end < n_lengths && lengths[end] == lengths[first];) end++;
        values[n_values] = lengths[first], counts[n_values++] = end - first;
    }
    return n_values;
}

/* Writes the tally of two tallies together, and returns how many values it has. */
EXPORTED int64_t merge_tallies(const double *values, const int64_t *counts, int64_t size, const double *other_values,
                               const int64_t *other_counts, int64_t other_size, double *all_values,
                               int64_t *all_counts) {
    int64_t n_values = 0;
    for (int64_t at = 0, other = 0; at < size || other < other_size; n_values++) {
        bool takes_own = at < size && !(other < other_size && other_values[other] < values[at]);
        bool takes_other = other < other_size && (!takes_own || other_values[other] == values[at]);
        all_values[n_values] = takes_own ? values[at] : other_values[other];
        all_counts[n_values] = (takes_own ? counts[at++] : 0) + (takes_other ? other_counts[other++] : 0);
    }
    return n_values;
}
