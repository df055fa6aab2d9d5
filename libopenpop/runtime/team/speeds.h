/* How fast the CPUs of the machine, or of all nodes of a job, are. The fastest has 1. Any thread; results
 * stay valid for the life of the process.
 *
 * A measurement runs a thread on each CPU concerned, all at once, and takes 16 ms, or 40 ms if another
 * process competes for one. It sees the program's own threads as competitors too, so ask while they wait. */
#ifndef OPENPOP_TEAM_SPEEDS_H
#define OPENPOP_TEAM_SPEEDS_H

/* A later one outranks an earlier one. */
enum team_speeds_source {
    TEAM_SPEEDS_HINTED, /* by the kinds of core; all 1 if there is only one kind */
    TEAM_SPEEDS_MEASURED,
    TEAM_SPEEDS_STORED, /* in the file of OPENPOP_CALIBRATION */
    TEAM_SPEEDS_GIVEN,  /* by OPENPOP_SPEEDS */
};

struct team_speeds {
    enum team_speeds_source source;
    double of_domain[]; /* of one CPU, for each of topo_domains(); above 0 */
};

/* The first call measures, unless speeds are given or stored, or the machine is a synthetic one. */
const struct team_speeds *team_speeds(void);
/* Never measures or waits. */
const struct team_speeds *team_speeds_known(void);

struct team_cpu {
    unsigned domain;
    unsigned number; /* on its own machine */
    double speed;
};

/* Every CPU once, domain by domain, and how many they are. Release them with free(). Each call measures anew,
 * unless speeds are given or the machine is a synthetic one: a calibration cannot know which CPUs are busy.
 */
struct team_cpu *team_speeds_of_cpus(unsigned *count, enum team_speeds_source *source);

#endif
