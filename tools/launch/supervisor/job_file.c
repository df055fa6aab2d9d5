#include "tools/launch/supervisor/job_file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tools/command/command.h"
#include "tools/command/message.h"

#define FILE_SIZE (JOB_LAUNCH_PROCESS_OFFSET + sizeof(struct job_launch_process))

static int descriptors[JOB_MAX_NODES];
static char *files[JOB_MAX_NODES];
static unsigned file_count, selected;

static void add_file(int descriptor)
{
    void *file = MAP_FAILED;
    if (descriptor >= 0 && ftruncate(descriptor, FILE_SIZE) == 0)
        file = mmap(NULL, FILE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (file == MAP_FAILED)
        COMMAND_FAIL("cannot store the job's description in a memfd: %s", strerror(errno));
    descriptors[file_count] = descriptor;
    files[file_count++] = file;
}

bool supervisor_file_fits(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur >= FILE_SIZE;
}

void supervisor_file_create(unsigned child)
{
    if (!supervisor_file_fits())
        COMMAND_FAIL("ulimit -f is too low for the job's description, which takes %zu KiB",
                     FILE_SIZE / 1024 + 1);
    if (child == file_count)
        add_file(memfd_create("openpop-job", MFD_CLOEXEC));
}

const struct freestanding_failure *supervisor_file_message(unsigned child)
{
    return (void *)(files[child] + JOB_LAUNCH_MESSAGE_OFFSET);
}

static void store_failure(bool secondary, const char *text)
{
    struct freestanding_failure *message = (void *)supervisor_file_message(selected);
    if (!*message->text) {
        message->is_secondary = secondary;
        (void)snprintf(message->text, sizeof message->text, "%s", text);
    }
    _exit(COMMAND_FAILED);
}

void supervisor_file_select(unsigned child)
{
    for (unsigned other = 0; other < file_count; other++) {
        if (other != child)
            close(descriptors[other]);
    }
    selected = child;
    command_failure_handler = store_failure;
}

int supervisor_file_descriptor(void)
{
    return descriptors[selected];
}

struct job_launch_process *supervisor_file_process(void)
{
    return (void *)(files[selected] + JOB_LAUNCH_PROCESS_OFFSET);
}

void supervisor_file_close_all(void)
{
    while (file_count > 0)
        close(descriptors[--file_count]);
}

bool supervisor_file_send_all(int link)
{
    return command_send_descriptors(link, descriptors, file_count);
}

bool supervisor_file_receive_all(int link, unsigned count)
{
    if (!command_receive_descriptors(link, descriptors, count))
        return false;
    while (file_count < count)
        add_file(descriptors[file_count]);
    return true;
}
