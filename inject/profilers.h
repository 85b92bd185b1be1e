/* Learning that the job starts a profiler of its own, before that profiler has touched CUPTI. */
#ifndef INJECT_PROFILERS_H
#define INJECT_PROFILERS_H

/* From now on `before` runs ahead of each call with which a profiler begins to use `library`, a
 * libcupti. That holds for the objects that are loaded by now and are linked against it, as PyTorch
 * is; not for calls through dlsym(). */
void profilers_watch(void *library, void (*before)(void));

#endif
