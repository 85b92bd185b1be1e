/* What a process is: its command line, its GPU variables and the libraries it has mapped. */
#include "proc/proc.h"

#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

static const struct {
    const char *path_part;
    unsigned trait;
} LIBRARIES[] = {
    {"/libcuda.so", GW_TRAIT_LIBCUDA},
    {"/libcudart", GW_TRAIT_CUDA_RUNTIME},
    {"/libtorch_cpu", GW_TRAIT_TORCH},
    {"/libtorch_cuda", GW_TRAIT_TORCH | GW_TRAIT_TORCH_CUDA},
    {"/libtensorflow", GW_TRAIT_TENSORFLOW},
    {"_pywrap_tensorflow", GW_TRAIT_TENSORFLOW},
    {"/jaxlib/", GW_TRAIT_JAX},
    {"/xla_extension", GW_TRAIT_JAX},
    {"/xla_cuda_plugin", GW_TRAIT_JAX},
    {"/vllm/_", GW_TRAIT_VLLM},
    {"/libpython", GW_TRAIT_PYTHON},
    {"/bin/python", GW_TRAIT_PYTHON},
};

/* Clients of a daemon or another machine: what they start is not their descendant. */
static const char *const DELEGATORS[] = {
    "docker",      "docker-compose", "nvidia-docker", "nerdctl", "kubectl",
    "srun",        "sbatch",         "salloc",        "ssh",     "jsrun",
    "aprun",       "bsub",           "qsub",          "ray",     "ollama",
    "systemd-run",
};

static void read_maps(gw_process *process)
{
    FILE *file = fopen(gw_phrasef("/proc/%d/maps", process->pid).text, "re");
    if (!file)
        return;
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, file) > 0) {
        process->traits |= GW_TRAIT_MAPS_READ;
        const char *path = strchr(line, '/');
        for (size_t i = 0; path && i < GW_COUNT(LIBRARIES); i++)
            if (strstr(path, LIBRARIES[i].path_part))
                process->traits |= LIBRARIES[i].trait;
    }
    free(line);
    fclose(file);
}

json_t *gw_proc_env(int pid)
{
    FILE *file = fopen(gw_phrasef("/proc/%d/environ", pid).text, "re");
    if (!file)
        return NULL;
    json_t *env = json_object();
    char *assignment = NULL;
    size_t capacity = 0;
    while (getdelim(&assignment, &capacity, '\0', file) > 0)
        gw_env_keep(env, assignment);
    free(assignment);
    fclose(file);
    return env;
}

static void read_command(gw_process *process)
{
    char raw[1024], command[1024] = "";
    long length = gw_proc_read(process->pid, "cmdline", raw, sizeof raw);
    while (length > 0 && !raw[length - 1])
        length--;
    for (long at = 0; at < length; at += (long)strlen(raw + at) + 1) {
        const char *word = basename(raw + at);
        if (strcmp(word, "vllm") == 0 || gw_starts_with(word, "vllm.entrypoints") ||
            gw_starts_with(word, "VLLM::"))
            process->traits |= GW_TRAIT_VLLM;
        gw_append_argument(command, sizeof command, raw + at);
    }
    process->command = length > 0 ? strdup(command) : NULL;
}

unsigned long gw_proc_signature(int pid, const gw_proc_stat *stat)
{
    char text[2048];
    gw_proc_read(pid, "status", text, sizeof text);
    double library_kib = gw_number_after(text, "\nVmLib:");
    /* Where a kernel does not say how much code is mapped, each look is a new one. */
    gw_phrase facts =
        gw_phrasef("%f %d %d %llx %s", library_kib > 0 ? library_kib : gw_now_s(), stat->parent_pid,
                   stat->only_forked, (unsigned long long)stat->stack_start, stat->name);
    long length = gw_proc_read(pid, "cmdline", text, sizeof text);
    return crc32(crc32(1, (const Bytef *)facts.text, (uInt)strlen(facts.text)), (const Bytef *)text,
                 (uInt)GW_MAX(length, 0));
}

void gw_proc_inspect(gw_process *process)
{
    read_command(process);
    process->env = gw_proc_env(process->pid);
    /* A process that is ending or between programs shows an empty one, and no command. */
    if (!process->command || gw_proc_read(process->pid, "cmdline", (char[2]){0}, 2) <= 0) {
        json_decref(process->env);
        process->env = NULL;
    }
    read_maps(process);
    for (size_t i = 0; i < GW_COUNT(DELEGATORS); i++)
        if (strcmp(process->name, DELEGATORS[i]) == 0)
            process->traits |= GW_TRAIT_DELEGATES;
}
