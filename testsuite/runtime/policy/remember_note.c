/* In a fake job: prints the remembered nodes and the default team size. Then it claims to have gained on the
 * nodes of the first argument in short regions, and on those of the second in a long one. */
#include <stdio.h>
#include <stdlib.h>

#include "common/job/job.h"
#include "runtime/policy/remember.h"
#include "runtime/policy/team.h"
#include "runtime/topo/topo.h"

static const char long_region;
static char **claims;

static unsigned list(struct policy_decision decisions[POLICY_DECISIONS])
{
    unsigned count = 0;
    for (; claims[count]; count++)
        decisions[count] = (struct policy_decision){
            .region = count ? &long_region : NULL,
            .epoch = {.nodes = {{strtoull(claims[count], NULL, 10)}}, .wall_ns = 1e9, .alone_ns = 1.5e9}};
    return count;
}

int main(int argc, char **argv)
{
    (void)argc;
    static struct policy_scopes scopes;
    claims = argv + 1;
    job_find();
    policy_remember_startup();
    policy_remember_placement(&scopes, &(struct policy_job){.node_count = job_current->node_count}, list);
    for (unsigned scope = 0; scope < scopes.count; scope++) {
        struct policy_decision start = policy_scopes_decision(&scopes, scope);
        if (start.epoch.cause == POLICY_REMEMBERED)
            printf("%s %d, ", start.region == &long_region ? "region" : "nodes",
                   (int)start.epoch.nodes.words[0]);
    }
    printf("%u threads\n", policy_team_plain_size());
    return 0;
}
