#include "runtime/observe/model.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/base/module.h"
#include "common/model/model.h"
#include "runtime/events/events.h"
#include "runtime/team/team.h"

static void name_region(struct model_region *region, const void *code)
{
    int saved = errno;
    struct dl_phdr_info module;
    if (base_module_at(code, &module)) {
        char *path = base_module_path(&module);
        (void)snprintf(region->module, sizeof region->module, "%s", path);
        region->offset = (uintptr_t)code - module.dlpi_addr;
        free(path);
    }
    errno = saved;
}

static void on_event(const struct events_event *event)
{
    const struct team_thread *self = event->self;
    if (!job_current || !self->team->spans || self->size == 1)
        return;
    struct model_region *region = job_current->enter_region((uintptr_t)event->code);
    region->team_size = BASE_MAX(region->team_size, self->size);
    if (event->code && region->calls == 1)
        name_region(region, event->code);
}

void observe_model_startup(void)
{
    if (job_current && job_current->enter_region)
        events_subscribe(EVENTS_REGION_BEGIN | EVENTS_REGION_END, on_event);
}
