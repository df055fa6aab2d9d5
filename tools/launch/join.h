/* `openpop join`: what ssh runs on each host (launchers/ssh.h). For the main thread. */
#ifndef OPENPOP_LAUNCH_JOIN_H
#define OPENPOP_LAUNCH_JOIN_H

int launch_join_main(char **argv);

#endif
