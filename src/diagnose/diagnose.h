/* From a timeline to a verdict. Pure: no driver, clock or file. */
#ifndef GW_DIAGNOSE_H
#define GW_DIAGNOSE_H

#include "base/text.h"
#include "diagnose/use.h"
#include "identity/allocation.h"

enum {
    GW_MAX_FINDINGS = 48,
    GW_MAX_EVIDENCE = 8,
    GW_MAX_FINDING_PIDS = 32,
};

typedef enum {
    GW_INFO,
    GW_WARNING,
    GW_ERROR,
    GW_SEVERITY_COUNT
} gw_severity;

extern const char *const gw_severity_names[GW_SEVERITY_COUNT];

typedef struct {
    double from_s, to_s;
} gw_span;

/* The parts of a working GPU's time, from its first work to its last, that a cause can take. */
typedef enum {
    GW_IN_GAPS,
    GW_BETWEEN_KERNELS, /* idle, outside the gaps */
    GW_WHILE_BUSY,      /* a kernel ran, to little effect */
    GW_PART_COUNT
} gw_part;

typedef struct {
    const char *id;
    const char *headline; /* its part of the verdict */
    gw_severity severity;
    bool of_identity; /* says which GPU, and so comes before what says how it was used */
    bool of_tasks;    /* joined from what each task's own recording shows */
    bool is_cause;    /* and not a symptom */
    bool gpus[GW_MAX_TEAM_GPUS];
    int pids[GW_MAX_FINDING_PIDS];
    size_t pid_count;
    char summary[256], fix[640];
    char evidence[GW_MAX_EVIDENCE][512];
    size_t evidence_count;
    double lost_gpu_s;
    /* These two have an entry for each GPU, and are the diagnosis's. A rule is given them. */
    double (*booked_s)[GW_PART_COUNT]; /* what gw_book() has added to the loss */
    bool *explains;                    /* idle GPUs that need no finding of their own */
    double speedup_max; /* or GW_NO_SPEEDUP; left at 0, it follows from the time lost */
    gw_span spans[GW_KEPT_GAPS];
    size_t span_count;
    const gw_wait *wait; /* the main thing that the job waited for, or NULL */
    double period_s, share, rate_mib_per_s, full_in_s; /* 0 where they do not apply */
} gw_finding;

#define GW_NO_SPEEDUP (-1.0)

typedef struct {
    const char *id;
    bool of_cause; /* it matters only where something needs explaining */
    char reason[200];
} gw_unchecked;

typedef struct {
    const char *cause;
    double gpu_s;
} gw_booking;

typedef struct {
    const gw_timeline *timeline;
    gw_cuda_view view;
    gw_allocation allocation;
    bool too_short;
    char verdict[512];
    gw_finding findings[GW_MAX_FINDINGS]; /* the first to read comes first */
    size_t finding_count;
    gw_unchecked unchecked[GW_MAX_FINDINGS];
    size_t unchecked_count;
    gw_booking account[GW_MAX_FINDINGS + 4];
    size_t account_count;
    double allotted_gpu_s;
    gw_use uses[]; /* one for each GPU */
} gw_diagnosis;

/* The caller frees the result with free(), before the timeline. NULL without memory. */
gw_diagnosis *gw_diagnose(const gw_timeline *timeline);

/* Puts a copy in its rank. For commands that know more than a timeline holds. */
void gw_add_finding(gw_diagnosis *diagnosis, const gw_finding *finding);

/* Fills `ranks`, which has room for one per task, with the rising ranks of the merged tasks that a
 * finding is about. Returns how many. */
size_t gw_finding_ranks(const gw_diagnosis *diagnosis, const gw_finding *finding, int *ranks);

/* Did a GPU work, and lose time to something that more evidence could name better? */
bool gw_wants_cause(const gw_diagnosis *diagnosis);

bool gw_is_among(const char *id, const char *const *ids, size_t count);

/* A length of time as the timeline knows it: "4.2s", or "12 samples" in a log without times. */
gw_phrase gw_time(const gw_timeline *timeline, double seconds);

/* A GPU's shortest unambiguous name in a sentence: "GPU 2", "GPU 2 on node3". */
gw_phrase gw_gpu_label(const gw_timeline *timeline, size_t position);

#endif
