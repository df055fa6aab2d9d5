/* Besides the lines of policy/stored.h:
 *
 *     program IDENTITY
 *     placement SPEEDUP nodes NODE...
 *     region IDENTITY OFFSET SPEEDUP nodes NODE...
 *     unshared
 *     loop IDENTITY OFFSET threads COUNT... probe|plan|pool all|node NODE CRITERION speeds SPEED...
 */
#include "runtime/policy/remember_file.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/compiler.h"
#include "common/base/message.h"
#include "runtime/heap/heap.h"
#include "runtime/settings/scan.h"

/* In the order of their values. */
static const struct settings_word modes[] = {
    {"probe", POLICY_PROBE}, {"plan", POLICY_PLAN}, {"pool", POLICY_POOL}, {NULL, 0}};
static const struct settings_word criteria[] = {
    {"speed", POLICY_BY_SPEED}, {"throughput", POLICY_BY_THROUGHPUT}, {"cache", POLICY_BY_CACHE}, {NULL, 0}};

struct reading {
    struct policy_decisions found;
    struct policy_remembered_loop **end; /* of its loops */
    unsigned loop_count;
};

/* Not from malloc: a leak checker in the program would not see that our heap points to it. */
struct policy_remembered_loop *policy_remembered_loop_new(unsigned domain_count)
{
    struct policy_remembered_loop *loop =
        heap_alloc_zeroed(sizeof *loop + domain_count * (sizeof *loop->speeds + sizeof *loop->threads));
    if (!loop)
        base_fatal("out of memory: cannot remember a loop");
    loop->outcome.speeds = loop->speeds;
    loop->threads = (unsigned *)&loop->speeds[domain_count];
    return loop;
}

static bool scan_identity(const char **at, char identity[POLICY_IDENTITY_SIZE])
{
    const char *start = *at + strspn(*at, " ");
    size_t length = strcspn(start, " \r");
    if (length == 0 || length >= POLICY_IDENTITY_SIZE)
        return false;
    *(char *)mempcpy(identity, start, length) = '\0';
    *at = start + length;
    return true;
}

static bool scan_site(const char **at, char module[POLICY_IDENTITY_SIZE], uint64_t *offset)
{
    return scan_identity(at, module) && settings_scan_integer(at, 0, INT64_MAX, (int64_t *)offset);
}

static bool scan_placement(const char **at, unsigned node_count, struct policy_remembered *placement)
{
    if (!job_nodes_is_empty(&placement->nodes) || !settings_scan_real(at, &placement->speedup) ||
        !settings_scan_word(at, "nodes"))
        return false;
    for (int64_t node; settings_scan_integer(at, 0, node_count - 1, &node);)
        job_nodes_add(&placement->nodes, (unsigned)node);
    return !job_nodes_is_empty(&placement->nodes);
}

static bool scan_region(const char **at, struct policy_decisions *decisions)
{
    if (decisions->region_count == BASE_COUNT(decisions->regions))
        return false;
    struct policy_remembered_region *region = &decisions->regions[decisions->region_count++];
    return scan_site(at, region->module, &region->offset) &&
           scan_placement(at, decisions->domains->node_count, &region->placement);
}

static bool scan_threads(const char **at, unsigned count, unsigned *threads)
{
    for (unsigned d = 0; d < count; d++) {
        int64_t number;
        if (!settings_scan_integer(at, 0, INT_MAX, &number))
            return false;
        threads[d] = (unsigned)number;
    }
    return true;
}

static bool scan_outcome(const char **at, const struct topo_domains *domains, struct policy_outcome *outcome)
{
    int mode;
    int criterion = POLICY_BY_SPEED;
    int64_t node = POLICY_ALL_NODES;
    if (!settings_scan_choice(at, modes, &mode))
        return false;
    if (!settings_scan_word(at, "all") &&
        !(settings_scan_word(at, "node") && settings_scan_integer(at, 0, domains->node_count - 1, &node) &&
          settings_scan_choice(at, criteria, &criterion)))
        return false;
    outcome->mode = mode;
    outcome->node = (int)node;
    outcome->criterion = criterion;
    return settings_scan_word(at, "speeds") && policy_stored_scan_speeds(at, domains->count, outcome->speeds);
}

