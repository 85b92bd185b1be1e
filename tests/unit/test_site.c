/* Schedulers and job ids, from variables and cgroups. */
#include "scene.h"

#include "sched/site.h"

static void check(const char *variable, const char *cgroups, const char *expected)
{
    json_t *env = json_object();
    gw_env_keep(env, variable);
    gw_env_keep(env, "JOB_ID=55");
    json_t *site = gw_site_from(env, cgroups);
    const char *scheduler = gw_env(site, "scheduler"), *job = gw_env(site, "job");
    assert_string_equal(gw_phrasef("%s/%s", scheduler ? scheduler : "", job ? job : "").text,
                        expected);
    json_decref(site);
    json_decref(env);
}

static void variables_give_the_job(void **state)
{
    (void)state;
    check("SLURM_JOB_ID=4242", "0::/docker/0123456789abcdef\n", "Slurm/4242");
    check("PBS_JOBID=17.server", "", "PBS/17.server");
    check("LSB_JOBID=31", "", "LSF/31");
    check("SGE_ROOT=/opt/sge", "", "Grid Engine/55");
    check("BATCH_SYSTEM=HTCondor", "", "HTCondor/");
    check("", "0::/user.slice/user-1000.slice/session-2.scope\n", "/");
}

static void cgroups_of_both_versions_give_the_job(void **state)
{
    (void)state;
    check("", "6:freezer:/slurm_n1/uid_1000/job_7/step_batch\n5:devices:/\n", "Slurm/7");
    check("", "0::/system.slice/n1_slurmstepd.scope/job_81/step_0/user/task_0\n", "Slurm/81");
    check("", "0::/system.slice/slurmd.service\n", "/");
    check("", "4:cpuset:/pbs_jobs.service/jobid/17.server\n", "PBS/17.server");
    check("", "3:cpu:/kubepods/burstable/pod0a1b2c3d-1111-2222-3333-444444444444/abc\n",
          "Kubernetes/0a1b2c3d-1111-2222-3333-444444444444");
    check("",
          "0::/kubepods.slice/kubepods-besteffort.slice/"
          "kubepods-besteffort-pod0a1b2c3d_1111_2222_3333_444444444444.slice/"
          "cri-containerd-ab.scope\n",
          "Kubernetes/0a1b2c3d-1111-2222-3333-444444444444");
    check("", "0::/system.slice/docker-0123456789abcdef0123.scope\n", "container/0123456789ab");
    check("", "0::/system.slice/docker.service\n", "/");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(variables_give_the_job),
        cmocka_unit_test(cgroups_of_both_versions_give_the_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
