/* The HTTP server: /metrics and /health. */
#ifndef GW_HTTP_H
#define GW_HTTP_H

#include "exporter/board.h"

typedef struct gw_http gw_http;

/* Binds the address in the board's options. */
gw_http *gw_http_open(gw_board *board, gw_error *error);

/* Answers until the board says to end. */
void gw_http_serve(gw_http *http);

/* Takes NULL too. */
void gw_http_close(gw_http *http);

#endif
