#include "prometheus/client.h"

#include "base/text.h"

#define CURL_DISABLE_TYPECHECK
#define CURL_DISABLE_DEPRECATION
#include <ctype.h>
#include <curl/curl.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LONGEST_TOKEN = 16384,
    CONNECT_TIMEOUT_S = 10,
    MOST_REDIRECTS = 5,
    POLL_MS = 1000,
    TELLING_LENGTH = 8, /* so much of a secret is not repeated by chance */
};

/* A larger answer is asked for again in parts. */
static const size_t LARGEST_BODY = (size_t)256 << 20;

typedef struct {
    CURL *curl;
    bool done;
    CURLcode code;
    char problem[CURL_ERROR_SIZE];
    gw_response response;
} transfer;

struct gw_client {
    CURL *(*easy_init)(void);
    CURLcode (*set)(CURL *, CURLoption, ...);
    CURLcode (*get)(CURL *, CURLINFO, ...);
    void (*cleanup)(CURL *);
    const char *(*describe)(CURLcode);
    char *(*escape)(CURL *, const char *, int);
    void (*release)(void *);
    CURLM *(*multi_init)(void);
    CURLMcode (*add)(CURLM *, CURL *), (*remove)(CURLM *, CURL *);
    CURLMcode (*perform)(CURLM *, int *);
    CURLMcode (*wait)(CURLM *, struct curl_waitfd *, unsigned, int, int *);
    CURLMsg *(*next_message)(CURLM *, int *);
    CURLMcode (*multi_cleanup)(CURLM *);

    CURLM *multi;
    transfer transfers[GW_CLIENT_AT_ONCE];
    size_t sent, received;
    char base[2048], query[1024], name[512];
    char token[LONGEST_TOKEN + 1], password[512];
};

static bool load(gw_client *client, gw_error *error)
{
    void *library = dlopen("libcurl.so.4", RTLD_NOW);
    if (!library)
        library = dlopen("libcurl-gnutls.so.4", RTLD_NOW);
    if (library && gw_resolve(library, "curl_easy_init", &client->easy_init) &&
        gw_resolve(library, "curl_easy_setopt", &client->set) &&
        gw_resolve(library, "curl_multi_init", &client->multi_init) &&
        gw_resolve(library, "curl_multi_add_handle", &client->add) &&
        gw_resolve(library, "curl_multi_remove_handle", &client->remove) &&
        gw_resolve(library, "curl_multi_perform", &client->perform) &&
        gw_resolve(library, "curl_multi_wait", &client->wait) &&
        gw_resolve(library, "curl_multi_info_read", &client->next_message) &&
        gw_resolve(library, "curl_multi_cleanup", &client->multi_cleanup) &&
        gw_resolve(library, "curl_easy_getinfo", &client->get) &&
        gw_resolve(library, "curl_easy_cleanup", &client->cleanup) &&
        gw_resolve(library, "curl_easy_strerror", &client->describe) &&
        gw_resolve(library, "curl_easy_escape", &client->escape) &&
        gw_resolve(library, "curl_free", &client->release))
        return true;
    return gw_fail(error, "--prometheus needs libcurl.so.4, which cannot be loaded. On Debian and "
                          "Ubuntu it is in libcurl4");
}

static void drop_suffix(char *text, const char *suffix)
{
    size_t length = strlen(text), size = strlen(suffix);
    if (length >= size && strcmp(text + length - size, suffix) == 0)
        text[length - size] = '\0';
}

static bool read_url(gw_client *client, const char *url, gw_error *error)
{
    const char *scheme = strncasecmp(url, "https://", 8) == 0 ? "https" : "http";
    const char *rest = strstr(url, "://");
    if (rest && strncasecmp(url, scheme, (size_t)(rest - url) + (size_t)(rest == url)) != 0)
        return gw_fail(error, "--prometheus takes an http:// or https:// address");
    rest = rest ? rest + 3 : url;
    if (!*rest || strlen(rest) >= sizeof client->query)
        return gw_fail(error, "--prometheus takes an address such as http://localhost:9090");
    const char *at = strrchr(rest, '@'), *colon = strchr(rest, ':');
    if (at && (size_t)(at - rest) > strcspn(rest, "/?#"))
        return gw_fail(error, "the address of --prometheus has /, ? or # before an @. In a "
                              "password write them as %%2F, %%3F and %%23; elsewhere @ is %%40");
    if (at && colon && colon < at)
        GW_APPENDF(client->password, "%.*s", (int)(at - colon - 1), colon + 1);
    else if (at) /* A name alone is often a key. */
        GW_APPENDF(client->password, "%.*s", (int)(at - rest), rest);
    size_t length = strcspn(rest, "?#");
    if (rest[length] == '?')
        GW_APPENDF(client->query, "%.*s&", (int)strcspn(rest + length + 1, "#"), rest + length + 1);
    while (length && rest[length - 1] == '/')
        length--;
    GW_APPENDF(client->base, "%s://%.*s", scheme, (int)length, rest);
    drop_suffix(client->base, "/api/v1");
    GW_APPENDF(client->name, "%s://%s", scheme,
               at ? strrchr(client->base, '@') + 1 : strstr(client->base, "://") + 3);
    return true;
}

