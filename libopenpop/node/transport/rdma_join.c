#include "node/transport/rdma.h"

#include "common/arch/syscall.h"
#include "common/freestanding/freestanding.h"
#include "node/linux/companion.h"

#include <sys/socket.h>

/* The companions agree among themselves, so first all nodes must know that each has one. Returns the first
 * node that has none, or the node count. */
static unsigned first_without_companion(const struct job_launch *job, bool has_one)
{
    for (unsigned node = 0; node < job->node_count; node++)
        if (node != job->node)
            ARCH_SYSCALL(SYS_sendto, job->sockets[node], &has_one, 1, MSG_NOSIGNAL);
    unsigned first = job->node_count;
    for (unsigned node = job->node_count; node-- > 0;) {
        char answer = has_one;
        long got = 1;
        while (node != job->node &&
               (got = ARCH_SYSCALL(SYS_recvfrom, job->sockets[node], &answer, 1)) == -EINTR) {
        }
        if (got != 1)
            freestanding_fatal_lost_node(node);
        first = answer ? first : node;
    }
    return first;
}

void transport_rdma_join(struct job_launch *job, char **environment, const struct transport_rdma_host *host)
{
    if (job->transport == JOB_TRANSPORT_TCP)
        return;
    const struct job_fabric *fabric =
        linux_companion_start(job->fabric.loader, job->fabric.program, environment);
    unsigned lacking = first_without_companion(job, fabric != NULL);
    struct job_fabric_text why = {0};
    enum job_fabric_outcome outcome =
        fabric && lacking == job->node_count ? fabric->connect(job, &why) : JOB_FABRIC_REFUSED;
    linux_companion_settle(outcome == JOB_FABRIC_CONNECTED);
    if (outcome == JOB_FABRIC_CONNECTED) {
        job->transport = JOB_TRANSPORT_RDMA;
        transport_rdma_use(fabric, host);
        return;
    }
    /* The origin names the cause. */
    if (job->transport == JOB_TRANSPORT_RDMA && job->node != 0)
        freestanding_fatal_lost_node(0);
    if (job->transport == JOB_TRANSPORT_RDMA && lacking < job->node_count)
        freestanding_fatal("--transport is rdma, but node %u cannot load " JOB_LAUNCH_FABRIC_PROGRAM,
                           lacking);
    if (job->transport == JOB_TRANSPORT_RDMA)
        freestanding_fatal("--transport is rdma, but %s", why.text);
    if (outcome == JOB_FABRIC_TIMED_OUT && job->node == 0)
        freestanding_warn("using TCP ('--transport tcp' saves the wait), because %s", why.text);
    job->transport = JOB_TRANSPORT_TCP;
}
