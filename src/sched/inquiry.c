#include "sched/inquiry.h"

#include "base/message.h"
#include "proc/proc.h"
#include "sched/site.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *const AD_VARIABLES[] = {"_CONDOR_JOB_AD", "_CONDOR_MACHINE_AD"};
/* Still a sign of HTCondor, but no plain file, so gw_site_read() leaves it alone. */
static const char NO_AD[] = "/dev/null";
static const double REST_OF_ANSWER_S = 1;

static json_t *site_without_ads(int pid, const json_t *env)
{
    json_t *harmless = json_deep_copy(env);
    for (size_t i = 0; i < GW_COUNT(AD_VARIABLES); i++) {
        const char *path = gw_env(env, AD_VARIABLES[i]);
        if (path && *path)
            json_object_set_new(harmless, AD_VARIABLES[i], json_string(NO_AD));
    }
    json_t *site = gw_site_read(pid, harmless);
    json_decref(harmless);
    return site;
}

int gw_ad_reader_main(int argc, char **argv)
{
    if (argc != 4)
        return EXIT_FAILURE;
    json_t *env = json_pack("{ss ss}", AD_VARIABLES[0], argv[2], AD_VARIABLES[1], argv[3]);
    json_t *site = gw_site_read((int)strtol(argv[1], NULL, 10), env);
    char *text = json_dumps(site, JSON_COMPACT);
    size_t size = text ? strlen(text) : 0;
    /* It stays, since a sampler knows its PID as one that is not the job's. */
    if (gw_message_send(GW_HELPER_FD, &size, sizeof size) &&
        gw_message_send(GW_HELPER_FD, text, size))
        poll(&(struct pollfd){GW_HELPER_FD, POLLIN, 0}, 1, -1);
    free(text);
    json_decref(site);
    json_decref(env);
    return EXIT_SUCCESS;
}

void gw_inquiry_start(gw_inquiry *inquiry, const char *helper_program, int pid, const json_t *env)
{
    *inquiry = (gw_inquiry){.site = site_without_ads(pid, env), .reader.fd = -1};
    gw_phrase number = gw_phrasef("%d", pid);
    char *argv[] = {GW_AD_READER_NAME, number.text, (char *)NO_AD, (char *)NO_AD, NULL};
    for (size_t i = 0; i < GW_COUNT(AD_VARIABLES); i++) {
        const char *path = gw_env(env, AD_VARIABLES[i]);
        if (path && *path) {
            argv[2 + i] = (char *)path;
            inquiry->pending = true;
        }
    }
    gw_error ignored; /* it stays pending */
    if (inquiry->pending)
        gw_helper_start(&inquiry->reader, helper_program, argv, true, &ignored);
}

bool gw_inquiry_hear(gw_inquiry *inquiry, double deadline_s)
{
    int fd = inquiry->reader.fd;
    if (!inquiry->pending || fd < 0 ||
        poll(&(struct pollfd){fd, POLLIN, 0}, 1, gw_timeout_ms(deadline_s)) <= 0)
        return false;
    deadline_s = gw_now_s() + REST_OF_ANSWER_S;
    size_t size;
    char *text = NULL;
    json_t *answer = NULL;
    if (gw_message_await(fd, &size, sizeof size, deadline_s) == GW_MESSAGE_CAME &&
        (text = malloc(size + 1)) &&
        gw_message_await(fd, text, size, deadline_s) == GW_MESSAGE_CAME)
        answer = json_loadb(text, size, 0, NULL);
    free(text);
    inquiry->pending = json_object_update(inquiry->site, answer) != 0;
    json_decref(answer);
    if (inquiry->pending)
        gw_helper_close(&inquiry->reader);
    return !inquiry->pending;
}

void gw_inquiry_end(gw_inquiry *inquiry)
{
    gw_helper_abandon(&inquiry->reader);
    json_decref(inquiry->site);
    inquiry->site = NULL;
}

/* The thread owns the rest while it is busy. */
static struct {
    atomic_bool busy;
    int pid;
    gw_phrase job;
} look;

static void *look_up_job(void *unused)
{
    look.job = gw_job_of(look.pid);
    look.busy = false;
    return unused;
}

gw_phrase gw_job_of_promptly(int pid)
{
    json_t *env = gw_proc_env(pid), *site = site_without_ads(pid, env);
    gw_phrase job;
    GW_COPY(job.text, gw_env(site, "job"));
    bool has_ad = gw_env(env, AD_VARIABLES[0]);
    json_decref(site);
    json_decref(env);
    if (!has_ad || look.busy)
        return job;
    look.pid = pid;
    pthread_t thread;
    look.busy = true;
    if (pthread_create(&thread, NULL, look_up_job, NULL) != 0) {
        look.busy = false;
        return job;
    }
    pthread_detach(thread);
    for (double deadline_s = gw_now_s() + GW_AD_WAIT_S; look.busy && gw_now_s() < deadline_s;)
        usleep(200);
    return look.busy ? job : look.job;
}
