#include "runtime/observe/stats.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/caller.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/message.h"
#include "runtime/observe/records.h"
#include "runtime/observe/stats_json.h"
#include "runtime/settings/settings.h"
#include "runtime/topo/topo.h"

static char *path;
static pid_t owner;
static bool counting;

/* Writes only to pages that belong to the caller's node. */
static void count_iterations(const struct team_thread *self, const void *site, uint64_t iterations)
{
    unsigned node = topo_domains()->items[team_domain(self)].node;
    struct observe_work *work = observe_loop_of(self->function, site)->work[node];
    atomic_fetch_add_explicit(&work->iterations, iterations, memory_order_relaxed);
    if (self->number == 0)
        atomic_fetch_add_explicit(&work->executions, 1, memory_order_relaxed);
}

static void on_event(const struct events_event *event)
{
    const struct team_thread *self = event->self;
    if (!counting)
        return;
    if (event->kind == EVENTS_REGION_BEGIN) {
        observe_note_team(self, event->code)->calls->count++;
        ((struct team_thread *)self)->began_ns = base_clock_ns();
    } else if (event->kind == EVENTS_REGION_END) {
        uint64_t now = base_clock_ns();
        /* The team is noted again, because its threads may have moved. */
        observe_note_team(self, self->function)->calls->ns += now - BASE_MIN(self->began_ns, now);
    } else if (event->kind == EVENTS_LOOP_DECIDED) {
        struct observe_loop *loop = observe_loop_of(self->function, event->code);
        observe_note_decision(loop, event->detail);
        loop->verdict->probes += event->detail->decision.probed;
    } else if (self->function) {
        count_iterations(self, event->code, event->detail->iterations);
    }
}

/* At the fork, another thread may have held one of the records' locks. */
static void stop_in_child(void)
{
    counting = false;
}

void observe_stats_startup(void)
{
    path = settings_claim_path("OPENPOP_STATS", settings_get()->stats_file);
    if (!path)
        return;
    owner = getpid();
    pthread_atfork(NULL, NULL, stop_in_child);
    counting = true;
    events_subscribe(EVENTS_REGION_BEGIN | EVENTS_REGION_END | EVENTS_LOOP_DECIDED | EVENTS_LOOP_END,
                     on_event);
}

__attribute__((destructor)) static void write_at_exit(void)
{
    if (!counting || getpid() != owner)
        return;
    BASE_CALLER_KEEP_FP;
    struct stat status;
    size_t regions;
    free(observe_regions(&regions));
    /* A wrapper, such as a shell, exits after the program that it ran. */
    if (regions == 0 && stat(path, &status) == 0 && (status.st_size > 0 || base_file_is_stream(path)))
        return;
    if (!base_file_write(path, observe_stats_print, NULL))
        base_warn("OPENPOP_STATS: cannot write '%s': %s", path, strerror(errno));
}
