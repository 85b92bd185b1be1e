/* The CUDA versions that this environment's frameworks and toolkit were built for. It reads their
 * files, since importing a framework takes seconds and fails on the very nodes in question. */
#include "doctor/facts.h"
#include "doctor/files.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* "12.4" is 12040, as CUDA has it. 0 if there is no such number. */
static int version_at(const char *text)
{
    char *end;
    long major = strtol(text, &end, 10), minor = *end == '.' ? strtol(end + 1, NULL, 10) : 0;
    return major > 0 && major < 100 && minor >= 0 && minor < 100 ? (int)(major * 1000 + minor * 10)
                                                                 : 0;
}

static int version_after(const char *text, const char *key)
{
    const char *at = text ? strstr(text, key) : NULL;
    return at ? version_at(at + strlen(key)) : 0;
}

static bool add(gw_node_facts *facts, gw_cuda_need need, const char *path)
{
    if (need.cuda_version && facts->need_count < GW_MAX_CUDA_NEEDS) {
        GW_COPY(need.path, path);
        facts->needs[facts->need_count++] = need;
    }
    return need.cuda_version;
}

/* The line is `cuda = '12.4'`, with or without a type; a build for the CPU has None. */
static int torch_version(const char *packages)
{
    char *text = gw_slurp(packages, "/torch/version.py"), *rest = text;
    int version = 0;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        const char *quote = strpbrk(line, "'\"");
        if (quote && (gw_starts_with(line, "cuda =") || gw_starts_with(line, "cuda:")))
            version = version_at(quote + 1);
    }
    free(text);
    return version;
}

/* For packages whose name or version has CUDA's. Of several, the oldest may be the one in use. */
static int version_in_names(const char *folder, const char *pattern, const char *before)
{
    glob_t found = gw_glob(folder, pattern);
    int oldest = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        int version = version_after(basename(found.gl_pathv[i]), before);
        oldest = version && (!oldest || version < oldest) ? version : oldest;
    }
    globfree(&found);
    return oldest;
}

static bool read_packages(gw_node_facts *facts, const char *folder)
{
    static const struct {
        const char *what, *pattern, *before;
    } named[] = {
        {"JAX", "/jax_cuda[0-9]*_plugin-*.dist-info", "jax_cuda"},
        {"CuPy", "/cupy_cuda[0-9][0-9]x-*.dist-info", "cupy_cuda"},
    };
    gw_cuda_need need = {torch_version(folder), .in_use = true, .what = "PyTorch"};
    bool any = add(facts, need, folder);
    for (size_t i = 0; i < GW_COUNT(named); i++) {
        need.cuda_version = version_in_names(folder, named[i].pattern, named[i].before);
        GW_COPY(need.what, named[i].what);
        any |= add(facts, need, folder);
    }
    if (any)
        return true;
    need.cuda_version = version_in_names(folder, "/nvidia_cuda_runtime*.dist-info", "-");
    GW_COPY(need.what, "the CUDA runtime from pip");
    return add(facts, need, folder);
}

static bool read_prefix(gw_node_facts *facts, const char *prefix)
{
    glob_t found = gw_glob(prefix, "/{lib,local/lib}/python3*/{site,dist}-packages");
    bool any = false;
    for (size_t i = 0; !any && i < found.gl_pathc; i++)
        any = read_packages(facts, found.gl_pathv[i]);
    globfree(&found);
    gw_cuda_need conda = {.in_use = true, .what = "conda's CUDA"};
    conda.cuda_version = version_in_names(prefix, "/conda-meta/cuda-version-*", "cuda-version-");
    if (!conda.cuda_version)
        conda.cuda_version = version_in_names(prefix, "/conda-meta/cudatoolkit-*", "cudatoolkit-");
    return any || add(facts, conda, prefix);
}

