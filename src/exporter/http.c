#include "exporter/http.h"

#include "exporter/listen.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    MAX_CLIENTS = 128,
    MAX_HEADER_BYTES = 8 << 10,
    MAX_UNREAD_BYTES = 2 * MAX_HEADER_BYTES,
    MAX_WRITE_BYTES = 1 << 20,
    /* Each client that is slow to read keeps a sheet alive. */
    MAX_UNSENT_BYTES = 2 << 20,
    SILENCE_S = 20,
};

static const char METRICS_TYPE[] = "text/plain; version=0.0.4; charset=utf-8";
static const char TEXT_TYPE[] = "text/plain; charset=utf-8";

struct gw_http {
    gw_board *board;
    struct event_base *base;
    struct evhttp *server;
    struct evconnlistener *listener;
    struct event *admission, *stop;
    struct bufferevent **newcomers;
    size_t newcomer_count, newcomer_capacity;
    struct evhttp_connection *clients[MAX_CLIENTS + 1]; /* the longest unanswered first */
    size_t client_count, most_clients, page_bytes;
};

static void forget_client(struct evhttp_connection *client, void *context)
{
    gw_http *http = context;
    size_t kept = 0;
    for (size_t i = 0; i < http->client_count; i++)
        if (http->clients[i] != client)
            http->clients[kept++] = http->clients[i];
    http->client_count = kept;
}

static void drop_client(gw_http *http, struct evhttp_connection *client)
{
    forget_client(client, http);
    evhttp_connection_free(client);
}

/* evhttp 2.1 neither limits its connections nor tells of a new one. It does ask for each one's
 * buffers, and makes the connection their callbacks' argument. So accepting pauses here until
 * admit_clients() has seen that. Release 2.1.8 first accepts all who wait. */
static struct bufferevent *make_buffers(struct event_base *base, void *context)
{
    gw_http *http = context;
    struct bufferevent *buffers = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    if (!buffers)
        return NULL;
    bufferevent_setwatermark(buffers, EV_READ, 0, MAX_UNREAD_BYTES);
    bufferevent_set_max_single_write(buffers, MAX_WRITE_BYTES);
    if (!gw_reserve(&http->newcomers, &http->newcomer_capacity, http->newcomer_count + 1,
                    sizeof(struct bufferevent *)))
        return buffers;
    bufferevent_incref(buffers);
    http->newcomers[http->newcomer_count++] = buffers;
    evconnlistener_disable(http->listener);
    event_active(http->admission, 0, 0);
    return buffers;
}

/* A newcomer is never turned away, or idle clients could lock Prometheus out. */
static void admit_client(gw_http *http, struct bufferevent *buffers)
{
    void *client = NULL;
    bufferevent_getcb(buffers, NULL, NULL, NULL, &client);
    bufferevent_decref(buffers);
    if (client) {
        evhttp_connection_set_closecb(client, forget_client, http);
        http->clients[http->client_count++] = client;
    }
    if (http->client_count > http->most_clients)
        drop_client(http, http->clients[0]);
}

static void admit_clients(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    gw_http *http = context;
    for (size_t i = 0; i < http->newcomer_count; i++)
        admit_client(http, http->newcomers[i]);
    http->newcomer_count = 0;
    evconnlistener_enable(http->listener);
}

static void make_room(gw_http *http, struct evhttp_connection *asking)
{
    size_t before = http->client_count, unsent = 0;
    forget_client(asking, http);
    bool listed = http->client_count < before;
    for (size_t i = http->client_count; i-- > 0;) {
        struct bufferevent *buffers = evhttp_connection_get_bufferevent(http->clients[i]);
        size_t own = evbuffer_get_length(bufferevent_get_output(buffers));
        unsent += own ? http->page_bytes : 0;
        if (own && unsent > MAX_UNSENT_BYTES)
            drop_client(http, http->clients[i]);
    }
    if (listed)
        http->clients[http->client_count++] = asking;
}

static void release_sheet(const void *data, size_t size, void *sheet)
{
    (void)data, (void)size;
    gw_sheet_release(sheet);
}

static bool add_metrics(gw_http *http, struct evhttp_request *request, struct evbuffer *reply)
{
    bool for_prometheus = evhttp_find_header(evhttp_request_get_input_headers(request),
                                             "X-Prometheus-Scrape-Timeout-Seconds");
    gw_exposition head = {0};
    gw_sheet *sheet = gw_board_read(http->board, for_prometheus, &head);
    bool whole = !head.bytes.failed && evbuffer_add(reply, head.bytes.data, head.bytes.size) == 0;
    gw_bytes_free(&head.bytes);
    http->page_bytes = sheet ? sheet->body.size : 0;
    if (!whole || !http->page_bytes ||
        evbuffer_add_reference(reply, sheet->body.data, sheet->body.size, release_sheet, sheet) !=
            0) {
        gw_sheet_release(sheet);
        return whole && !http->page_bytes;
    }
    return true;
}

