#include "tools/relay/rdma.h"

#include <glob.h>
#include <stdarg.h>
#include <stdio.h>

#define DEVICES "/sys/class/infiniband_verbs"

bool relay_rdma_say(struct relay_rdma_text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text->text, sizeof text->text, format, arguments);
    va_end(arguments);
    return false;
}

#ifdef OPENPOP_RDMA

bool relay_rdma_present(struct relay_rdma_text *why)
{
    glob_t devices = {0};
    bool found = glob(DEVICES "/uverbs*", GLOB_NOSORT, NULL, &devices) == 0;
    globfree(&devices);
    return found || relay_rdma_say(why, "there is no RDMA device in " DEVICES);
}

#else

bool relay_rdma_present(struct relay_rdma_text *why)
{
    return relay_rdma_say(why, "openpop was built without RDMA support, which needs rdma-core's headers");
}

bool relay_rdma_usable(unsigned node_count, const char *interface, struct relay_rdma_text *text)
{
    (void)node_count, (void)interface;
    return relay_rdma_present(text);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): as declared. */
enum relay_rdma_outcome relay_rdma_join(const struct mesh *mesh, int sockets[], const char *interface,
                                        struct job_launch *job, struct relay_rdma_text *why)
{
    (void)mesh, (void)sockets, (void)interface, (void)job;
    relay_rdma_present(why);
    return RELAY_RDMA_BROKEN;
}

#endif
