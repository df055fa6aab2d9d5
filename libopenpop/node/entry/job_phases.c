#include "common/base/compiler.h"
#include "node/collective/turns.h"
#include "node/entry/job.h"
#include "node/entry/run.h"

struct beginning {
    struct job_phase phase;
    size_t size;
    uint64_t words[JOB_MAX_POST / sizeof(uint64_t)];
};

static void begin_inside(void *argument)
{
    struct beginning call = *(const struct beginning *)argument;
    collective_turns_begin(thread_self(), &call.phase, call.words, call.size);
    coherence_release_holds(&thread_self()->coherence);
}

static void begin(const struct job_phase *phase, const void *from, size_t size)
{
    struct beginning call;
    call.phase = *phase;
    call.size = BASE_MIN(size, sizeof call.words);
    /* `from` may be node-local, and a thread cannot migrate to it once it is on the private stack. */
    for (size_t i = 0; i < call.size / sizeof *call.words; i++)
        call.words[i] = ((const volatile uint64_t *)from)[i];
    entry_run(begin_inside, &call);
}

static void arrive_inside(void *had_tasks)
{
    collective_turns_arrive(thread_self(), *(const bool *)had_tasks);
}

static void arrive(bool had_tasks)
{
    if (collective_turns_are_watching())
        entry_run(arrive_inside, &had_tasks);
}

struct ending {
    struct job_target parent;
    uint64_t word;
    bool ends_region;
};

static void end_inside(void *argument)
{
    struct ending call = *(const struct ending *)argument;
    collective_turns_end(call.parent, call.word, call.ends_region);
    coherence_release_holds(&thread_self()->coherence);
}

static void end(struct job_target parent, uint64_t word, bool ends_region)
{
    entry_run(end_inside, &(struct ending){parent, word, ends_region});
}

static void lock_inside(void *word)
{
    collective_turns_note_lock(thread_self(), (uintptr_t)word);
}

static void lock(const void *word)
{
    if (collective_turns_are_watching())
        entry_run(lock_inside, (void *)word);
}

const struct job_phases entry_job_phases = {.begin = begin, .arrive = arrive, .end = end, .lock = lock};
