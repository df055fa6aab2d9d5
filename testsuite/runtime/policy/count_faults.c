/* count_faults FOLDER_OF_THE_RUNTIME: counts on one thread after another. With OPENPOP_EVENTS, the first
 * event must be page faults. */
#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/policy/counters.h"
#include "runtime/policy/papi_trial.h"
#include "support/check.h"

#define PAGES 100

static void touch_pages(void)
{
    size_t page = (size_t)getpagesize();
    volatile char *bytes =
        mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(bytes != MAP_FAILED);
    /* One huge page would take one fault. */
    madvise((char *)bytes, PAGES * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < PAGES; i++)
        bytes[i * page] = 1;
}

static void *fail_to_count(void *unused)
{
    CHECK(!policy_counters_start());
    CHECK_EQUAL(policy_counters_stop().instructions, 0);
    return unused;
}

static void on_a_thread(void *(*run)(void *))
{
    pthread_t thread;
    CHECK_EQUAL(pthread_create(&thread, NULL, run, NULL), 0);
    CHECK_EQUAL(pthread_join(thread, NULL), 0);
}

static void *count(void *unused)
{
    /* As in a cancelled loop, the first count is never stopped. */
    bool named = getenv("OPENPOP_EVENTS");
    errno = EDOM;
    policy_counters_start();
    bool counting = policy_counters_start();
    CHECK_EQUAL(errno, EDOM);
    touch_pages();
    on_a_thread(fail_to_count);
    struct policy_counts counts = policy_counters_stop();
    CHECK_EQUAL(counts.instructions > 0, counting);
    CHECK(!named || counts.misses >= PAGES);
    return unused;
}

static int first_free_descriptor(void)
{
    int descriptor = dup(STDERR_FILENO);
    close(descriptor);
    return descriptor;
}

int main(int argc, char **argv)
{
    CHECK_EQUAL(argc, 2);
    policy_papi_trial_set_folder(argv[1]);
    int descriptor = first_free_descriptor();
    on_a_thread(count);
    on_a_thread(count);
    count(NULL);
    CHECK_EQUAL(first_free_descriptor(), descriptor);
    return 0;
}
