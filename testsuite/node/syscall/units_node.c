/* Fortran has no weak references. */
#include <openpop.h>

#pragma weak openpop_get_node_num

int node_now(void);

int node_now(void)
{
    return openpop_get_node_num ? openpop_get_node_num() : 0;
}