/* The folder in which the PATH finds a program, or "". */
static gw_path folder_of(const char *program)
{
    const char *list = getenv("PATH");
    char *copy = strdup(list ? list : ""), *rest = copy;
    gw_path found = {""};
    for (const char *folder; !found.text[0] && (folder = strsep(&rest, ":"));)
        if (*folder && access(gw_pathf("%s/%s", folder, program).text, X_OK) == 0)
            found = gw_pathf("%s", folder);
    free(copy);
    return found;
}

static gw_path real_path(const char *folder, const char *name)
{
    gw_path real;
    if (!folder || !*folder || !realpath(gw_pathf("%s%s", folder, name).text, real.text))
        real.text[0] = '\0';
    return real;
}

static void read_frameworks(gw_node_facts *facts)
{
    const char *list = getenv("PYTHONPATH");
    char *copy = strdup(list ? list : ""), *rest = copy;
    bool found = false;
    for (const char *folder; !found && (folder = strsep(&rest, ":"));)
        found = *folder && read_packages(facts, folder);
    free(copy);
    const char *chosen = getenv("VIRTUAL_ENV"), *home = getenv("HOME");
    chosen = chosen && *chosen ? chosen : getenv("CONDA_PREFIX");
    gw_path prefix =
        chosen && *chosen ? gw_pathf("%s", chosen) : real_path(folder_of("python3").text, "/..");
    if (found || !prefix.text[0])
        return;
    /* Only the system's Python puts a user's own packages first. */
    if (!home || !gw_starts_with(prefix.text, "/usr") ||
        !read_prefix(facts, gw_pathf("%s/.local", home).text))
        read_prefix(facts, prefix.text);
}

static int toolkit_version(const char *folder, gw_path bin)
{
    char *text = gw_slurp(folder, "/version.json");
    json_t *parts = text ? json_loads(text, 0, NULL) : NULL;
    const char *given =
        json_string_value(json_object_get(json_object_get(parts, "cuda"), "version"));
    int version = given ? version_at(given) : 0;
    json_decref(parts);
    free(text);
    if (version)
        return version;
    text = gw_slurp(folder, "/version.txt");
    version = version_after(text, "CUDA Version ");
    free(text);
    gw_path nvcc = gw_pathf("%s/nvcc", bin.text);
    if (version || access(nvcc.text, X_OK) != 0)
        return version;
    text = gw_output_of((char *[]){nvcc.text, "--version", NULL});
    version = version_after(text, "release ");
    free(text);
    return version;
}

static void read_toolkit(const char *root, gw_node_facts *facts)
{
    gw_cuda_need need = {.in_use = true, .is_toolkit = true, .what = "the CUDA toolkit"};
    gw_path bin = folder_of("nvcc"), usual = gw_pathf("%s/usr/local/cuda", root);
    const gw_path named[] = {real_path(getenv("CUDA_HOME"), ""), real_path(getenv("CUDA_PATH"), ""),
                             real_path(bin.text, "/..")};
    bool usual_is_named = false;
    for (size_t i = 0; i < GW_COUNT(named); i++) {
        const char *folder = named[i].text;
        bool is_usual = strcmp(folder, real_path(usual.text, "").text) == 0;
        usual_is_named |= *folder && is_usual;
        /* Under another root, this machine's own default is still nobody's choice. */
        if (!*folder || is_usual || strcmp(folder, real_path("/usr/local/cuda", "").text) == 0)
            continue;
        need.cuda_version =
            toolkit_version(folder, i + 1 < GW_COUNT(named) ? gw_pathf("%s/bin", folder) : bin);
        if (add(facts, need, folder))
            return;
    }
    /* NVIDIA's container images set this, and were chosen for their CUDA. */
    need.cuda_version = version_after(getenv("CUDA_VERSION"), "");
    if (add(facts, need, "$CUDA_VERSION"))
        return;
    need.in_use = usual_is_named;
    need.is_default = true;
    need.cuda_version = toolkit_version(usual.text, gw_pathf("%s/bin", usual.text));
    add(facts, need, usual.text + strlen(root));
}

void gw_read_cuda_needs(const char *root, gw_node_facts *facts)
{
    read_frameworks(facts);
    read_toolkit(root, facts);
}
