#include "common.h"

enum { BLOCK = 1 << 15 }; /* is counted in 16 bits, of which a processor adds many at once */

/* Writes how many bytes of each row are not 0. */
EXPORTED void count_in_rows(const uint8_t *bytes, int64_t n_rows, int64_t size, int64_t *counts) {
    for (int64_t row = 0; row < n_rows; row++, bytes += size) {
        counts[row] = 0;
        for (int64_t first = 0; first < size; first += BLOCK) {
            uint16_t count = 0;
            for (int64_t at = first, end = smaller(first + BLOCK, size); at < end; at++)
                count += bytes[at] != 0;
            counts[row] += count;
        }
    }
}
