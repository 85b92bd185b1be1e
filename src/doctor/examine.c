#include "doctor/doctor.h"

#include "base/crew.h"
#include "base/message.h"
#include "doctor/examiner.h"
#include "sampler/snapshot.h"

#include <poll.h>

/* A blocked GPU is given up on before this, and the driver is then not what we wait for. */
static const double DELAY_S = GW_CREW_PATIENCE_S + 1;

static bool start(const gw_doctor_options *options, char *errand, gw_helper *helper,
                  gw_error *error)
{
    return gw_helper_start(helper, options->helper_program,
                           (char *[]){GW_EXAMINER_NAME, errand, NULL}, false, error);
}

typedef struct {
    double delay_s, deadline_s;
    void (*on_delay)(void);
} patience;

static void hear(const gw_helper *helper, patience *wait, gw_library_facts *facts)
{
    facts->state = GW_PROBE_BLOCKED;
    while (facts->state == GW_PROBE_BLOCKED) {
        if (wait->on_delay && wait->delay_s < wait->deadline_s &&
            poll(&(struct pollfd){helper->fd, POLLIN, 0}, 1, gw_timeout_ms(wait->delay_s)) == 0) {
            wait->on_delay();
            wait->on_delay = NULL;
        }
        gw_library_facts told;
        gw_arrival arrival = gw_message_await(helper->fd, &told, sizeof told, wait->deadline_s);
        if (arrival == GW_MESSAGE_LATE)
            return;
        if (arrival == GW_MESSAGE_CAME)
            *facts = told;
        else
            facts->state = GW_PROBE_CRASHED;
    }
}

bool gw_doctor_examine(const gw_doctor_options *options, gw_node_facts *facts,
                       gw_timeline *timeline, gw_error *error)
{
    gw_helper nvml = {.fd = -1}, cuda = {.fd = -1};
    bool done = start(options, GW_NVML_ERRAND, &nvml, error) &&
                start(options, GW_CUDA_ERRAND, &cuda, error);
    if (done) {
        patience wait = {gw_now_s() + DELAY_S, gw_now_s() + options->wait_s, options->on_delay};
        gw_read_kernel(options->root, &facts->kernel);
        gw_read_cuda_needs(options->root, facts);
        if (!gw_read_apt(options->root, &facts->packages))
            gw_read_dnf(options->root, &facts->packages);
        hear(&nvml, &wait, &facts->nvml);
        hear(&cuda, &wait, &facts->cuda);
        /* Only now: the libraries make the device files that are missing, if they may. */
        gw_read_devices(options->root, &facts->devices);
        gw_read_library_folders(options->root, facts);
        timeline->snapshot = true;
    }
    if (done && facts->nvml.state != GW_PROBE_BLOCKED)
        done = gw_snapshot(&(gw_snapshot_options){.helper_program = options->helper_program},
                           timeline, error);
    gw_helper_abandon(&nvml);
    gw_helper_abandon(&cuda);
    return done;
}
