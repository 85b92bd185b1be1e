/* For formats that spread a GPU over many lines: the rows that are being put together. */
#ifndef GW_DRAFT_H
#define GW_DRAFT_H

#include "import/log/reader.h"

typedef struct {
    bool open;
    gw_log_row row;
    gw_row_text text;
} gw_open_row;

/* All zeros to begin with. */
typedef struct {
    gw_clock clock;
    gw_open_row heading; /* what one look says of all its GPUs: time, driver and host */
    gw_open_row gpu, process;
} gw_draft;

/* Each of these first emits the open rows that it ends. A process is on the last GPU. */
void gw_draft_look(gw_draft *draft, gw_sink *sink);
void gw_draft_gpu(gw_draft *draft, gw_sink *sink);
void gw_draft_process(gw_draft *draft, gw_sink *sink);
void gw_draft_close(gw_draft *draft, gw_sink *sink);

/* Does nothing to a row that is not open. A cell that does not read leaves its column unknown. */
void gw_draft_put(gw_draft *draft, gw_open_row *into, gw_column column, gw_cell cell);

/* A value of `nvidia-smi -q`, by its section and key or, with `xml`, its parent and element. */
void gw_draft_property(gw_draft *draft, gw_sink *sink, bool xml, const char *section, gw_cell key,
                       gw_cell value);

#endif
