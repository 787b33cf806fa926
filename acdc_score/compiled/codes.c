#include "common.h"

enum { BLOCK = 1 << 15 }; /* is counted in 16 bits, of which a processor adds many at once */

/* Writes how many bytes of each row are not 0. */
EXPORTED int64_t count_in_rows(ARRAY(const uint8_t, bytes), int64_t size, ARRAY(int64_t, counts)) {
    REQUIRE(LENGTH(bytes) == product(LENGTH(counts), size));
    for (int64_t row = 0; row < LENGTH(counts); row++, bytes += size) {
        counts[row] = 0;
        for (int64_t first = 0; first < size; first += BLOCK) {
            uint16_t count = 0;
            for (int64_t at = first, end = smaller(first + BLOCK, size); at < end; at++)
                count += bytes[at] != 0;
            counts[row] += count;
        }
    }
    return 0;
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

/* Replaces each byte by its entry among the 256 of `table`, which leaves 0 as it is. */
EXPORTED int64_t recode(ARRAY(uint8_t, bytes), ARRAY(const uint8_t, table)) {
    REQUIRE(LENGTH(table) == 256);
    int64_t at = 0, size = LENGTH(bytes);
    for (; at + 8 <= size; at += 8)
        if (word_at(bytes + at))
            for (int byte = 0; byte < 8; byte++) bytes[at + byte] = table[bytes[at + byte]];
    for (; at < size; at++) bytes[at] = table[bytes[at]];
    return 0;
}
