/* A Kubernetes pod's names, found without the kubelet's socket. */
#ifndef GW_POD_H
#define GW_POD_H

/* An empty string is unknown. */
typedef struct {
    char name[128], space[64], container[64];
} gw_pod;

/* The pod of the process whose folder in /proc is `process`. `uid` is the pod's, or "", and `logs`
 * is the kubelet's folder of logs. The name falls back on the uid. */
void gw_pod_read(gw_pod *pod, const char *process, const char *uid, const char *logs);

#endif
