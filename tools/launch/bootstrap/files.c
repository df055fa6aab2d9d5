#include "tools/launch/bootstrap/files.h"

#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "tools/command/command.h"

#define UNREADABLE "unreadable"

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

char **bootstrap_files_list(const struct program_inspection *program)
{
    size_t count = 0;
    char **files = add_file(NULL, &count, program->executable);
    for (char **path = program_libraries(&program->image); *path; path++)
        files = add_file(files, &count, *path);
    return files;
}

const char *bootstrap_files_difference(char **own, char **origin)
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
