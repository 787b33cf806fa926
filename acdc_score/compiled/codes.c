#include "common.h"

enum { BLOCK = 240 }; /* is counted in 8 bits, of which a processor adds 16 at once */

/* Writes to counts[code * n_rows + row] how many bytes of that row hold that one of `codes`. */
EXPORTED int64_t count_in_rows(ARRAY(const uint8_t, bytes), int64_t n_rows, int64_t size,
                               ARRAY(const uint8_t, codes), ARRAY(int64_t, counts)) {
    REQUIRE(LENGTH(bytes) == product(n_rows, size) && LENGTH(counts) == product(LENGTH(codes), n_rows));
    for (int64_t row = 0; row < n_rows; row++, bytes += size)
        for (int64_t code = 0; code < LENGTH(codes); code++) {
            int64_t total = 0;
            for (int64_t first = 0; first < size; first += BLOCK) {
                uint8_t count = 0;
                for (int64_t at = first, end = smaller(first + BLOCK, size); at < end; at++)
                    count += bytes[at] == codes[code];
                total += count;
            }
            counts[code * n_rows + row] = total;
        }
    return 0;
}

/* How many neighbours hold the codes `one` and `other`, in either order. The bytes are an array of the shape
   [n_outer][size][step], and neighbours lie along its middle axis. */
EXPORTED int64_t count_contacts(ARRAY(const uint8_t, bytes), int64_t n_outer, int64_t size, int64_t step,
                                int64_t one, int64_t other) {
    int64_t total = 0, length = product(size, step);
    REQUIRE(LENGTH(bytes) == product(n_outer, length));
    uint8_t a = one, b = other;
    for (int64_t outer = 0; outer < n_outer; outer++, bytes += length)
        for (int64_t first = step; first < length; first += BLOCK) {
            uint8_t count = 0;
            for (int64_t at = first, end = smaller(first + BLOCK, length); at < end; at++) {
                uint8_t here = bytes[at], before = bytes[at - step];
                count += ((here == a) & (before == b)) | ((here == b) & (before == a));
            }
            total += count;
        }
    return total;
}

/* Adds one to counts[row * n_columns + column] for each voxel whose row is not 0. */
EXPORTED int64_t count_pairs(ARRAY(const uint8_t, rows), ARRAY(const uint8_t, columns), int64_t n_columns,
                             ARRAY(int64_t, counts)) {
    int64_t size = LENGTH(rows);
    REQUIRE(LENGTH(columns) == size && LENGTH(counts) - 256 >= product(256, n_columns));
    for (int64_t at = next_labelled(rows, 0, size), end; at < size; at = next_labelled(rows, end, size)) {
        for (end = at + 1; end < size && rows[end] == rows[at] && columns[end] == columns[at];) end++;
        counts[rows[at] * n_columns + columns[at]] += end - at;
    }
    return 0;
}

/* Replaces each byte by its entry among the 256 of `table`, which leaves 0 as it is. Returns the largest. */
EXPORTED int64_t recode(ARRAY(uint8_t, bytes), ARRAY(const uint8_t, table)) {
    REQUIRE(LENGTH(table) == 256);
    int64_t at = 0, size = LENGTH(bytes);
    for (; at + 8 <= size; at += 8)
        if (word_at(bytes + at))
            for (int byte = 0; byte < 8; byte++) bytes[at + byte] = table[bytes[at + byte]];
    for (; at < size; at++) bytes[at] = table[bytes[at]];
    uint8_t largest = 0;
    for (at = 0; at < size; at++) largest = bytes[at] > largest ? bytes[at] : largest;
    return largest;
}