static bool scan_loop(const char **at, struct reading *reading)
{
    const struct topo_domains *domains = reading->found.domains;
    if (++reading->loop_count > POLICY_REMEMBER_MAX_LOOPS)
        return false;
    struct policy_remembered_loop *loop = policy_remembered_loop_new(domains->count);
    *reading->end = loop;
    reading->end = &loop->next;
    return scan_site(at, loop->module, &loop->offset) && settings_scan_word(at, "threads") &&
           scan_threads(at, domains->count, loop->threads) && scan_outcome(at, domains, &loop->outcome);
}

static bool scan_line(const char **at, void *contents)
{
    struct reading *reading = contents;
    if (!reading->found.program[0])
        return settings_scan_word(at, "program") && scan_identity(at, reading->found.program);
    if (settings_scan_word(at, "placement"))
        return scan_placement(at, reading->found.domains->node_count, &reading->found.placement);
    if (settings_scan_word(at, "region"))
        return scan_region(at, &reading->found);
    if (settings_scan_word(at, "unshared"))
        return reading->found.unshared = true;
    return settings_scan_word(at, "loop") && scan_loop(at, reading);
}

static void print_placement(FILE *out, const struct policy_remembered *placement)
{
    double speedup = placement->speedup;
    base_file_print(out, " %.4g nodes", isfinite(speedup) && speedup > 0 ? speedup : 0);
    JOB_NODES_FOR_EACH (node, &placement->nodes)
        base_file_print(out, " %u", node);
    base_file_print(out, "\n");
}

static void print_loop(FILE *out, const struct policy_remembered_loop *loop, unsigned domain_count)
{
    const struct policy_outcome *outcome = &loop->outcome;
    base_file_print(out, "loop %s %" PRIu64 " threads", loop->module, loop->offset);
    for (unsigned d = 0; d < domain_count; d++)
        base_file_print(out, " %u", loop->threads[d]);
    base_file_print(out, " %s", modes[outcome->mode].text);
    if (outcome->node == POLICY_ALL_NODES)
        base_file_print(out, " all speeds");
    else
        base_file_print(out, " node %d %s speeds", outcome->node, criteria[outcome->criterion].text);
    policy_stored_print_speeds(out, domain_count, outcome->speeds);
}

static void print_lines(FILE *out, const void *contents)
{
    const struct policy_decisions *decisions = contents;
    base_file_print(out, "program %s\n", decisions->program);
    if (!job_nodes_is_empty(&decisions->placement.nodes)) {
        base_file_print(out, "placement");
        print_placement(out, &decisions->placement);
    }
    for (unsigned i = 0; i < decisions->region_count; i++) {
        const struct policy_remembered_region *region = &decisions->regions[i];
        base_file_print(out, "region %s %" PRIu64, region->module, region->offset);
        print_placement(out, &region->placement);
    }
    if (decisions->unshared)
        base_file_print(out, "unshared\n");
    const struct policy_remembered_loop *loop = decisions->loops;
    for (unsigned count = 0; loop && count < POLICY_REMEMBER_MAX_LOOPS; loop = loop->next, count++)
        print_loop(out, loop, decisions->domains->count);
}

static const struct policy_stored_format format = {"decisions", "OPENPOP_REMEMBER", 1, scan_line,
                                                   print_lines};

static void free_loops(struct policy_remembered_loop *loop)
{
    while (loop) {
        struct policy_remembered_loop *next = loop->next;
        heap_free(loop);
        loop = next;
    }
}

enum policy_stored_result policy_decisions_read(const char *path, struct policy_decisions *decisions)
{
    struct stat file;
    /* A first run. An empty file is what mktemp leaves. */
    if (stat(path, &file) == 0 ? file.st_size == 0 && !base_file_is_stream(path) : errno == ENOENT)
        return POLICY_STORED_USELESS;
    struct reading reading = {.found.domains = decisions->domains, .end = &reading.found.loops};
    enum policy_stored_result result = policy_stored_read(&format, path, decisions->domains, &reading);
    if (result == POLICY_STORED_READ && strcmp(reading.found.program, decisions->program) != 0) {
        policy_stored_ignore(&format, path, "it is for another program, or another build of this one");
        result = POLICY_STORED_USELESS;
    }
    if (result == POLICY_STORED_READ)
        *decisions = reading.found;
    else
        free_loops(reading.found.loops);
    return result;
}

void policy_decisions_write(const char *path, const struct policy_decisions *decisions)
{
    if (!policy_stored_write(&format, path, decisions->domains, decisions))
        base_warn("%s: cannot write '%s': %s", format.variable, path, strerror(errno));
}
