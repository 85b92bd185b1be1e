/* Hosts of libgpuwhy with the habits of real programs. `host HABIT` checks what it can itself, and
 * prints a report's JSON for tests/cli/library.bats. */
#include <gpuwhy.h>

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static gpuwhy_error error;
static char **words;

static void check(int holds, const char *text, int line)
{
    if (holds)
        return;
    fprintf(stderr, "line %d: not true: %s (last error: %s)\n", line, text, error.text);
    exit(1);
}
#define CHECK(condition) check(!!(condition), #condition, __LINE__)

static void print(gpuwhy_report *report)
{
    if (!report) {
        printf("error %d: %s\n", error.status, error.text);
        return;
    }
    fputs(gpuwhy_report_json(report), stdout);
    gpuwhy_report_free(report);
}

static gpuwhy_watch *start(pid_t pid)
{
    gpuwhy_watch *watch = gpuwhy_watch_start(pid, (const char *[]){"--interval=20", NULL}, &error);
    CHECK(watch);
    return watch;
}

static void await_in_report(gpuwhy_watch *watch, const char *text)
{
    for (int found = 0, tries = 0; !found; usleep(20000)) {
        gpuwhy_report *report = gpuwhy_watch_report(watch, &error);
        CHECK(report && tries++ < 1000);
        found = strstr(gpuwhy_report_json(report), text) != NULL;
        gpuwhy_report_free(report);
    }
}

static void await_process(gpuwhy_watch *watch, pid_t pid)
{
    char text[32];
    snprintf(text, sizeof text, "\"pid\": %d,", pid);
    await_in_report(watch, text);
}

static void hold_cuda_0(void)
{
    int (*init)(unsigned), (*retain)(void **, int);
    void *cuda = dlopen("libcuda.so.1", RTLD_NOW), *context;
    CHECK(cuda);
    *(void **)&init = dlsym(cuda, "cuInit");
    *(void **)&retain = dlsym(cuda, "cuDevicePrimaryCtxRetain");
    CHECK(init(0) == 0 && retain(&context, 0) == 0);
}

static void list(void)
{
    for (char **variable = words; *variable; variable++)
        putenv(*variable);
    gpuwhy_report *report = gpuwhy_look(0, &error);
    if (!report) {
        print(NULL);
        return;
    }
    const gpuwhy_gpu *gpu;
    for (size_t i = 0; (gpu = gpuwhy_report_my_gpu(report, i)); i++) {
        printf("%d %d %d %s %d", gpuwhy_gpu_number(gpu, GPUWHY_CUDA),
               gpuwhy_gpu_number(gpu, GPUWHY_SMI_INDEX), gpuwhy_gpu_number(gpu, GPUWHY_MINOR),
               gpuwhy_gpu_name(gpu, GPUWHY_UUID), gpuwhy_gpu_allotted(gpu));
        static const gpuwhy_metric shown[] = {GPUWHY_UTIL_PCT, GPUWHY_MEMORY_TOTAL_MIB,
                                              GPUWHY_POWER_LIMIT_W, GPUWHY_TEMPERATURE_C};
        for (size_t at = 0; at < sizeof shown / sizeof *shown; at++) {
            double value;
            gpuwhy_reason reason = gpuwhy_gpu_reading(gpu, shown[at], &value);
            CHECK(!isnan(value) == (reason == GPUWHY_KNOWN));
            if (reason == GPUWHY_KNOWN)
                printf("|%.0f", value);
            else
                printf("|%s", gpuwhy_reason_text(reason));
        }
        putchar('\n');
        double value;
        CHECK(gpuwhy_gpu_peak(gpu, 1000, &value) == GPUWHY_NOT_READ && isnan(value));
        CHECK(!gpuwhy_gpu_name(gpu, 1000) && gpuwhy_gpu_number(gpu, 1000) == -1);
    }
    gpuwhy_report_free(report);
}

static void look(void)
{
    print(gpuwhy_look((pid_t)strtol(words[0], NULL, 10), &error));
}

