/* `openpop topology`. For the main thread. */
#ifndef OPENPOP_TOPOLOGY_TOPOLOGY_H
#define OPENPOP_TOPOLOGY_TOPOLOGY_H

int topology_main(char **argv);

#endif
