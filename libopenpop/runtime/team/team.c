#include "runtime/team/team.h"

_Thread_local struct team_thread *team_current;
