/* CUDA's reading of CUDA_VISIBLE_DEVICES and CUDA_DEVICE_ORDER. */
#include "scene.h"

/* Three GPUs, of which the last has the most SMs. Returns their ordinals, "-" for hidden. */
static gw_phrase ordinals(const char *list, const char *order, bool *guessed)
{
    static const char *const uuids[] = {"GPU-aa11", "GPU-ab22", "GPU-cc33"};
    gw_timeline *timeline = gw_timeline_new();
    for (size_t i = 0; i < 3; i++) {
        gw_gpu_names *names = &gw_timeline_gpu(timeline, i)->names;
        GW_COPY(names->uuid, uuids[i]);
        GW_COPY(names->name, i < 2 ? "RTX 3090" : "A100");
        names->cores = i < 2 ? 10496 : 6912;
        names->capability = i < 2 ? 86 : 80;
    }
    json_t *env = json_pack("{ss* ss*}", "CUDA_VISIBLE_DEVICES", list, "CUDA_DEVICE_ORDER", order);
    gw_cuda_view view;
    gw_cuda_view_of(timeline, env, &view);
    gw_phrase text = {0};
    for (size_t i = 0; i < 3; i++)
        GW_APPENDF(text.text, "%c", view.ordinals[i].known ? '0' + view.ordinals[i].value : '-');
    *guessed = view.guessed;
    json_decref(env);
    gw_timeline_free(timeline);
    return text;
}

static void lists_are_read_as_cuda_reads_them(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {NULL, "012"},       {"", "---"},
        {"2,0", "1-0"},      {"1, 5, 0", "-0-"},
        {"-1", "---"},       {"0,0", "---"},
        {"all", "---"},      {"0-2", "0--"},
        {"1gpu,+2", "-01"},  {"GPU-c,GPU-ab", "-10"},
        {"GPU-a", "---"},    {"GPU-cc,0", "--0"},
        {"0,GPU-cc", "0--"}, {"GPU-cc,GPU-c", "---"},
    };
    bool guessed;
    for (size_t i = 0; i < GW_COUNT(cases); i++) {
        assert_string_equal(ordinals(cases[i][0], "PCI_BUS_ID", &guessed).text, cases[i][1]);
        assert_false(guessed);
    }
}

/* Each as libcuda 580.178.04 read its like on an H200. */
static void odd_spellings_are_read_as_a_real_driver_read_them(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"4294967296", "0--"}, {"GPU-AB22", "-0-"}, {"GPU-cc33 ", "--0"}, {"GPU-cc330", "--0"},
        {"MIG-cc33", "--0"},   {"gpu-cc33", "---"}, {" GPU-cc33", "---"}, {"GPU-", "---"},
    };
    bool guessed;
    for (size_t i = 0; i < GW_COUNT(cases); i++)
        assert_string_equal(ordinals(cases[i][0], "PCI_BUS_ID", &guessed).text, cases[i][1]);
}

static void fastest_first_on_mixed_gpus_is_called_a_guess(void **state)
{
    (void)state;
    bool guessed;
    assert_string_equal(ordinals(NULL, NULL, &guessed).text, "120");
    assert_true(guessed);
    assert_string_equal(ordinals("GPU-ab", NULL, &guessed).text, "-0-");
    assert_false(guessed);
}

static void only_gpu_variables_are_kept(void **state)
{
    (void)state;
    json_t *env = json_object();
    gw_env_keep(env, "CUDA_VISIBLE_DEVICES=");
    gw_env_keep(env, "NVIDIA_API_KEY=secret");
    gw_env_keep(env, "CUDA_VISIBLE_DEVICES_TOKEN=secret");
    assert_int_equal(json_object_size(env), 1);
    assert_string_equal(gw_env(env, "CUDA_VISIBLE_DEVICES"), "");
    json_decref(env);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_are_read_as_cuda_reads_them),
        cmocka_unit_test(odd_spellings_are_read_as_a_real_driver_read_them),
        cmocka_unit_test(fastest_first_on_mixed_gpus_is_called_a_guess),
        cmocka_unit_test(only_gpu_variables_are_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
