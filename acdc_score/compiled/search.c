/* Exact distances from the voxels of one surface to another, in three dimensions.

   Each plane of the target gets a table of how far along y its nearest voxel lies. From a start, the planes
   are visited nearest first, and in each one row of that table is scanned, unless the plane cannot beat the
   best so far. So a start that is close costs a few lookups. */

#include "common.h"

/* Neighbours along x are worked on at once. */
enum { LANES = 4 };
typedef float Floats __attribute__((vector_size(16), aligned(sizeof(float))));
typedef int32_t Flags __attribute__((vector_size(16)));
typedef double Doubles __attribute__((vector_size(16))); /* half of the lanes */
#define LEAST(a, b) ((a) < (b) ? (a) : (b))
#define WHERE(flags, a, b) (__typeof__(a))(((Flags)(flags) & (Flags)(a)) | (~(Flags)(flags) & (Flags)(b)))
#ifdef __SSE2__
#define LEAST_FLOATS _mm_min_ps
#define LEAST_DOUBLES _mm_min_pd
#else
#define LEAST_FLOATS(a, b) WHERE((a) < (b), a, b)
#define LEAST_DOUBLES LEAST_FLOATS
#endif
static const Floats ALL_FAR = {FAR, FAR, FAR, FAR};

enum { SPARE_COLUMNS = 2 * LANES, MOST_ROWS = (1 << 24) - 1 }; /* a float can count that many rows */
enum { SHORT_ROW = 96 };   /* is scanned sooner than its useful part is worked out */
enum { FLOAT_GAP = 2048 }; /* two squares below this one's add up exactly in a float */

typedef struct {
    int64_t x, y, z, width, height, depth;
} Box;

/* The rectangle round a plane's voxels, which is empty if it ends before it starts. */
typedef struct {
    int64_t first_x, last_x, first_y, last_y;
    int64_t table_start, row_size;
} Plane;
SHARE(plane_bytes, sizeof(Plane));
SHARE(spare_columns, SPARE_COLUMNS);
SHARE(most_rows, MOST_ROWS);

/* A squared length is (x * dx² + y * dy² + tied_z * dz²) * tied + z * dz². So axes of one spacing are summed
   as whole numbers, and (3, 4) and (5, 0) tie exactly when ranked. */
typedef struct {
    double x, y, tied_z, tied, z;
} Weights;

typedef struct {
    Plane *planes;
    int64_t n_planes;
    float *gaps;
    Weights weights;
    int64_t lookups_left;
    bool fits_floats; /* pixels are square and gaps small, so the quicker scan is exact */
} Target;

/* The 64 voxels from x on, wherever they lie. A blank word comes before the first. */
static inline uint64_t voxels_from(const uint64_t *words, Box box, int64_t x, int64_t y, int64_t z) {
    int64_t from = larger(x, 0), to = smaller(x + 64, box.width);
    if (from >= to || y < 0 || y >= box.height || z < 0 || z >= box.depth) return 0;
    uint64_t bits = bits_from(words, 64 + (z * box.height + y) * box.width + from);
    return (bits & UINT64_MAX >> (64 - (to - from))) << (from - x);
}

static Plane rectangle_in(const uint64_t *words, Box box, int64_t z) {
    Plane plane = {.first_x = box.width, .last_x = -1, .first_y = box.height, .last_y = -1};
    for (int64_t y = 0; y < box.height; y++)
        for (int64_t x = 0; x < box.width; x += 64) {
            uint64_t voxels = voxels_from(words, box, x, y, z);
            if (!voxels) continue;
            plane.first_x = smaller(plane.first_x, x + __builtin_ctzll(voxels));
            plane.last_x = larger(plane.last_x, x + 63 - __builtin_clzll(voxels));
            plane.first_y = smaller(plane.first_y, y);
            plane.last_y = y;
        }
    return plane;
}

