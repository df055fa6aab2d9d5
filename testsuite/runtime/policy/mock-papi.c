/* A PAPI that fails as MOCK_PAPI says: load, crash, abort, exit, hang or start. Otherwise it counts 1,000 of
 * everything. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPORTED(declaration)                                                                                \
    __attribute__((visibility("default"))) declaration;                                                      \
    declaration

static int is_mode(const char *name)
{
    const char *mode = getenv("MOCK_PAPI");
    return mode && strcmp(mode, name) == 0;
}

static void crash_if(const char *name)
{
    if (is_mode(name))
        __builtin_trap();
}

__attribute__((constructor)) static void load(void)
{
    crash_if("load");
}

EXPORTED(int PAPI_library_init(int version))
{
    crash_if("crash");
    if (is_mode("abort"))
        abort();
    if (is_mode("exit"))
        exit(0);
    while (is_mode("hang"))
        pause();
    return version;
}

EXPORTED(int PAPI_start(int set))
{
    crash_if("start");
    return set != 1;
}

EXPORTED(int PAPI_stop(int set, long long *values))
{
    values[0] = values[1] = 1000;
    return set != 1;
}

EXPORTED(int PAPI_create_eventset(int *set))
{
    *set = 1;
    return 0;
}

EXPORTED(int PAPI_add_named_event(int set, const char *name))
{
    return set != 1 || strcmp(name, "NO_SUCH_EVENT") == 0;
}

EXPORTED(int PAPI_cleanup_eventset(int set))
{
    return set != 1;
}

EXPORTED(int PAPI_destroy_eventset(int *set))
{
    *set = -1;
    return 0;
}

EXPORTED(const char *PAPI_strerror(int error))
{
    return error ? "refused" : "done";
}
