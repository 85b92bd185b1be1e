/* Writes the recordings of a made-up job, with 8 tasks on each node and one slow rank, into the
 * current folder. */
#include "made_job.h"

#include "base/text.h"
#include "store/recording.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool write_task(const made_job *job, int rank, gw_error *error)
{
    gw_phrase path = gw_phrasef("job-node%d-%d.gpuwhy", rank / job->tasks_per_node, rank);
    gw_recorder *recorder =
        gw_recording_claim(path.text, true, error) ? gw_recorder_open(path.text, error) : NULL;
    if (!recorder)
        return false;
    gw_bytes bytes = made_stream(job, rank, 0);
    gw_record record;
    bool written = true;
    for (size_t at = 0;
         written && gw_record_next(bytes.data + at, bytes.size - at, &record) == GW_RECORD_WHOLE;
         at += record.size)
        written = gw_recorder_add(recorder, bytes.data + at, &record, error);
    written = written && gw_recorder_flush(recorder, true, error);
    gw_recorder_close(recorder);
    gw_bytes_free(&bytes);
    return written;
}

int main(int argc, char **argv)
{
    if (argc != 5) {
        fprintf(stderr, "usage: %s TASKS SECONDS SLOW_RANK own-gpu|whole-node\n", argv[0]);
        return 2;
    }
    made_job job = {.tasks = (int)strtol(argv[1], NULL, 10),
                    .tasks_per_node = 8,
                    .gpus_per_node = 8,
                    .seconds = strtod(argv[2], NULL),
                    .first_slow = (int)strtol(argv[3], NULL, 10),
                    .slow_count = 1,
                    .sight = strcmp(argv[4], "whole-node") == 0 ? SEES_WHOLE_NODE : SEES_OWN_GPU,
                    .skew_s = 1.5};
    gw_error error;
    for (int rank = 0; rank < job.tasks; rank++) {
        if (!write_task(&job, rank, &error)) {
            fprintf(stderr, "%s.\n", error.text);
            return 1;
        }
    }
    return 0;
}