/* The file's name is not repeated, since it may be the token itself, given by mistake. */
static bool read_token(gw_client *client, const char *path, gw_error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return gw_fail(error, "cannot read the file of --token-file: %s", strerror(errno));
    char text[LONGEST_TOKEN + 1];
    size_t size = fread(text, 1, LONGEST_TOKEN, file);
    int problem = ferror(file) ? errno : 0;
    fclose(file);
    if (problem)
        return gw_fail(error, "cannot read the file of --token-file: %s", strerror(problem));
    bool whole = size < LONGEST_TOKEN;
    while (size && isspace((unsigned char)text[size - 1]))
        size--;
    text[size] = '\0';
    size_t from = strspn(text, " \t\r\n");
    from += gw_starts_with(text + from, "Bearer ") ? strlen("Bearer ") : 0;
    for (size_t i = from; i < size; i++)
        whole &= isgraph((unsigned char)text[i]) != 0;
    if (!whole || from == size)
        return gw_fail(error, "the file of --token-file must hold one token and nothing else");
    GW_COPY(client->token, text + from);
    return true;
}

static size_t receive(char *data, size_t size, size_t count, void *context)
{
    gw_bytes *body = context;
    gw_bytes_append(body, data, size * count);
    return body->failed || body->size > LARGEST_BODY ? 0 : size * count;
}

/* libcurl sends credentials only to the host that it was first asked for. */
static bool configure(gw_client *client, const gw_server *server, transfer *one)
{
    CURL *curl = one->curl = client->easy_init();
    if (!curl)
        return false;
    client->set(curl, CURLOPT_WRITEFUNCTION, receive);
    client->set(curl, CURLOPT_WRITEDATA, &one->response.body);
    client->set(curl, CURLOPT_ERRORBUFFER, one->problem);
    client->set(curl, CURLOPT_USERAGENT, "gpuwhy/" GPUWHY_VERSION);
    client->set(curl, CURLOPT_ACCEPT_ENCODING, "");
    client->set(curl, CURLOPT_CONNECTTIMEOUT_MS,
                (long)(1000 * GW_MIN(CONNECT_TIMEOUT_S, server->timeout_s)));
    client->set(curl, CURLOPT_TIMEOUT_MS, (long)(1000 * server->timeout_s));
    client->set(curl, CURLOPT_FOLLOWLOCATION, 1L);
    client->set(curl, CURLOPT_MAXREDIRS, (long)MOST_REDIRECTS);
    client->set(
        curl, CURLOPT_REDIR_PROTOCOLS,
        (long)(CURLPROTO_HTTPS | (gw_starts_with(client->base, "https") ? 0 : CURLPROTO_HTTP)));
    if (server->ca_file)
        client->set(curl, CURLOPT_CAINFO, server->ca_file);
    if (client->token[0]) {
        client->set(curl, CURLOPT_HTTPAUTH, (long)CURLAUTH_BEARER);
        client->set(curl, CURLOPT_XOAUTH2_BEARER, client->token);
    }
    return true;
}

static bool start(gw_client *client, const gw_server *server, gw_error *error)
{
    bool started = true;
    for (size_t i = 0; started && i < GW_CLIENT_AT_ONCE; i++)
        started = configure(client, server, &client->transfers[i]);
    return (started && (client->multi = client->multi_init())) ||
           gw_fail(error, "libcurl cannot start");
}

gw_client *gw_client_open(const gw_server *server, gw_error *error)
{
    gw_client *client = calloc(1, sizeof *client);
    if (client && read_url(client, server->url, error) &&
        (!server->token_file || read_token(client, server->token_file, error)) &&
        (!server->ca_file || access(server->ca_file, R_OK) == 0 ||
         gw_fail(error, "cannot read %s: %s", server->ca_file, strerror(errno))) &&
        load(client, error) && start(client, server, error))
        return client;
    gw_client_close(client);
    return NULL;
}

void gw_client_close(gw_client *client)
{
    if (!client)
        return;
    gw_client_cancel(client);
    for (transfer *one = client->transfers;
         one < client->transfers + GW_CLIENT_AT_ONCE && one->curl; one++) {
        client->cleanup(one->curl);
        gw_bytes_free(&one->response.body);
    }
    if (client->multi)
        client->multi_cleanup(client->multi);
    free(client);
}

