/* Tells the model of `openpop predict` when a region that may span nodes begins and ends. */
#ifndef OPENPOP_OBSERVE_MODEL_H
#define OPENPOP_OBSERVE_MODEL_H

/* For the library's constructor, after job_find. Does nothing unless the job is modelled. */
void observe_model_startup(void);

#endif
