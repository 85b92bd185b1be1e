#include "sampler/recorder_link.h"

#include "base/message.h"
#include "sampler/helpers.h"

#include <poll.h>
#include <sys/socket.h>

/* The job waits for the claim, so that a clash of names can still be refused. The recorder's own
 * start does not count: it is slow on a loaded node, and does not touch that file system. */
static const double START_WAIT_S = 2, CLAIM_WAIT_S = 0.5;
static const double REST_OF_NEWS_S = 1;
static const double RECORDER_END_WAIT_S = 3;
static const size_t MAX_UNRECORDED_BYTES = 8 << 20;

static gw_recorder_news hear(const gw_helper *recorder, double deadline_s)
{
    gw_recorder_news news;
    if (poll(&(struct pollfd){recorder->fd, POLLIN, 0}, 1, gw_timeout_ms(deadline_s)) <= 0)
        return (gw_recorder_news){GW_RECORDER_LATE, {"its file system does not answer"}};
    if (gw_message_await(recorder->fd, &news, sizeof news, gw_now_s() + REST_OF_NEWS_S) !=
        GW_MESSAGE_CAME)
        return (gw_recorder_news){GW_RECORDER_FAILED, {"the process that wrote it was killed"}};
    return news;
}

gw_recorder_news gw_recorder_start(gw_helper *recorder, const char *helper_program,
                                   const char *path, bool replace)
{
    char *argv[] = {GW_RECORDER_NAME, (char *)path, replace ? GW_RECORDER_REPLACE : NULL, NULL};
    gw_recorder_news news = {.event = GW_RECORDER_FAILED};
    if (gw_helper_start(recorder, helper_program, argv, true, &news.error))
        news = hear(recorder, gw_now_s() + START_WAIT_S);
    if (news.event == GW_RECORDER_READY)
        news = hear(recorder, gw_now_s() + CLAIM_WAIT_S);
    if (news.event == GW_RECORDER_FAILED) {
        gw_error cause = news.error;
        gw_fail(&news.error, "cannot record to %s: %s", path, cause.text);
        news.event = GW_RECORDER_UNCLAIMED;
    }
    if (news.event != GW_RECORDER_CLAIMED && news.event != GW_RECORDER_LATE)
        gw_helper_abandon(recorder);
    return news;
}

/* Hears the recorder out. One that is late is left to finish by itself. */
static void await_recorder(gw_watch *watch, double deadline_s)
{
    gw_recorder_news news;
    do
        news = hear(&watch->recorder, deadline_s);
    while (news.event == GW_RECORDER_READY || news.event == GW_RECORDER_CLAIMED);
    watch->recorder_late = news.event == GW_RECORDER_LATE;
    if (news.event == GW_RECORDER_COMPLETE)
        gw_helper_abandon(&watch->recorder);
    else if (news.event == GW_RECORDER_REFUSED || news.event == GW_RECORDER_UNCLAIMED)
        gw_timeline_remark(watch->timeline, "There is no recording: %s.", news.error.text);
    else
        gw_timeline_remark(watch->timeline, "The recording %s is incomplete: %s.",
                           watch->recording_path, news.error.text);
    gw_helper_close(&watch->recorder);
    gw_bytes_free(&watch->unrecorded);
}

void gw_recorder_pass(gw_watch *watch, const uint8_t *data, size_t size)
{
    if (watch->recorder.fd < 0)
        return;
    if (watch->redaction)
        gw_redact_records(watch->redaction, data, size, &watch->unrecorded);
    else
        gw_bytes_append(&watch->unrecorded, data, size);
    if (!gw_send_queued(watch->recorder.fd, &watch->unrecorded) || watch->unrecorded.failed ||
        watch->unrecorded.size > MAX_UNRECORDED_BYTES)
        await_recorder(watch, 0);
}

void gw_recorder_finish(gw_watch *watch)
{
    double deadline_s = gw_now_s() + RECORDER_END_WAIT_S;
    int fd = watch->recorder.fd;
    if (fd < 0)
        return;
    while (gw_send_queued(fd, &watch->unrecorded) && watch->unrecorded.size &&
           poll(&(struct pollfd){fd, POLLOUT, 0}, 1, gw_timeout_ms(deadline_s)) > 0)
        ;
    shutdown(fd, SHUT_WR);
    await_recorder(watch, deadline_s);
}
