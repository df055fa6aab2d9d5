/* What the models of a run come to: the speed-up, and where the time goes. For the main thread. */
#ifndef OPENPOP_PREDICT_PREDICTION_H
#define OPENPOP_PREDICT_PREDICTION_H

#include "tools/predict/watch.h"

/* The parts of the critical path. All but the first limit the speed-up. */
enum predict_part {
    PREDICT_PARALLEL,
    PREDICT_SERIAL,
    PREDICT_IMBALANCE,
    PREDICT_LATENCY,
    PREDICT_BANDWIDTH,
    PREDICT_PROTOCOL,
    PREDICT_BLOCKED,
    PREDICT_PARTS
};

struct predict_times {
    double ns, one_node_ns;
    double parts[PREDICT_PARTS]; /* these add up to `ns` */
};

struct predict_region {
    const char *module; /* NULL for those that the model had no room for */
    uint64_t offset, calls;
    struct predict_times times;
    double lost_ns; /* against a speed-up by the number of nodes */
};

struct predict_prediction {
    struct model_cluster cluster;
    const char *program;
    int exit_status;
    double speedup;
    struct predict_times times;
    unsigned team_size; /* the largest */
    size_t region_count;
    struct predict_region *regions; /* those that lose most come first */
};

/* The result lasts as long as the models. If some job has run a region, the others were wrappers and do not
 * count. */
struct predict_prediction predict_prediction_of(const struct model_cluster *cluster,
                                                const struct predict_run *run);

/* The largest part that limits the speed-up. */
enum predict_part predict_prediction_limit(const struct predict_times *times);

#endif
