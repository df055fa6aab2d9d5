/* Code for accelerators, which we never load, and the services that libgomp offers to its device plugins. */
#include "common/base/message.h"
#include "runtime/abi/device.h"
#include "runtime/abi/gomp/entry.h"

/* A program's constructors and destructors call these. The arguments describe an image, and do not matter. */
GOMP_ENTRY(void, GOMP_offload_register_ver, void)
{
    abi_device_count_images(1);
}

GOMP_ENTRY(void, GOMP_offload_unregister_ver, void)
{
    abi_device_count_images(-1);
}

GOMP_ALIAS(GOMP_offload_register, GOMP_offload_register_ver);
GOMP_ALIAS(GOMP_offload_unregister, GOMP_offload_unregister_ver);

/* These exist only so that a plugin can be loaded, for example by a tool that lists plugins. */
GOMP_ENTRY(void, GOMP_PLUGIN_fatal, void)
{
    base_fatal("one of libgomp's device plugins called the runtime, but libopenpop runs on the host only");
}

GOMP_ALIAS(GOMP_PLUGIN_acc_default_dim, GOMP_PLUGIN_fatal);
GOMP_ALIAS(GOMP_PLUGIN_acc_thread, GOMP_PLUGIN_fatal);
GOMP_ALIAS(GOMP_PLUGIN_async_unmap_vars, GOMP_PLUGIN_fatal);
GOMP_ALIAS(GOMP_PLUGIN_debug, GOMP_PLUGIN_fatal);
GOMP_ALIAS(GOMP_PLUGIN_error, GOMP_PLUGIN_fatal);
GOMP_ALIAS(GOMP_PLUGIN_goacc_profiling_dispatch, GOMP_PLUGIN_fatal);
GOMP_ALIAS(GOMP_PLUGIN_goacc_thread, GOMP_PLUGIN_fatal);
GOMP_ALIAS(GOMP_PLUGIN_malloc, GOMP_PLUGIN_fatal);
GOMP_ALIAS(GOMP_PLUGIN_malloc_cleared, GOMP_PLUGIN_fatal);
GOMP_ALIAS(GOMP_PLUGIN_realloc, GOMP_PLUGIN_fatal);
GOMP_ALIAS(GOMP_PLUGIN_target_rev, GOMP_PLUGIN_fatal);
GOMP_ALIAS(GOMP_PLUGIN_target_task_completion, GOMP_PLUGIN_fatal);
