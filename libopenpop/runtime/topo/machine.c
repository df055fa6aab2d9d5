#include "runtime/topo/machine.h"

#include "runtime/settings/settings.h"
#include "runtime/topo/hwloc.h"
#include "runtime/topo/sysfs.h"

#include <errno.h>
#include <pthread.h>

struct topo_machine topo_machine_load(const char *synthetic, const char *xml_file,
                                      const struct settings_cpus *allowed)
{
    struct topo_machine machine = {0};
    if (synthetic || xml_file)
        machine = topo_hwloc_read(synthetic, xml_file, allowed);
    return machine.count > 0 ? machine : topo_sysfs_read("/sys/devices/system", allowed);
}

static struct topo_machine this_machine;

static void load_this_machine(void)
{
    int saved = errno;
    const struct settings *settings = settings_get();
    this_machine =
        topo_machine_load(settings->hwloc_synthetic, settings->hwloc_xml_file, topo_process_cpus());
    errno = saved;
}

const struct topo_machine *topo_machine(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_this_machine);
    return &this_machine;
}
