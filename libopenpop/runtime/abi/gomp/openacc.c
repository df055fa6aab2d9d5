/* OpenACC's constructs, on the host. A region runs at once on the calling thread, with the program's own
 * data, so nothing is ever moved or awaited. Each function declares only the first arguments, which it uses.
 */
#include "runtime/abi/device.h"
#include "runtime/abi/gomp/entry.h"

#include <stddef.h>

/* In the flags, which come inverted: the `if` clause was false. */
enum {
    HOST_FALLBACK = 1
};

GOMP_ENTRY(void, GOACC_parallel_keyed, int inverted_flags, void (*body)(void *), size_t count,
           void **addresses)
{
    (void)count;
    if (!(~inverted_flags & HOST_FALLBACK))
        abi_device_note_host_run();
    body(addresses);
}

GOMP_ALIAS(GOACC_parallel, GOACC_parallel_keyed);

GOMP_ENTRY(int, GOACC_get_num_threads, void)
{
    return 1;
}

GOMP_ENTRY(int, GOACC_get_thread_num, void)
{
    return 0;
}

GOMP_ENTRY(void, GOACC_wait, void)
{
}

GOMP_ALIAS(GOACC_data_start, GOACC_wait);
GOMP_ALIAS(GOACC_data_end, GOACC_wait);
GOMP_ALIAS(GOACC_declare, GOACC_wait);
GOMP_ALIAS(GOACC_enter_data, GOACC_wait);
GOMP_ALIAS(GOACC_enter_exit_data, GOACC_wait);
GOMP_ALIAS(GOACC_exit_data, GOACC_wait);
GOMP_ALIAS(GOACC_update, GOACC_wait);
