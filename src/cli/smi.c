/* gpuwhy smi, and gpuwhy under the name nvidia-smi. Like nvidia-smi, it puts errors on stdout. */
#include "cli/cli.h"

#include "base/message.h"
#include "doctor/examiner.h"
#include "sampler/helpers.h"
#include "smi/request.h"
#include "smi/serve.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int give_up(const char *why, FILE *out)
{
    fprintf(out,
            "NVIDIA-SMI has failed because the NVIDIA driver %s. `gpuwhy doctor` may say why.\n",
            why);
    return GW_SMI_OTHER_ERROR;
}

/* Copies one round's answer to `out`. */
static gw_smi_answer relay(const gw_helper *helper, FILE *out)
{
    gw_smi_answer answer;
    double deadline_s = gw_now_s() + GW_ONCE_DRIVER_WAIT_S;
    gw_arrival arrival = gw_message_await(helper->fd, &answer, sizeof answer, deadline_s);
    char *text = arrival == GW_MESSAGE_CAME ? malloc(answer.size + 1) : NULL;
    if (text)
        arrival = gw_message_await(helper->fd, text, answer.size, deadline_s);
    if (text && arrival == GW_MESSAGE_CAME)
        fwrite(text, 1, answer.size, out);
    else
        answer = (gw_smi_answer){
            give_up(arrival == GW_MESSAGE_LATE ? "does not answer" : "crashed", out), true, 0};
    free(text);
    return answer;
}

/* Each round has been flushed, and the helper ends with us. */
static void end_loop(int signal)
{
    (void)signal;
    _exit(GW_EXIT_DONE);
}

static bool flush_whole(FILE *out)
{
    sigset_t stops, before;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigprocmask(SIG_BLOCK, &stops, &before);
    bool written = fflush(out) == 0 && !ferror(out);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return written;
}

static int relay_rounds(const gw_helper *helper, int loop_ms, FILE *out)
{
    if (loop_ms && signal(SIGINT, end_loop) == SIG_IGN)
        signal(SIGINT, SIG_IGN);
    for (double due_s = gw_now_s();;) {
        gw_smi_answer answer = relay(helper, out);
        if (!flush_whole(out)) {
            gw_complain("cannot write the answer: %s.", strerror(errno));
            return GW_SMI_OTHER_ERROR;
        }
        if (answer.last || !loop_ms)
            return answer.status;
        due_s = GW_MAX(due_s + loop_ms / 1000.0, gw_now_s());
        while (gw_now_s() < due_s)
            poll(NULL, 0, gw_timeout_ms(due_s));
        gw_message_send(helper->fd, "", 1);
    }
}

static int ask(int argc, char **argv, const gw_smi_request *request, FILE *out)
{
    gw_helper helper;
    gw_error error = {"out of memory"};
    char **arguments = calloc((size_t)argc + 2, sizeof *arguments);
    if (arguments) {
        arguments[0] = GW_EXAMINER_NAME;
        arguments[1] = GW_SMI_ERRAND;
        memcpy(arguments + 2, argv + 1, ((size_t)argc - 1) * sizeof *arguments);
    }
    gw_helper_allow_fork((gw_helper_role){GW_EXAMINER_NAME, gw_examiner_main});
    bool started =
        arguments && gw_helper_start(&helper, "/proc/self/exe", arguments, false, &error);
    free(arguments);
    if (!started) {
        gw_complain("%s.", error.text);
        return GW_SMI_OTHER_ERROR;
    }
    int status = relay_rounds(&helper, request->loop_ms, out);
    gw_helper_abandon(&helper);
    return status;
}

static int smi_main(int argc, char **argv)
{
    gw_smi_request request;
    gw_smi_refusal refusal;
    if (!gw_smi_parse(argv + 1, &request, &refusal)) {
        gw_smi_defuse(refusal.text.text, true);
        fputs(refusal.text.text, stdout);
        fflush(stdout);
        if (refusal.unsupported)
            gw_complain("smi does not support %.200s. See `gpuwhy smi --help`.",
                        refusal.unsupported);
        return GW_SMI_BAD_ARGUMENT;
    }
    if (request.action == GW_SMI_HELP)
        gw_print_help(&gw_smi_command);
    else if (request.action > GW_SMI_HELP)
        gw_smi_write_help(gw_smi_fields_of(request.action), stdout);
    if (request.action >= GW_SMI_HELP)
        return GW_EXIT_DONE;

    FILE *out = request.path ? fopen(request.path, "we") : stdout;
    if (!out)
        return gw_complain("cannot write %s: %s.", request.path, strerror(errno));
    int status = ask(argc, argv, &request, out);
    if (request.path)
        fclose(out);
    return status;
}

/* For help and completion only: smi/request.c parses them by nvidia-smi's rules. */
enum {
    LONG = GW_OPTION_FIRST_FREE
};

static const gw_option OPTIONS[] = {
    {"list-gpus", 'L', NULL, "each GPU and MIG instance with its UUID", NULL},
    {"query", 'q', NULL, "the long report; also -a", NULL},
    {"display", 'd', "=PART,...",
     "only these parts of it: MEMORY, UTILIZATION, ECC, TEMPERATURE, POWER, CLOCK, COMPUTE, PIDS, "
     "PERFORMANCE, SUPPORTED_CLOCKS, PAGE_RETIREMENT, ROW_REMAPPER, ENCODER_STATS",
     NULL},
    {"query-gpu", LONG, "=FIELD,...", "a CSV row for each GPU", NULL},
    {"query-compute-apps", LONG, "=FIELD,...", "a row for each process", NULL},
    {"query-supported-clocks", LONG, "=FIELD,...", "a row for each pair of clocks", NULL},
    {"help-query-gpu", LONG, NULL, "the fields, with our cuda.index, sm.active and job.id", NULL},
    {"help-query-compute-apps", LONG, NULL, "the same for processes", NULL},
    {"help-query-supported-clocks", LONG, NULL, "the same for clocks", NULL},
    {"format", LONG, "=csv[,noheader][,nounits]", "the layout of those rows",
     "csv csv,noheader csv,noheader,nounits"},
    {"id", 'i', "=GPU,...", "only these: an index, UUID, PCI address or serial number", NULL},
    {"loop", 'l', "[SECONDS]", "again every 5 seconds, or as given", NULL},
    {"loop-ms", LONG, "=MS", "the same in milliseconds; also -lms", NULL},
    {"filename", 'f', "=FILE", "write to FILE", NULL},
    {"lock-gpu-clocks", LONG, "=[MIN,]MAX",
     "lock the clock, in MHz, until it is reset; needs root; also -lgc", NULL},
    {"reset-gpu-clocks", LONG, NULL, "end that lock; needs root; also -rgc", NULL},
    {"version", LONG, NULL, "the versions of the driver and of CUDA", NULL},
    {0},
};

const gw_command gw_smi_command = {
    .name = "smi",
    .usage = "[OPTION...]",
    .purpose = "Answer as nvidia-smi does, also through a link of that name.",
    .about = "Without an option, it prints the table of GPUs and processes.\n",
    .options = {OPTIONS},
    .notes = "It exits 2 for a bad argument, 4 without permission, 6 for no such GPU, 9\n"
             "without a driver, 15 for a lost GPU, 18 for a driver mismatch and 255 for\nanything "
             "else.\n",
    .examples =
        "gpuwhy smi --query-gpu=index,cuda.index,utilization.gpu,sm.active --format=csv -l 1\n"
        "gpuwhy smi -q -d CLOCK --id=0\n"
        "ln -s \"$(command -v gpuwhy)\" ~/bin/nvidia-smi\n",
    .main = smi_main,
};