static void watch_briefly(void)
{
    gpuwhy_watch *watch =
        gpuwhy_watch_start((pid_t)strtol(words[0], NULL, 10), (const char **)words + 1, &error);
    if (!watch)
        CHECK(gpuwhy_watch_wait(watch, 1) && !gpuwhy_watch_report(watch, NULL) &&
              !gpuwhy_watch_stop(watch, NULL));
    print(watch ? gpuwhy_watch_stop(watch, &error) : NULL);
}

static void explain(void)
{
    print(gpuwhy_explain((const char *[]){words[0], NULL}, (const char **)words + 1, &error));
}

static void first_finding(void)
{
    gpuwhy_report *report = gpuwhy_explain((const char **)words, NULL, &error);
    CHECK(report && strstr(gpuwhy_report_html(report), "</html>"));
    const gpuwhy_finding *finding = gpuwhy_report_finding(report, 0);
    printf("%s\n%s\n%d\n%s\n%s\n%.15g\n", gpuwhy_report_verdict(report), gpuwhy_finding_id(finding),
           gpuwhy_finding_severity(finding), gpuwhy_finding_summary(finding),
           gpuwhy_finding_fix(finding), gpuwhy_finding_lost_gpu_s(finding));
    for (size_t i = 0; gpuwhy_finding_evidence(finding, i); i++)
        puts(gpuwhy_finding_evidence(finding, i));
    for (size_t i = 0; gpuwhy_finding_gpu(finding, i); i++)
        puts(gpuwhy_gpu_name(gpuwhy_finding_gpu(finding, i), GPUWHY_UUID));
    printf("%s%s", gpuwhy_report_text(report), gpuwhy_report_markdown(report));
    gpuwhy_report_free(report);
}

static void culprit(void)
{
    gpuwhy_report *report = gpuwhy_explain((const char **)words, NULL, &error);
    CHECK(report);
    size_t count = 0;
    while (gpuwhy_report_gpu(report, count))
        count++;
    const gpuwhy_finding *finding = gpuwhy_report_finding(report, 0);
    printf("%zu %s %d\n", count, gpuwhy_finding_id(finding),
           gpuwhy_gpu_number(gpuwhy_finding_gpu(finding, 0), GPUWHY_RANK));
    gpuwhy_report_free(report);
}

static void chooses_gpu_late(void)
{
    gpuwhy_watch *watch = start(0);
    setenv("CUDA_VISIBLE_DEVICES", "2,3", 1);
    hold_cuda_0();
    await_in_report(watch, "\"used\": \"yes\"");
    print(gpuwhy_watch_stop(watch, &error));
    print(gpuwhy_look(0, &error));
}

static void *look_often(void *unused)
{
    for (int i = 0; i < 5; i++) {
        gpuwhy_report *report = gpuwhy_look(0, NULL);
        CHECK(report && gpuwhy_report_my_gpu(report, 0));
        gpuwhy_report_free(report);
    }
    return unused;
}

static void *start_and_leave(void *watch)
{
    return *(gpuwhy_watch **)watch = start(0);
}

static void threads(void)
{
    pthread_t ids[4];
    gpuwhy_watch *outer = start(0), *inner;
    CHECK(pthread_create(ids, NULL, start_and_leave, &inner) == 0 && pthread_join(*ids, NULL) == 0);
    await_process(outer, getpid());
    for (size_t i = 0; i < 4; i++)
        CHECK(pthread_create(&ids[i], NULL, look_often, NULL) == 0);
    for (size_t i = 0; i < 4; i++)
        pthread_join(ids[i], NULL);
    print(gpuwhy_watch_stop(inner, &error));
    print(gpuwhy_watch_stop(outer, &error));
}

static void reap_all(int signal)
{
    int saved = errno;
    while (signal == SIGCHLD && waitpid(-1, NULL, WNOHANG) > 0)
        ;
    errno = saved;
}

static void look_and_watch(void)
{
    look_often(NULL);
    gpuwhy_watch *watch = start(0);
    await_process(watch, getpid());
    print(gpuwhy_watch_stop(watch, &error));
}

/* Without SA_RESTART, and with a profiler's timer. */
static void reaps(void)
{
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = reap_all}, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = reap_all}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
    look_and_watch();
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static void ignores_children(void)
{
    signal(SIGCHLD, SIG_IGN);
    look_and_watch();
}

