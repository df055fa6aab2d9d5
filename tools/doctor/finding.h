/* Prints the findings of `openpop doctor`. For the main thread. */
#ifndef OPENPOP_DOCTOR_FINDING_H
#define OPENPOP_DOCTOR_FINDING_H

/* How long a process that a check starts may run. */
#define DOCTOR_TRIAL_SECONDS 60

/* A note is about something that jobs can do without. */
#define DOCTOR_OK(topic, ...) doctor_finding("ok", topic, NULL, __VA_ARGS__)
#define DOCTOR_NOTE(topic, advice, ...) doctor_finding("note", topic, advice, __VA_ARGS__)
#define DOCTOR_PROBLEM(topic, advice, ...) doctor_finding("PROBLEM", topic, advice, __VA_ARGS__)
void doctor_finding(const char *verdict, const char *topic, const char *advice, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

unsigned doctor_problem_count(void);

#endif
