#include "net/rdma.h"

#include <glob.h>
#include <stdarg.h>
#include <stdio.h>

#define DEVICES "/sys/class/infiniband_verbs"

bool net_rdma_say(struct net_rdma_text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text->text, sizeof text->text, format, arguments);
    va_end(arguments);
    return false;
}

#ifdef OPENPOP_RDMA

bool net_rdma_present(struct net_rdma_text *why)
{
    glob_t devices = {0};
    bool found = glob(DEVICES "/uverbs*", GLOB_NOSORT, NULL, &devices) == 0;
    globfree(&devices);
    return found || net_rdma_say(why, "there is no RDMA device in " DEVICES);
}

#else

bool net_rdma_present(struct net_rdma_text *why)
{
    return net_rdma_say(why, "openpop was built without RDMA support, which needs rdma-core's headers");
}

bool net_rdma_usable(unsigned node_count, const char *interface, struct net_rdma_text *text)
{
    (void)node_count, (void)interface;
    return net_rdma_present(text);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): as declared. */
enum net_rdma_outcome net_rdma_join(const struct net_mesh *mesh, int sockets[], const char *interface,
                                    struct net_job *job, struct net_rdma_text *why)
{
    (void)mesh, (void)sockets, (void)interface, (void)job;
    net_rdma_present(why);
    return NET_RDMA_BROKEN;
}

#endif
