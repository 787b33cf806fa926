/* How deep an outline lies inside its convex hull, which is taken as a polygon whose sides face given ways. */

#include "common.h"

enum { N_SIDES = 128, N_COARSE_SIDES = 16 };

typedef struct { double x[N_SIDES], y[N_SIDES]; } Facings; /* unit vectors; the coarse sides come first */

static inline void find_sides(const double *xs, const double *ys, int64_t n_points, const Facings *facings, int n_sides,
                              double *restrict sides) {
    for (int side = 0; side < n_sides; side++) sides[side] = -FAR;
    for (int64_t at = 0; at < n_points; at++)
        for (int side = 0; side < n_sides; side++) {
            double reach = facings->x[side] * xs[at] + facings->y[side] * ys[at];
            sides[side] = reach > sides[side] ? reach : sides[side];
        }
}

static inline bool is_deep(double x, double y, const Facings *facings, int n_sides, const double *sides, double depth) {
    for (int side = 0; side < n_sides; side++)
        if (!(sides[side] - (facings->x[side] * x + facings->y[side] * y) > depth)) return false;
    return true;
}

static bool is_concave(const double *xs, const double *ys, int64_t n_points, const Facings *facings, double depth) {
    double sides[N_SIDES];
    int64_t at = 0;
    /* The coarse polygon lies further out, so it clears most outlines at a fraction of the cost. */
    find_sides(xs, ys, n_points, facings, N_COARSE_SIDES, sides);
    while (at < n_points && !is_deep(xs[at], ys[at], facings, N_COARSE_SIDES, sides, depth)) at++;
    if (at < n_points) find_sides(xs, ys, n_points, facings, N_SIDES, sides);
    while (at < n_points && !is_deep(xs[at], ys[at], facings, N_SIDES, sides, depth)) at++;
    return at < n_points;
}

/* Writes for each outline whether a point of it lies deeper than `depth`. Outline i has the points from
   bounds[i] to before bounds[i + 1]. */
EXPORTED void find_concave(const double *xs, const double *ys, const int64_t *bounds, int64_t n_outlines,
                           const Facings *facings, double depth, bool *found) {
    for (int64_t at = 0; at < n_outlines; at++)
        found[at] = is_concave(xs + bounds[at], ys + bounds[at], bounds[at + 1] - bounds[at], facings, depth);
}
