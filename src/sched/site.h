/* Where a process runs: its scheduler, job and container, and what HTCondor's ads say.
 *
 * A site is a JSON object, so that a recording can keep it. Each key may be absent:
 *   scheduler   "Slurm", "HTCondor", "PBS", "LSF", "Grid Engine", "Kubernetes" or "container"
 *   job         the scheduler's id for the job
 *   assigned    HTCondor's AssignedGPUs
 *   devices     HTCondor's names: {"CUDA1": {"pci_bus_id", "uuid", "name"}}
 *   wsl         true under WSL2 */
#ifndef GW_SITE_H
#define GW_SITE_H

#include "base/text.h"

/* The site of a process whose GPU variables are `env`, which may be NULL. A new reference. */
json_t *gw_site_read(int pid, const json_t *env);

/* The scheduler's id for the job that a process is in, or "". */
gw_phrase gw_job_of(int pid);

/* The pure part: from the variables and the text of /proc/PID/cgroup. */
json_t *gw_site_from(const json_t *env, const char *cgroups);

/* Adds what a machine ad, `condor_status -long` or condor_gpu_discovery says. Of several slots,
 * `slot` ("slot1_2", or NULL) is ours. False if the file cannot be read or names no GPU. */
bool gw_site_add_machine_ad(json_t *site, const char *path, const char *slot, gw_error *error);

/* Sets `job` from a job ad. */
void gw_site_add_job_ad(json_t *site, const char *path);

/* Is the process under other device rules than we are? */
bool gw_site_is_foreign(int pid);

#endif