static void fill_table(const uint64_t *words, Box box, int64_t z, Plane plane, Floats *gaps) {
    int64_t per_row = plane.row_size / LANES, at = 0;
    for (int64_t y = plane.first_y; y <= plane.last_y; y++) {
        uint64_t voxels = 0;
        for (int64_t x = 0; x < plane.row_size; x += LANES, at++) {
            voxels = x % 64 ? voxels >> LANES : voxels_from(words, box, plane.first_x + x, y, z);
            Floats before = at < per_row ? ALL_FAR : gaps[at - per_row];
            gaps[at] = (Floats)((((int32_t)voxels & (Flags){1, 2, 4, 8}) == 0) & (Flags)(before + 1));
        }
    }
    for (at -= per_row + 1; at >= 0; at--) gaps[at] = LEAST_FLOATS(gaps[at + per_row] + 1, gaps[at]);
}

static void fill_tables(Target *target, const uint64_t *words, Box box) {
    for (int64_t z = 0, n_used = 0; z < box.depth; z++) {
        Plane *plane = target->planes + z;
        *plane = rectangle_in(words, box, z);
        if (plane->last_y < 0) continue;
        plane->table_start = n_used;
        /* A scan may run past the last voxel. */
        plane->row_size = ((plane->last_x - plane->first_x) / LANES + 2) * LANES;
        fill_table(words, box, z, *plane, (Floats *)(target->gaps + n_used));
        n_used += plane->row_size * (plane->last_y - plane->first_y + 1);
    }
}

/* The least x * dx² + y * dy² over some places of a row, which lies `beyond` rows from the start's own. */
static inline double scan(Target *target, const float *row, int64_t from, int64_t to, int64_t x,
                          double beyond) {
    target->lookups_left -= larger(to - from, 0);
    if (target->fits_floats) {
        Floats best = ALL_FAR, dx = (Floats){0, 1, 2, 3} + (float)(from - x);
        for (int64_t at = from; at <= to; at += LANES, dx += (float)LANES) {
            Floats dy = *(const Floats *)(row + at) + (float)beyond, squared = dx * dx + dy * dy;
            best = LEAST_FLOATS(squared, best);
        }
        Floats upper = {best[2], best[3], best[2], best[3]};
        best = LEAST_FLOATS(best, upper);
        return LEAST(best[0], best[1]);
    }
    Doubles best = {FAR, FAR}, dx = (Doubles){0, 1} + (double)(from - x);
    for (int64_t at = from; at <= to; at += LANES)
        for (int lane = 0; lane < LANES; lane += 2, dx += 2) {
            Doubles dy = (Doubles){row[at + lane], row[at + lane + 1]} + beyond;
            Doubles squared = dx * dx * target->weights.x + dy * dy * target->weights.y;
            best = LEAST_DOUBLES(squared, best);
        }
    return LEAST(best[0], best[1]);
}

static inline double squared_length(Weights weights, double in_plane, double dz) {
    return (in_plane + weights.tied_z * dz * dz) * weights.tied + dz * dz * weights.z;
}

/* Lowers `best`, a squared length, to that from (x, y) to a plane that lies `dz` planes away. */
static inline double search_plane(Target *target, const Plane *plane, int64_t x, int64_t y, double dz,
                                  double best) {
    Weights weights = target->weights;
    int64_t own_y = clamped(y, plane->first_y, plane->last_y), last = plane->last_x - plane->first_x;
    const float *row = target->gaps + plane->table_start + (own_y - plane->first_y) * plane->row_size;
    double beyond = larger(y - own_y, own_y - y);
    x -= plane->first_x;
    if (best == FAR) { /* a first look, close by */
        int64_t from = clamped(x - LANES + 1, 0, larger(last - LANES, 0));
        double in_plane = scan(target, row, from, smaller(from + LANES, last), x, beyond);
        best = squared_length(weights, in_plane, dz);
        if (in_plane <= LANES * LANES * weights.x) return best;
    }
    double beside = x - clamped(x, 0, last), along_y = beyond * beyond * weights.y;
    if (!(squared_length(weights, beside * beside * weights.x + along_y, dz) < best)) return best;
    int64_t from = 0, to = last;
    if (last > SHORT_ROW) {
        double room = (best - squared_length(weights, along_y, dz)) / (weights.x * weights.tied);
        int64_t reach = __builtin_sqrt(LEAST(room, 1e30)) + 1; /* one more than rounding could lose */
        from = larger(x - reach, from), to = smaller(x + reach, to);
    }
    double in_plane = scan(target, row, from, to, x, beyond);
    return LEAST(squared_length(weights, in_plane, dz), best);
}

