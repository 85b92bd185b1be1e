#include "node/tenant.h"

#include "sched/site.h"

#include <errno.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

gw_presence gw_presence_of(int pid, gw_proc_stat *stat)
{
    if (pid <= 0)
        return GW_PID_ABSENT;
    if (gw_proc_read_stat(pid, stat))
        return stat->state == 'Z' && stat->threads <= 1 ? GW_PID_ABSENT : GW_PID_VISIBLE;
    return kill(pid, 0) != 0 && errno == EPERM ? GW_PID_HIDDEN : GW_PID_ABSENT;
}

bool gw_is_batch_system(const char *scheduler)
{
    return scheduler && *scheduler && strcmp(scheduler, "container") != 0 &&
           strcmp(scheduler, "Kubernetes") != 0;
}

static void read_user(gw_tenant *tenant)
{
    char status[1024], strings[4096];
    gw_proc_read(tenant->pid, "status", status, sizeof status);
    double uid = gw_number_after(status, "\nUid:");
    if (uid < 0 || uid > INT32_MAX)
        return;
    tenant->uid = (int)uid;
    struct passwd entry, *found = NULL;
    getpwuid_r((uid_t)uid, &entry, strings, sizeof strings, &found);
    GW_COPY(tenant->user, found ? found->pw_name : gw_phrasef("%d", tenant->uid).text);
}

static void read_place(gw_tenant *tenant)
{
    json_t *site = gw_site_read(tenant->pid, tenant->env);
    GW_COPY(tenant->scheduler, gw_env(site, "scheduler"));
    GW_COPY(tenant->job, gw_env(site, "job"));
    json_decref(site);
    tenant->confined = tenant->scheduler[0] && gw_site_is_foreign(tenant->pid);

    /* A batch system's variables outrank the container that it started, so this asks without. */
    char cgroups[8192];
    gw_proc_read(tenant->pid, "cgroup", cgroups, sizeof cgroups);
    site = gw_site_from(NULL, cgroups);
    if (!gw_is_batch_system(gw_env(site, "scheduler")))
        GW_COPY(tenant->container, gw_env(site, "job"));
    json_decref(site);
}

void gw_tenant_read(gw_tenant *tenant, int pid)
{
    gw_proc_stat stat = {0};
    *tenant = (gw_tenant){.pid = pid, .uid = -1, .presence = gw_presence_of(pid, &stat)};
    if (tenant->presence != GW_PID_VISIBLE)
        return;
    tenant->start_ticks = stat.start_ticks;
    GW_COPY(tenant->name, stat.name);
    gw_process process = {.pid = pid};
    gw_proc_inspect(&process);
    GW_COPY(tenant->command, process.command);
    free(process.command);
    tenant->env = process.env;
    read_user(tenant);
    read_place(tenant);
}

void gw_tenant_free(gw_tenant *tenant)
{
    json_decref(tenant->env);
    tenant->env = NULL;
}

double gw_tenant_age_s(const gw_tenant *tenant)
{
    struct timespec up;
    if (tenant->presence != GW_PID_VISIBLE || clock_gettime(CLOCK_BOOTTIME, &up) != 0)
        return -1;
    return (double)up.tv_sec + (double)up.tv_nsec / 1e9 -
           (double)tenant->start_ticks / (double)sysconf(_SC_CLK_TCK);
}

gw_phrase gw_tenant_place(const gw_tenant *tenant)
{
    gw_phrase place = {""};
    if (gw_is_batch_system(tenant->scheduler))
        GW_APPENDF(place.text, "%s job%s%.40s", tenant->scheduler, tenant->job[0] ? " " : "",
                   tenant->job);
    if (tenant->container[0])
        GW_APPENDF(place.text, "%s%s %.12s", place.text[0] ? " in " : "",
                   strchr(tenant->container, '-') ? "pod" : "container", tenant->container);
    return place;
}

const char *gw_tenant_command(const gw_tenant *tenant)
{
    if (tenant->presence == GW_PID_ABSENT)
        return "(not here: in another container, or ended)";
    if (tenant->presence == GW_PID_HIDDEN)
        return "(another user's, hidden from you)";
    return tenant->command[0] ? tenant->command : tenant->name;
}
