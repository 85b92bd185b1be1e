/* Some rules need a task's own variables, ending and view of its node. They are decided on each
 * recording before it is merged, and their answers joined for the job. */
#ifndef GW_ANSWERS_H
#define GW_ANSWERS_H

#include "diagnose/diagnose.h"

typedef struct gw_answers gw_answers;

/* Keeps those rules' answers from the diagnosis of one task. Free with free(). NULL without memory.
 */
gw_answers *gw_answers_of(const gw_diagnosis *alone);

/* `positions` has the merged timeline's for each of the task's GPUs, or GW_NO_GPU. */
void gw_answers_place(gw_answers *answers, const int *positions, size_t count);

#endif
