/* One axis of an exact distance transform, as the lower envelope of parabolas.

   The method is that of Felzenszwalb and Huttenlocher 2012 (doi:10.4086/toc.2012.v008a019). */

#include "common.h"

typedef struct {
    double place, height, lowest_from;
} Parabola;
SHARE(parabola_bytes, sizeof(Parabola));

static void spread_in_line(double *line, int64_t size, int64_t stride, double weight, Parabola *envelope) {
    int64_t count = 0;
    for (int64_t at = 0; at < size; at++) {
        Parabola next = {at, line[at * stride], -FAR};
        if (!(next.height < FAR)) continue;
        for (; count; count--) {
            Parabola last = envelope[count - 1];
            double crossing =
                ((next.height - last.height) / (weight * (at - last.place)) + at + last.place) / 2;
            if (crossing > last.lowest_from) {
                next.lowest_from = crossing;
                break;
            }
        }
        envelope[count++] = next;
    }
    for (int64_t at = 0, lowest = 0; count && at < size; at++) {
        while (lowest + 1 < count && envelope[lowest + 1].lowest_from < at) lowest++;
        double gap = at - envelope[lowest].place;
        line[at * stride] = envelope[lowest].height + gap * gap * weight;
    }
}

/* `squared` is [outer, size, inner]. Each value becomes the least, along the middle axis, of another value
   plus `weight` times the squared gap to it. `envelope` is room to work in. */
EXPORTED int64_t spread_along(ARRAY(double, squared), int64_t n_outer, int64_t size, int64_t n_inner,
                              double weight, ARRAY(Parabola, envelope)) {
    REQUIRE(LENGTH(squared) == product(n_outer, product(size, n_inner)) && LENGTH(envelope) >= size);
    for (int64_t outer = 0; outer < n_outer; outer++)
        for (int64_t inner = 0; inner < n_inner; inner++)
            spread_in_line(squared + outer * size * n_inner + inner, size, n_inner, weight, envelope);
    return 0;
}
