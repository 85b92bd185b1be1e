#include "cli/watch/file_names.h"

#include "model/process.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Containers on many hosts can share a PID and a host name, but hardly also a nanosecond. */
static gw_phrase unique_word(int pid)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return gw_phrasef("p%d-%08lx", pid, (unsigned long)now.tv_nsec);
}

gw_name_values gw_name_values_of(const json_t *site, int pid)
{
    gw_name_values values = {.pid = gw_phrasef("%d", pid)};
    gethostname(values.host, sizeof values.host - 1);
    if (!values.host[0])
        GW_COPY(values.host, "localhost");
    values.rank = values.job = unique_word(pid);
    const json_t *rank = json_object_get(site, "rank");
    if (rank)
        values.rank = gw_phrasef("%lld", (long long)json_integer_value(rank));
    if (gw_env(site, "job"))
        GW_COPY(values.job.text, gw_env(site, "job"));
    return values;
}

static const char *value_of(char letter, const gw_name_values *values)
{
    switch (letter) {
    case 'h':
        return values->host;
    case 'r':
        return values->rank.text;
    case 'j':
        return values->job.text;
    case 'p':
        return values->pid.text;
    default:
        return NULL;
    }
}

/* A leading dot could make "..", or hide the file from `job-*`. */
static void append_value(gw_bytes *name, const char *value)
{
    for (const char *at = value; *at; at++) {
        bool plain = isalnum((unsigned char)*at) || (at > value && strchr(".-+", *at));
        gw_bytes_append(name, plain ? at : "_", 1);
    }
}

/* As in "50%pruned". */
static bool is_per_cent(const char *pattern, const char *at)
{
    return at > pattern && isdigit((unsigned char)at[-1]) && at[1] && isalpha((unsigned char)at[2]);
}

int gw_typed_folder_length(const void *pattern)
{
    char folder[PATH_MAX];
    GW_COPY(folder, (const char *)pattern);
    for (char *slash; (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        if (access(folder, F_OK) == 0)
            return (int)(slash - folder);
    }
    return 0;
}

char *gw_expand_name(const char *pattern, size_t kept, const gw_name_values *values)
{
    gw_bytes name = {0};
    gw_bytes_append(&name, pattern, kept);
    for (const char *at = pattern + kept; *at; at++) {
        const char *value =
            at[0] == '%' && !is_per_cent(pattern, at) ? value_of(at[1], values) : NULL;
        if (value)
            append_value(&name, value);
        else
            gw_bytes_append(&name, at, 1);
        at += value || (at[0] == '%' && at[1] == '%');
    }
    gw_bytes_append(&name, "", 1);
    if (name.failed)
        gw_bytes_free(&name);
    return (char *)name.data;
}
