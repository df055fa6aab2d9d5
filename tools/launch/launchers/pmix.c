#include "tools/launch/launchers/pmix.h"

#include <dlfcn.h>
#include <string.h>

/* The little that we use of the PMIx Standard's ABI, so that building needs no header. */
#define LIBRARY "libpmix.so.2"
#define RANK_WILDCARD (UINT32_MAX - 1)
#define SCOPE_GLOBAL 3
#define TYPE_STRING 3
#define TYPE_UINT32 14
#define TYPE_BYTE_OBJECT 27
#define KEY_SIZE 512

struct process {
    char job[256];
    uint32_t rank;
};

struct value {
    uint16_t type;
    union {
        uint32_t number;
        struct {
            void *bytes;
            size_t size;
        };
        void *widest[3];
    };
};

static struct {
    int (*init)(struct process *self, void *info, size_t count);
    int (*finalize)(const void *info, size_t count);
    int (*put)(uint8_t scope, const char *key, struct value *value);
    int (*commit)(void);
    int (*get)(const struct process *of, const char *key, const void *info, size_t count,
               struct value **value);
    const char *(*describe)(int status);
} api;

static const char address_key[KEY_SIZE] = "openpop.address", size_key[KEY_SIZE] = "pmix.job.size";
static const char host_key[KEY_SIZE] = "pmix.hname";
static struct process self;

const char *launcher_pmix_load(void)
{
    if (!OPENPOP_PMIX)
        return "openpop was built without PMIx";
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_GLOBAL);
    if (!library || !(api.init = dlsym(library, "PMIx_Init")) ||
        !(api.finalize = dlsym(library, "PMIx_Finalize")) || !(api.put = dlsym(library, "PMIx_Put")) ||
        !(api.commit = dlsym(library, "PMIx_Commit")) || !(api.get = dlsym(library, "PMIx_Get")) ||
        !(api.describe = dlsym(library, "PMIx_Error_string")))
        return dlerror();
    return NULL;
}

const char *launcher_pmix_open(void)
{
    const char *obstacle = launcher_pmix_load();
    if (obstacle)
        return obstacle;
    int status = api.init(&self, NULL, 0);
    return status == 0 ? NULL : api.describe(status);
}

void launcher_pmix_close(void)
{
    api.finalize(NULL, 0);
}

/* Release with free(). */
static struct value *get(uint32_t rank, const char *key)
{
    struct process of = self;
    struct value *value = NULL;
    of.rank = rank;
    return api.get(&of, key, NULL, 0, &value) == 0 ? value : NULL;
}

unsigned launcher_pmix_task_count(void)
{
    struct value *value = get(RANK_WILDCARD, size_key);
    if (!value || value->type != TYPE_UINT32)
        COMMAND_FAIL("PMIx does not say how many tasks the job has");
    unsigned count = value->number;
    free(value);
    return count;
}

char *launcher_pmix_host(unsigned rank)
{
    struct value *value = get(rank, host_key);
    char *host = value && value->type == TYPE_STRING ? value->bytes : NULL;
    free(value);
    return host;
}

void launcher_pmix_publish(struct bootstrap_address *address)
{
    struct value value = {.type = TYPE_BYTE_OBJECT, .bytes = address, .size = sizeof *address};
    int status = api.put(SCOPE_GLOBAL, address_key, &value);
    if (status == 0)
        status = api.commit();
    if (status != 0)
        COMMAND_FAIL("cannot publish the origin's address through PMIx: %s", api.describe(status));
}

/* There is no PMIx fence, since the origin could not tell from a fence which node is missing. */
bool launcher_pmix_fetch(struct bootstrap_address *address)
{
    struct value *value = get(0, address_key);
    if (!value)
        return false;
    if (value->type != TYPE_BYTE_OBJECT || value->size != sizeof *address)
        COMMAND_FAIL("%s has another version of openpop than the origin", command_host_name());
    memcpy(address, value->bytes, sizeof *address);
    explicit_bzero(value->bytes, value->size);
    free(value->bytes);
    free(value);
    return true;
}
