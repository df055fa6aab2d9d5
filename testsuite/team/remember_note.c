/* In a fake job: prints the recalled nodes and the default team size, then notes the nodes of each argument.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/span.h"
#include "team/remember.h"
#include "topo/topo.h"

int main(int argc, char **argv)
{
    base_span_find();
    team_remember_startup();
    struct team_remembered placement = {0};
    if (team_remember_recall(&placement))
        printf("nodes %d at %g, ", (int)placement.nodes, placement.speedup);
    printf("%u threads\n", topo_default_team_size());
    for (int i = 1; i < argc; i++)
        team_remember_note((struct team_remembered){strtoull(argv[i], NULL, 10), 1.5});
    return 0;
}
