#include "node/pod.h"

#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char NAME_LETTERS[] = "abcdefghijklmnopqrstuvwxyz0123456789-.";

/* Keeps a name that is known, and takes only what Kubernetes would allow, up to one of `ends`. */
static void take_name(char *name, size_t size, const char *text, const char *ends)
{
    size_t length = strspn(text, NAME_LETTERS);
    if (!name[0] && strchr(ends, text[length]))
        snprintf(name, size, "%.*s", (int)length, text);
}

/* The kubelet keeps a folder NAMESPACE_NAME_UID for each pod. */
static void from_logs(gw_pod *pod, const char *uid, const char *logs)
{
    DIR *folder = uid[0] ? opendir(logs) : NULL;
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *first = strchr(entry->d_name, '_'), *last = strrchr(entry->d_name, '_');
        if (first == last || strcmp(last + 1, uid) != 0)
            continue;
        take_name(pod->space, sizeof pod->space, entry->d_name, "_");
        take_name(pod->name, sizeof pod->name, first + 1, "_");
    }
    closedir(folder);
}

/* Copies what follows `key`, in the first entry of the file that has it. */
static void find_entry(const char *process, const char *file, int separator, const char *key,
                       const char *also, char *value, size_t size)
{
    char path[PATH_MAX], *entry = NULL;
    size_t capacity = 0;
    snprintf(path, sizeof path, "%s/%s", process, file);
    FILE *entries = fopen(path, "re");
    if (!entries)
        return;
    while (!value[0] && getdelim(&entry, &capacity, separator, entries) > 0) {
        const char *at = strstr(entry, key);
        if (at && (also ? strstr(entry, also) != NULL : at == entry))
            take_name(value, size, at + strlen(key), also ? "/" : "");
    }
    free(entry);
    fclose(entries);
}

/* The container owns these paths, so no link is followed: it could lead to a file of ours. */
static int open_within(int root, const char *path)
{
    char parts[256], *rest = parts;
    GW_COPY(parts, path);
    int at = fcntl(root, F_DUPFD_CLOEXEC, 0);
    for (const char *part; at >= 0 && (part = strsep(&rest, "/"));) {
        /* The kubelet itself makes one, to the folder beside it that has the present files. */
        char target[64] = "";
        if (strcmp(part, "..data") == 0 && readlinkat(at, part, target, sizeof target - 1) > 2 &&
            !strchr(target, '/'))
            part = target;
        struct stat status;
        bool usable = fstatat(at, part, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                      (rest ? S_ISDIR(status.st_mode) : S_ISREG(status.st_mode));
        int next = usable ? openat(at, part, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -1;
        close(at);
        at = next;
    }
    return at;
}

static void from_service_account(gw_pod *pod, const char *process)
{
    static const char *const paths[] = {
        "run/secrets/kubernetes.io/serviceaccount/..data/namespace",
        "var/run/secrets/kubernetes.io/serviceaccount/..data/namespace"};
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/root", process);
    int root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return;
    for (size_t i = 0; i < GW_COUNT(paths) && !pod->space[0]; i++) {
        char text[sizeof pod->space] = "";
        int file = open_within(root, paths[i]);
        if (file < 0)
            continue;
        if (read(file, text, sizeof text - 1) > 0)
            take_name(pod->space, sizeof pod->space, text, "\n");
        close(file);
    }
    close(root);
}

void gw_pod_read(gw_pod *pod, const char *process, const char *uid, const char *logs)
{
    *pod = (gw_pod){0};
    from_logs(pod, uid, logs);
    find_entry(process, "environ", '\0', "POD_NAME=", NULL, pod->name, sizeof pod->name);
    find_entry(process, "environ", '\0', "HOSTNAME=", NULL, pod->name, sizeof pod->name);
    take_name(pod->name, sizeof pod->name, uid, "");
    from_service_account(pod, process);
    find_entry(process, "environ", '\0', "POD_NAMESPACE=", NULL, pod->space, sizeof pod->space);
    /* The kubelet mounts pods/UID/containers/NAME/ID there. */
    find_entry(process, "mountinfo", '\n', "/containers/", " /dev/termination-log ", pod->container,
               sizeof pod->container);
}
