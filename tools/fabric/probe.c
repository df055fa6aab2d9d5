#include "tools/fabric/probe.h"

#include <glob.h>
#include <stdarg.h>
#include <stdio.h>

#define DEVICES "/sys/class/infiniband_verbs"

bool fabric_say(struct job_fabric_text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text->text, sizeof text->text, format, arguments);
    va_end(arguments);
    return false;
}

#ifdef OPENPOP_RDMA

bool fabric_present(struct job_fabric_text *why)
{
    glob_t devices = {0};
    bool found = glob(DEVICES "/uverbs*", GLOB_NOSORT, NULL, &devices) == 0;
    globfree(&devices);
    return found || fabric_say(why, "there is no RDMA device in " DEVICES);
}

#else

bool fabric_present(struct job_fabric_text *why)
{
    return fabric_say(why, "openpop was built without RDMA support, which needs rdma-core's headers");
}

bool fabric_usable(const char *interface, struct job_fabric_text *text)
{
    (void)interface;
    return fabric_present(text);
}

#endif
