#include "node/feed.h"

#include "identity/visible.h"
#include "sampler/helpers.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static const double REAP_WAIT_S = 0.5;

void gw_feed_start(gw_watch *feed, gw_timeline *timeline, const char *helper_program,
                   int interval_ms, int flags, double start_s)
{
    *feed = (gw_watch){.timeline = timeline, .recorder.fd = -1, .start_s = start_s};
    gw_phrase interval = gw_phrasef("%d", interval_ms);
    gw_phrase wishes =
        gw_phrasef("%d", flags | (gw_order_matters(timeline->env) ? GW_ASK_CUDA : 0));
    char *argv[] = {GW_SAMPLER_NAME, "0", interval.text, wishes.text, NULL};
    gw_error error;
    if (!gw_helper_start(&feed->sampler, helper_program, argv, true, &error))
        GW_COPY(timeline->sampler_problem, error.text);
    else if (interval_ms != GW_ONCE)
        send(feed->sampler.fd, &start_s, sizeof start_s, MSG_NOSIGNAL);
}

/* Its status says whether the driver crashed it. */
static void reap(gw_watch *feed)
{
    gw_helper_close(&feed->sampler);
    double deadline_s = gw_now_s() + REAP_WAIT_S;
    int status;
    pid_t reaped;
    while ((reaped = waitpid(feed->sampler.pid, &status, WNOHANG)) == 0 && gw_now_s() < deadline_s)
        usleep(50);
    if (reaped > 0 && status != 0)
        gw_watch_reaped(feed, reaped, status);
    else if (reaped)
        feed->sampler.pid = 0;
}

static bool read_more(gw_watch *feed)
{
    uint8_t chunk[1 << 14];
    ssize_t size = read(feed->sampler.fd, chunk, sizeof chunk);
    if (size > 0)
        gw_bytes_append(&feed->input, chunk, (size_t)size);
    else if (size == 0 || (errno != EAGAIN && errno != EINTR))
        reap(feed);
    return size > 0;
}

bool gw_feed_next(gw_watch *feed)
{
    while (feed->sampler.fd >= 0) {
        gw_record record;
        gw_record_status status = gw_record_next(feed->input.data, feed->input.size, &record);
        if (status == GW_RECORD_DAMAGED || feed->input.failed) {
            GW_COPY(feed->timeline->sampler_problem, "what the sampler sent could not be read");
            gw_helper_abandon(&feed->sampler);
        } else if (status == GW_RECORD_WHOLE) {
            bool applied = gw_stream_read(&feed->stream, &record, feed->timeline);
            gw_bytes_drop_front(&feed->input, record.size);
            if (applied && record.type == GW_RECORD_TICK)
                return true;
        } else if (!read_more(feed)) {
            break;
        }
    }
    return false;
}

void gw_feed_stop(gw_watch *feed)
{
    gw_helper_abandon(&feed->sampler);
    gw_stream_free(&feed->stream);
    gw_bytes_free(&feed->input);
}