static inline double distance_from(Target *target, int64_t x, int64_t y, int64_t z) {
    double best = FAR;
    int64_t last = target->n_planes - 1, nearest = clamped(z, 0, last);
    for (int64_t up = nearest, down = nearest - 1; up <= last || down >= 0;) {
        int64_t at = down < 0 || (up <= last && up - z <= z - down) ? up++ : down--;
        if (!(squared_length(target->weights, 0, at - z) < best)) break;
        target->lookups_left -= 4 * LANES;
        if (target->planes[at].last_y >= 0)
            best = search_plane(target, target->planes + at, x, y, at - z, best);
    }
    return __builtin_sqrt(best);
}

static Weights weights_of(const double *steps, int64_t n_tied) {
    double x = steps[0] * steps[0], y = steps[1] * steps[1], z = steps[2] * steps[2];
    if (n_tied == 1) return (Weights){.x = x, .y = y, .tied = 1, .z = z};
    if (n_tied == 2) return (Weights){.x = 1, .y = 1, .tied = x, .z = z};
    return (Weights){.x = 1, .y = 1, .tied_z = 1, .tied = x};
}

/* Along x or y, from a voxel of one box to one of the other. */
static int64_t widest_gap(Box one, Box other) {
    return larger(larger(one.x + one.width - other.x, other.x + other.width - one.x),
                  larger(one.y + one.height - other.y, other.y + other.height - one.y));
}

/* Of the box's voxels, with the blank word before them and the one after. */
static int64_t words_of(Box box) { return (product(box.width, product(box.height, box.depth)) - 1) / 64 + 3; }

/* Writes the distance of each start that is no target, in the order of the bits, and returns their number.
   That is -1 if it gave up: it may make `spare_lookups`, and `lookups_per_start` more for each start so far.

   The first `n_tied` of `steps` are equal. `planes` and `gaps` are room to work in. */
EXPORTED int64_t search_planes(ARRAY(const uint64_t, starts), ARRAY(const Box, start_box),
                               ARRAY(const uint64_t, targets), ARRAY(const Box, target_box),
                               ARRAY(const double, steps), int64_t n_tied, int64_t spare_lookups,
                               int64_t lookups_per_start, ARRAY(Plane, planes), ARRAY(float, gaps),
                               ARRAY(double, lengths)) {
    REQUIRE(LENGTH(start_box) == 1 && LENGTH(target_box) == 1 && LENGTH(steps) == 3);
    Box own = *start_box, other = *target_box;
    REQUIRE(LENGTH(starts) >= words_of(own) && LENGTH(targets) >= words_of(other));
    REQUIRE(other.height <= MOST_ROWS && other.depth > 0 && LENGTH(planes) >= other.depth);
    REQUIRE(LENGTH(gaps) >= product(other.width + SPARE_COLUMNS, product(other.height, other.depth)));
    bool fits_floats = n_tied > 1 && widest_gap(own, other) < FLOAT_GAP;
    Target target = {planes, other.depth, gaps, weights_of(steps, n_tied), spare_lookups, fits_floats};
    fill_tables(&target, targets, other);
    int64_t n_apart = 0;
    for (int64_t z = 0; z < own.depth; z++)
        for (int64_t y = 0; y < own.height; y++)
            for (int64_t x = 0; x < own.width; x += 64) {
                uint64_t apart = voxels_from(starts, own, x, y, z);
                if (!apart) continue;
                int64_t n_starts = __builtin_popcountll(apart);
                REQUIRE(n_apart + n_starts <= LENGTH(lengths));
                target.lookups_left += lookups_per_start * n_starts;
                int64_t to_x = x + own.x - other.x, to_y = y + own.y - other.y, to_z = z + own.z - other.z;
                for (apart &= ~voxels_from(targets, other, to_x, to_y, to_z); apart; apart &= apart - 1)
                    lengths[n_apart++] = distance_from(&target, to_x + __builtin_ctzll(apart), to_y, to_z);
                if (target.lookups_left < 0) return -1;
            }
    return n_apart;
}