static int add_health(gw_http *http, struct evbuffer *reply)
{
    gw_error problem;
    bool healthy = gw_board_is_healthy(http->board, &problem);
    evbuffer_add_printf(reply, "%s\n", healthy ? "OK" : problem.text);
    return healthy ? HTTP_OK : HTTP_SERVUNAVAIL;
}

static void answer(struct evhttp_request *request, void *context)
{
    gw_http *http = context;
    struct evbuffer *reply = evhttp_request_get_output_buffer(request);
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request)),
               *type = TEXT_TYPE;
    enum evhttp_cmd_type method = evhttp_request_get_command(request);
    int status;
    path = path ? path : "";
    if (method != EVHTTP_REQ_GET && method != EVHTTP_REQ_HEAD) {
        evhttp_add_header(headers, "Allow", "GET, HEAD");
        status = HTTP_BADMETHOD;
    } else if (strcmp(path, "/metrics") == 0) {
        status = add_metrics(http, request, reply) ? HTTP_OK : HTTP_INTERNAL;
        type = METRICS_TYPE;
    } else if (strcmp(path, "/health") == 0) {
        status = add_health(http, reply);
    } else {
        evbuffer_add_printf(reply, "gpuwhy serves /metrics and /health.\n");
        status = strcmp(path, "/") == 0 ? HTTP_OK : HTTP_NOTFOUND;
    }
    /* evhttp 2.1 would send the body all the same. */
    if (method == EVHTTP_REQ_HEAD)
        evbuffer_drain(reply, evbuffer_get_length(reply));
    make_room(http, evhttp_request_get_connection(request));
    evhttp_add_header(headers, "Content-Type", type);
    evhttp_send_reply(request, status, NULL, NULL);
}

static void stop(evutil_socket_t fd, short what, void *base)
{
    (void)fd, (void)what;
    event_base_loopbreak(base);
}

/* Clients get at most half of the descriptors, since reading /proc needs some too. */
static size_t most_clients(void)
{
    struct rlimit files = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &files);
    return GW_MIN(files.rlim_cur / 2, MAX_CLIENTS);
}

static bool set_up(gw_http *http, int fd)
{
    struct event_base *base = http->base = event_base_new();
    if (!base || !(http->server = evhttp_new(base)) ||
        !(http->admission = event_new(base, -1, 0, admit_clients, http)) ||
        !(http->stop = event_new(base, http->board->stop_fd, EV_READ, stop, base)) ||
        event_add(http->stop, NULL) != 0)
        return false;
    evhttp_set_timeout(http->server, SILENCE_S);
    evhttp_set_max_headers_size(http->server, MAX_HEADER_BYTES);
    evhttp_set_max_body_size(http->server, MAX_HEADER_BYTES);
    evhttp_set_bevcb(http->server, make_buffers, http);
    evhttp_set_gencb(http->server, answer, http);
    http->listener =
        evconnlistener_new(base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd);
    return http->listener && evhttp_bind_listener(http->server, http->listener);
}

gw_http *gw_http_open(gw_board *board, gw_error *error)
{
    int fd = gw_listen(board->options->listen, error);
    if (fd < 0)
        return NULL;
    gw_http *http = calloc(1, sizeof *http);
    if (http) {
        http->board = board;
        http->most_clients = most_clients();
        if (set_up(http, fd))
            return http;
    }
    gw_fail(error, "cannot set up the HTTP server: out of memory or descriptors");
    gw_http_close(http);
    close(fd);
    return NULL;
}

void gw_http_serve(gw_http *http)
{
    char sentence[128] = "";
    GW_APPENDF(sentence, "serving http://%s/metrics",
               gw_listening_on(evconnlistener_get_fd(http->listener)).text);
    http->board->options->tell(sentence);
    event_base_dispatch(http->base);
}

void gw_http_close(gw_http *http)
{
    if (!http)
        return;
    for (size_t i = 0; i < http->newcomer_count; i++)
        bufferevent_decref(http->newcomers[i]);
    free(http->newcomers);
    if (http->server)
        evhttp_free(http->server);
    if (http->admission)
        event_free(http->admission);
    if (http->stop)
        event_free(http->stop);
    if (http->base)
        event_base_free(http->base);
    free(http);
}
