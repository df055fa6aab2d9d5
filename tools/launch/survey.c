#include "tools/launch/survey.h"

#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/compiler.h"
#include "tools/command/command.h"
#include "tools/launch/partition.h"

#define UNREADABLE "unreadable"

void survey_machine(struct survey *survey, unsigned node, unsigned node_count)
{
    (void)snprintf(survey->host, sizeof survey->host, "%s", address_host_name());
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, survey->boot, sizeof survey->boot - 1) <= 0)
        memcpy(survey->boot, survey->host, sizeof survey->boot - 1);
    if (fd >= 0)
        close(fd);
    survey->machine_cpus = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN);
    survey->domain_count = launch_describe_domains(NULL, node, survey->domains, JOB_MAX_DOMAINS / node_count);
    const struct topo_machine *machine = topo_machine();
    survey->on_one_core = true;
    for (unsigned i = 1; i < machine->count; i++)
        survey->on_one_core &= machine->items[i].core == machine->items[0].core;
}

bool survey_is_domain(const struct job_domain *domain)
{
    unsigned count = 0;
    for (size_t i = 0; i < BASE_COUNT(domain->cpus); i++)
        count += (unsigned)__builtin_popcountll(domain->cpus[i]);
    return count > 0 && count == domain->cpu_count && domain->numa_node >= -1;
}

bool survey_check(struct survey *survey, unsigned node, unsigned node_count)
{
    survey->host[sizeof survey->host - 1] = '\0';
    survey->refusal[sizeof survey->refusal - 1] = '\0';
    survey->boot[sizeof survey->boot - 1] = '\0';
    if (*survey->refusal)
        return true;
    if (survey->domain_count == 0 || survey->domain_count > JOB_MAX_DOMAINS / node_count)
        return false;
    for (unsigned i = 0; i < survey->domain_count; i++) {
        if (survey->domains[i].node != node || !survey_is_domain(&survey->domains[i]))
            return false;
    }
    return true;
}

static char *digest_of(const char *path)
{
    static unsigned char block[1 << 16];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return base_copy_string(UNREADABLE);
    crypto_generichash_state state;
    unsigned char digest[crypto_generichash_BYTES];
    crypto_generichash_init(&state, NULL, 0, sizeof digest);
    ssize_t count;
    while ((count = read(fd, block, sizeof block)) > 0)
        crypto_generichash_update(&state, block, (size_t)count);
    close(fd);
    crypto_generichash_final(&state, digest, sizeof digest);
    char text[2 * sizeof digest + 1];
    return base_copy_string(count < 0 ? UNREADABLE
                                      : sodium_bin2hex(text, sizeof text, digest, sizeof digest));
}

static char **add_file(char **files, size_t *count, const char *path)
{
    files = base_resize(files, *count + 3, sizeof *files);
    files[(*count)++] = base_copy_string(path);
    files[(*count)++] = digest_of(path);
    files[*count] = NULL;
    return files;
}

char **survey_files(const struct inspection *program)
{
    size_t count = 0;
    char **files = add_file(NULL, &count, program->executable);
    for (char **path = inspection_libraries(&program->image); *path; path++)
        files = add_file(files, &count, *path);
    return files;
}

const char *survey_difference(char **own, char **origin)
{
    for (; own[0] && origin[0] && origin[1]; own += 2, origin += 2) {
        if (strcmp(own[1], origin[1]) == 0)
            continue;
        if (strcmp(own[1], UNREADABLE) == 0)
            return command_format("it cannot find or read '%s'", own[0]);
        if (strcmp(own[0], origin[0]) == 0)
            return command_format("its '%s' differs from the origin's", own[0]);
        return command_format("its '%s' differs from the origin's '%s'", own[0], origin[0]);
    }
    if (own[0])
        return command_format("it loads '%s', and the origin does not", own[0]);
    return origin[0] ? command_format("it does not load '%s', and the origin does", origin[0]) : NULL;
}

bool survey_is_mpi_library(const char *name)
{
    static const char *const starts[] = {"libmpi.so", "libmpi_", "libmpich"};
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++) {
        if (strncmp(name, starts[i], strlen(starts[i])) == 0)
            return true;
    }
    return false;
}

const char *survey_mpi_library(char **files)
{
    for (files += 2; *files; files += 2) {
        if (survey_is_mpi_library(basename(*files)))
            return *files;
    }
    return NULL;
}
