#include "tools/predict/prediction.h"

#include <stdlib.h>
#include <sys/wait.h>

#include "common/base/alloc.h"
#include "common/base/compiler.h"

/* A part is negative if the critical path has changed to one that forked off before the region. */
static double part_of(const struct model_region *region, enum model_part part)
{
    return (double)BASE_MAX(region->parts[part], 0);
}

static struct predict_times times_of(const struct model_region *region, const struct model_cluster *cluster)
{
    struct predict_times times = {.one_node_ns = (double)region->one_node_ns};
    double work_ns = part_of(region, MODEL_WORK), computing_ns = work_ns + part_of(region, MODEL_SPIN);
    if (region->code) {
        double even_ns = (double)region->work_ns / (cluster->nodes * cluster->cores);
        times.parts[PREDICT_PARALLEL] = BASE_MIN(even_ns, work_ns);
        times.parts[PREDICT_IMBALANCE] = computing_ns - times.parts[PREDICT_PARALLEL];
    } else {
        times.parts[PREDICT_SERIAL] = computing_ns;
    }
    times.parts[PREDICT_LATENCY] = part_of(region, MODEL_LATENCY);
    times.parts[PREDICT_BANDWIDTH] = part_of(region, MODEL_BANDWIDTH);
    times.parts[PREDICT_PROTOCOL] = part_of(region, MODEL_PROTOCOL);
    times.parts[PREDICT_BLOCKED] = part_of(region, MODEL_BLOCKED);
    double sum = 0;
    for (enum model_part part = 0; part < MODEL_PARTS; part++) {
        times.ns += (double)region->parts[part];
        sum += part_of(region, part);
    }
    for (enum predict_part part = 0; part < PREDICT_PARTS && sum > 0; part++)
        times.parts[part] *= times.ns / sum;
    return times;
}

static void add_job(struct predict_prediction *prediction, struct model *model)
{
    model_enter_region(model, &model->present, 0);
    for (unsigned i = 0; i <= model->region_count; i++) {
        const struct model_region *region = &model->regions[i];
        struct predict_times times = times_of(region, &prediction->cluster);
        prediction->times.ns += times.ns;
        prediction->times.one_node_ns += times.one_node_ns;
        for (enum predict_part part = 0; part < PREDICT_PARTS; part++)
            prediction->times.parts[part] += times.parts[part];
        if (i == 0)
            continue;
        prediction->team_size = BASE_MAX(prediction->team_size, region->team_size);
        prediction->regions[prediction->region_count++] =
            (struct predict_region){.module = i + 1 < MODEL_MAX_REGIONS ? region->module : NULL,
                                    .offset = region->offset,
                                    .calls = region->calls,
                                    .times = times,
                                    .lost_ns = times.ns - times.one_node_ns / prediction->cluster.nodes};
    }
}

static int by_loss(const void *left, const void *right)
{
    double a = ((const struct predict_region *)left)->lost_ns;
    double b = ((const struct predict_region *)right)->lost_ns;
    return (a < b) - (a > b);
}

struct predict_prediction predict_prediction_of(const struct model_cluster *cluster,
                                                const struct predict_run *run)
{
    struct predict_prediction prediction = {
        .cluster = *cluster, .exit_status = WEXITSTATUS(run->status), .speedup = 1};
    size_t region_count = 0;
    for (unsigned job = 0; job < run->job_count; job++)
        region_count += run->jobs[job]->region_count;
    if (region_count == 0) {
        prediction.times.ns = prediction.times.one_node_ns = (double)run->wall_ns;
        prediction.times.parts[cluster->nodes > 1 ? PREDICT_SERIAL : PREDICT_PARALLEL] = prediction.times.ns;
        return prediction;
    }
    prediction.regions = base_alloc(region_count, sizeof *prediction.regions);
    for (unsigned job = 0; job < run->job_count; job++)
        if (run->jobs[job]->region_count > 0)
            add_job(&prediction, run->jobs[job]);
    qsort(prediction.regions, region_count, sizeof *prediction.regions, by_loss);
    prediction.speedup = prediction.times.one_node_ns / prediction.times.ns;
    return prediction;
}

enum predict_part predict_prediction_limit(const struct predict_times *times)
{
    enum predict_part limit = PREDICT_SERIAL;
    for (enum predict_part part = limit; part < PREDICT_PARTS; part++)
        if (times->parts[part] > times->parts[limit])
            limit = part;
    return limit;
}