static void has_no_stdio(void)
{
    int out = dup(STDOUT_FILENO), in = dup(STDIN_FILENO);
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    gpuwhy_watch *watch = start(0);
    CHECK(write(STDIN_FILENO, "x", 1) < 0 && write(STDOUT_FILENO, "x", 1) < 0);
    CHECK(dup2(in, STDIN_FILENO) >= 0 && dup2(out, STDOUT_FILENO) >= 0);
    close(in);
    close(out);
    print(gpuwhy_watch_stop(watch, &error));
}

static pid_t fork_sleeper(void)
{
    pid_t pid = fork();
    if (pid == 0) {
        sleep(60);
        _exit(0);
    }
    return pid;
}

static void forks(void)
{
    gpuwhy_watch *watch = start(0);
    pid_t worker = fork_sleeper(), tidy = fork();
    if (tidy == 0)
        _exit(gpuwhy_watch_stop(watch, &error) || error.status != GPUWHY_BAD_INPUT);
    int status;
    CHECK(waitpid(tidy, &status, 0) == tidy && status == 0);
    await_process(watch, worker);
    print(gpuwhy_watch_stop(watch, &error));
    CHECK(kill(worker, SIGKILL) == 0 && waitpid(worker, NULL, 0) == worker);
}

static void watches_another(void)
{
    pid_t other = fork_sleeper();
    gpuwhy_watch *watch = start(other);
    await_process(watch, other);
    CHECK(gpuwhy_watch_wait(watch, 0.01) == 0 && kill(other, SIGKILL) == 0);
    CHECK(gpuwhy_watch_wait(watch, 60) == 1 && gpuwhy_watch_wait(watch, 60) == 1);
    int status;
    CHECK(waitpid(other, &status, 0) == other && WTERMSIG(status) == SIGKILL);
    print(gpuwhy_watch_stop(watch, &error));
}

static pid_t only_child(void)
{
    char text[32] = "";
    FILE *file = fopen("/proc/thread-self/children", "r");
    CHECK(file && fgets(text, sizeof text, file));
    fclose(file);
    return (pid_t)strtol(text, NULL, 10);
}

static void loses_agent(void)
{
    gpuwhy_watch *watch = start(0);
    CHECK(kill(only_child(), SIGKILL) == 0 && gpuwhy_watch_wait(watch, 60) == 1);
    CHECK(!gpuwhy_watch_report(watch, NULL));
    print(gpuwhy_watch_stop(watch, &error));
}

/* Prints the PIDs of the agent and of a fork that keeps its socket open. */
static void dies(void)
{
    gpuwhy_watch *watch = gpuwhy_watch_start(0, (const char **)words, &error);
    CHECK(watch);
    await_process(watch, getpid());
    printf("%d\n", only_child());
    fclose(stdout);
    fprintf(stderr, "%d\n", fork_sleeper());
    _exit(0);
}

static int count_entries(const char *path)
{
    int count = 0;
    DIR *folder = opendir(path);
    while (folder && readdir(folder))
        count++;
    CHECK(folder && closedir(folder) == 0);
    return count;
}

int main(int argc, char **argv)
{
#define HABIT(name)                                                                                \
    {                                                                                              \
#name, name                                                                                \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } habits[] = {HABIT(list),         HABIT(look),          HABIT(watch_briefly),
                  HABIT(explain),      HABIT(first_finding), HABIT(chooses_gpu_late),
                  HABIT(threads),      HABIT(reaps),         HABIT(ignores_children),
                  HABIT(has_no_stdio), HABIT(forks),         HABIT(watches_another),
                  HABIT(loses_agent),  HABIT(dies),          HABIT(culprit)};
    size_t at = 0;
    CHECK(argc >= 2);
    while (strcmp(habits[at].name, argv[1]) != 0)
        CHECK(++at < sizeof habits / sizeof *habits);
    words = argv + 2;
    int descriptors = count_entries("/proc/self/fd");
    sigset_t before, after;
    sigprocmask(SIG_BLOCK, NULL, &before);
    habits[at].run();
    sigprocmask(SIG_BLOCK, NULL, &after);
    for (int number = 1; number < NSIG; number++)
        CHECK(sigismember(&before, number) == sigismember(&after, number));
    CHECK(count_entries("/proc/self/fd") == descriptors);
    CHECK(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
    return 0;
}
