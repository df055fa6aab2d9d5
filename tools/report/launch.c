/* `openpop report` executes a program of its own, so that no other command loads libdw or needs it. */
#include "tools/command/command.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "tools/launch/environment.h"
#include "tools/report/request.h"

int command_report(int argc, char **argv)
{
    request_parse(argc, argv);
#ifdef OPENPOP_LIBDW
    char *path = command_format("%s/openpop-report", environment_library_folder());
    execv(path, argv);
    COMMAND_FAIL("cannot run %s: %s", path, strerror(errno));
#else
    COMMAND_FAIL(
        "openpop was built without libdw, which the report needs: install libdw-dev and build it again");
#endif
}