const char *gw_client_name(const gw_client *client)
{
    return client->name;
}

/* A server may cut a secret short, or escape some of its characters. */
static bool repeats(const char *said, const char *secret, size_t length)
{
    size_t part = GW_MIN(length, (size_t)TELLING_LENGTH);
    for (size_t at = 0; part && at + part <= length; at++)
        if (memmem(said, strlen(said), secret + at, part))
            return true;
    return false;
}

static bool repeats_parameter(const char *said, const char *query)
{
    for (const char *at = query; (at = strchr(at, '=')); at++) {
        size_t length = strcspn(at + 1, "&");
        if (length >= TELLING_LENGTH / 2 && repeats(said, at + 1, length))
            return true;
    }
    return false;
}

void gw_client_quote(const gw_client *client, const char *said, char *to, size_t size)
{
    /* A password travels in base64, after "Basic". */
    bool tells = repeats(said, client->token, strlen(client->token)) ||
                 repeats(said, client->password, strlen(client->password)) ||
                 (client->token[0] && strcasestr(said, "Bearer ")) ||
                 (strchr(client->base, '@') && strcasestr(said, "Basic ")) ||
                 repeats_parameter(said, client->query);
    gw_copy(to, size, tells ? "(left out, since it repeats the credentials)" : said);
}

static void append(gw_bytes *url, const char *text)
{
    gw_bytes_append(url, text, strlen(text));
}

static bool set_url(gw_client *client, CURL *curl, const char *path, const char *const *parameters)
{
    gw_bytes url = {0};
    append(&url, client->base);
    append(&url, path);
    append(&url, "?");
    append(&url, client->query);
    for (const char *const *pair = parameters; *pair; pair += 2) {
        char *value = client->escape(curl, pair[1], 0);
        url.failed |= !value;
        append(&url, pair[0]);
        append(&url, "=");
        append(&url, value ? value : "");
        gw_bytes_append(&url, pair[2] ? "&" : "", 1);
        client->release(value);
    }
    bool set = !url.failed && client->set(curl, CURLOPT_URL, url.data) == CURLE_OK;
    gw_bytes_free(&url);
    return set;
}

static bool advance(gw_client *client)
{
    int count;
    bool advanced = client->perform(client->multi, &count) == CURLM_OK;
    for (const CURLMsg *message; (message = client->next_message(client->multi, &count));)
        for (transfer *one = client->transfers; one < client->transfers + GW_CLIENT_AT_ONCE; one++)
            if (message->msg == CURLMSG_DONE && message->easy_handle == one->curl) {
                one->done = true;
                one->code = message->data.result;
            }
    return advanced;
}

bool gw_client_send(gw_client *client, const char *path, const char *const *parameters,
                    gw_error *error)
{
    transfer *one = &client->transfers[client->sent % GW_CLIENT_AT_ONCE];
    one->response.body.size = 0;
    one->response.status = 0;
    one->problem[0] = '\0';
    one->done = false;
    one->code = CURLE_OUT_OF_MEMORY;
    if (!set_url(client, one->curl, path, parameters) ||
        client->add(client->multi, one->curl) != CURLM_OK)
        return gw_fail(error, "out of memory");
    client->sent++;
    advance(client);
    return true;
}

void gw_client_cancel(gw_client *client)
{
    while (client->received < client->sent)
        client->remove(client->multi,
                       client->transfers[client->received++ % GW_CLIENT_AT_ONCE].curl);
}

const gw_response *gw_client_receive(gw_client *client, gw_error *error)
{
    transfer *one = &client->transfers[client->received++ % GW_CLIENT_AT_ONCE];
    while (advance(client) && !one->done)
        client->wait(client->multi, NULL, 0, POLL_MS, NULL);
    client->remove(client->multi, one->curl);
    CURLcode code = one->code;
    long sent = 0;
    client->get(one->curl, CURLINFO_REQUEST_SIZE, &sent);
    if (code == CURLE_OK)
        client->get(one->curl, CURLINFO_RESPONSE_CODE, &one->response.status);
    if (code == CURLE_OK || code == CURLE_WRITE_ERROR || (code == CURLE_OPERATION_TIMEDOUT && sent))
        return &one->response;
    char said[CURL_ERROR_SIZE];
    gw_client_quote(client, one->problem[0] ? one->problem : client->describe(code), said,
                    sizeof said);
    gw_fail(error, "cannot reach Prometheus at %s: %s%s", client->name, said,
            code == CURLE_PEER_FAILED_VERIFICATION
                ? ". If the site has its own certificate authority, give --ca-file"
                : "");
    return NULL;
}
