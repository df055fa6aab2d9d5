#include "team/remember.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct team_remembered recalled;
static struct team_remembered noted;

bool team_remember_recall(struct team_remembered *placement)
{
    *placement = recalled;
    return recalled.nodes != 0;
}

void team_remember_note(struct team_remembered placement)
{
    pthread_mutex_lock(&lock);
    noted = placement;
    pthread_mutex_unlock(&lock);
}
