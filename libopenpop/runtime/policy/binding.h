/* Where the policy wants one member of a team to run. */
#ifndef OPENPOP_POLICY_BINDING_H
#define OPENPOP_POLICY_BINDING_H

#include <stdint.h>

struct policy_binding {
    unsigned domain;
    uint16_t cpu;       /* 1 + the one CPU that it is bound to; 0 for any CPU of the domain */
    uint16_t cpu_mates; /* how many other members share that CPU */
};

#endif
