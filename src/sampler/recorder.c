/* The recorder process. It is apart from the sampler so that a file system that hangs costs no
 * samples, and a driver that crashes costs no recording. */
#include "sampler/helpers.h"

#include "base/footprint.h"
#include "base/message.h"
#include "sampler/recorder_link.h"
#include "store/recording.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* The most that the file's last record may age, which is what a SIGKILL costs. A commit is dear, so
 * this leaves it just its own time within five seconds, and takes in a fourth sample at 1 s. */
static const double FLUSH_S = 4.1;

static bool add_whole_records(gw_recorder *recorder, gw_bytes *input, gw_error *error)
{
    size_t at = 0;
    gw_record record;
    for (; gw_record_next(input->data + at, input->size - at, &record) == GW_RECORD_WHOLE;
         at += record.size)
        if (!gw_recorder_add(recorder, input->data + at, &record, error))
            return false;
    gw_bytes_drop_front(input, at);
    return true;
}

static bool record_until_end(gw_recorder *recorder, gw_bytes *input, gw_error *error)
{
    double flush_s = 0, heard_s = 0;
    bool pending = false;
    for (;;) {
        struct pollfd peer = {GW_HELPER_FD, POLLIN, 0};
        if (poll(&peer, 1, pending ? gw_timeout_ms(flush_s) : -1) > 0) {
            uint8_t chunk[1 << 14];
            ssize_t size = read(GW_HELPER_FD, chunk, sizeof chunk);
            if (size <= 0)
                return gw_recorder_flush(recorder, true, error);
            gw_bytes_append(input, chunk, (size_t)size);
            if (input->failed)
                return gw_fail(error, "out of memory");
            if (!add_whole_records(recorder, input, error))
                return false;
            pending = true;
            heard_s = gw_now_s();
        }
        if (pending && gw_now_s() >= flush_s) {
            flush_s = heard_s + FLUSH_S;
            pending = false;
            if (!gw_recorder_flush(recorder, false, error))
                return false;
            gw_shed_code_now_and_then();
        }
    }
}

static bool record(const char *path, gw_error *error)
{
    /* A watch that is called off leaves the file empty, and so free for the next try. */
    if (recv(GW_HELPER_FD, (char[1]){0}, 1, MSG_PEEK) <= 0)
        return true;
    gw_bytes input = {0};
    gw_recorder *recorder = gw_recorder_open(path, error);
    bool recorded = recorder && record_until_end(recorder, &input, error);
    gw_recorder_close(recorder);
    gw_bytes_free(&input);
    return recorded;
}

static void tell(gw_recorder_news *news, gw_recorder_event event)
{
    news->event = event;
    gw_message_send(GW_HELPER_FD, news, sizeof *news);
}

int gw_recorder_main(int argc, char **argv)
{
    if (argc < 2)
        return EXIT_FAILURE;
    gw_recorder_news news = {0};
    tell(&news, GW_RECORDER_READY);
    bool replace = argc > 2 && strcmp(argv[2], GW_RECORDER_REPLACE) == 0;
    int claim = gw_recording_claim(argv[1], replace, &news.error);
    if (claim < 0) {
        tell(&news, errno == EEXIST ? GW_RECORDER_REFUSED : GW_RECORDER_UNCLAIMED);
        return EXIT_FAILURE;
    }
    tell(&news, GW_RECORDER_CLAIMED);
    bool recorded = record(argv[1], &news.error);
    close(claim);
    tell(&news, recorded ? GW_RECORDER_COMPLETE : GW_RECORDER_FAILED);
    return recorded ? EXIT_SUCCESS : EXIT_FAILURE;
}
