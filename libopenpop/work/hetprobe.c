#include "work/hetprobe.h"

#include "work/loop.h"

void work_hetprobe_begin(struct team_thread *self, const void *key)
{
    (void)key;
    work_loop_use(self, SETTINGS_GUIDED, self->loop.chunk);
}

bool work_hetprobe_next(struct team_thread *self, struct sched_range *range)
{
    return work_loop_next(self, range);
}
