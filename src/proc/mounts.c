#include "proc/mounts.h"

#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool parse(char *line, gw_mount *mount)
{
    char *rest = strstr(line, " - ");
    if (!rest)
        return false;
    *rest = '\0';
    rest += strlen(" - ");
    mount->id = strtol(strsep(&line, " "), NULL, 10);
    strsep(&line, " ");
    strsep(&line, " ");
    mount->root = strsep(&line, " ");
    mount->point = strsep(&line, " ");
    mount->type = strsep(&rest, " ");
    strsep(&rest, " ");
    mount->options = strsep(&rest, "\n");
    return mount->point && mount->options;
}

bool gw_visit_mounts(int pid, bool (*visit)(const gw_mount *, void *), void *context)
{
    FILE *file = fopen(gw_phrasef("/proc/%d/mountinfo", pid).text, "re");
    if (!file)
        return false;
    char *line = NULL;
    size_t capacity = 0;
    bool stopped = false;
    gw_mount mount;
    while (!stopped && getline(&line, &capacity, file) > 0)
        stopped = parse(line, &mount) && visit(&mount, context);
    free(line);
    fclose(file);
    return stopped;
}
