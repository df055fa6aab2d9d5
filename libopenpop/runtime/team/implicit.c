#include "runtime/team/implicit.h"

void (*team_binding_hook)(struct team_thread *self);

void team_adapter(void *adapted)
{
    ((const struct team_adapted *)adapted)->enter(adapted);
}
