/* How deep an outline lies inside its convex hull, which is taken as a polygon whose sides face given ways.
 */

#include "common.h"

enum { N_SIDES = 128, N_COARSE_SIDES = 16 };

typedef struct {
    double x, y;
} Point;
typedef struct {
    double x[N_SIDES], y[N_SIDES];
} Facings; /* unit vectors; the coarse sides come first */
SHARE(point_bytes, sizeof(Point));
SHARE(n_hull_sides, N_SIDES);

static inline void find_sides(const Point *points, int64_t n_points, const Facings *facings, int n_sides,
                              double *restrict sides) {
    for (int side = 0; side < n_sides; side++) sides[side] = -FAR;
    for (int64_t at = 0; at < n_points; at++)
        for (int side = 0; side < n_sides; side++) {
            double reach = facings->x[side] * points[at].x + facings->y[side] * points[at].y;
            sides[side] = reach > sides[side] ? reach : sides[side];
        }
}

static inline bool is_deep(Point point, const Facings *facings, int n_sides, const double *sides,
                           double depth) {
    for (int side = 0; side < n_sides; side++)
        if (!(sides[side] - (facings->x[side] * point.x + facings->y[side] * point.y) > depth)) return false;
    return true;
}

static bool is_concave(const Point *points, int64_t n_points, const Facings *facings, double depth) {
    double sides[N_SIDES];
    int64_t at = 0;
    /* The coarse polygon lies further out, so it clears most outlines at a fraction of the cost. */
    find_sides(points, n_points, facings, N_COARSE_SIDES, sides);
    while (at < n_points && !is_deep(points[at], facings, N_COARSE_SIDES, sides, depth)) at++;
    if (at < n_points) find_sides(points, n_points, facings, N_SIDES, sides);
    while (at < n_points && !is_deep(points[at], facings, N_SIDES, sides, depth)) at++;
    return at < n_points;
}

/* Writes for each slice whether a pixel of its outline lies deeper than `depth`. `outlines` is
   [slice, row, column], and `points` has room for each pixel of a slice's outline. */
EXPORTED int64_t find_concave(ARRAY(const uint8_t, outlines), int64_t n_slices, int64_t height, int64_t width,
                              double x_step, double y_step, ARRAY(const Facings, facings), double depth,
                              ARRAY(Point, points), ARRAY(bool, found)) {
    REQUIRE(LENGTH(outlines) == product(n_slices, product(height, width)));
    REQUIRE(LENGTH(facings) == 1 && LENGTH(found) == n_slices);
    for (int64_t slice = 0, size = height * width; slice < n_slices; slice++, outlines += size) {
        int64_t n_points = 0, row = 0;
        for (int64_t at = -1; (at = next_labelled(outlines, at + 1, size)) < size;) {
            while (at >= (row + 1) * width) row++;
            REQUIRE(n_points < LENGTH(points));
            points[n_points++] = (Point){(at - row * width) * x_step, row * y_step};
        }
        found[slice] = is_concave(points, n_points, facings, depth);
    }
    return 0;
}
