/* Like sync_lock_acquire and sync_lock_release, but the lock goes first to waiters in the holder's domain, up
 * to a bound. Any thread; `self` may be NULL. No barrier may lie between the two calls. */
#ifndef OPENPOP_TEAM_LOCK_H
#define OPENPOP_TEAM_LOCK_H

#include "runtime/team/team.h"

void team_lock_acquire(struct team_thread *self, struct sync_lock *lock);
void team_lock_release(struct team_thread *self, struct sync_lock *lock);

#endif
