/* The node's report. `node` is a gw_node, as gw_output hands it over. */
#ifndef GW_NODE_REPORT_H
#define GW_NODE_REPORT_H

#include "node/node.h"
#include "report/page.h"

void gw_node_write_text(const gw_diagnosis *diagnosis, gw_page *page, const void *node);
/* The same with the latest readings in place of the means. */
void gw_node_write_latest(const gw_diagnosis *diagnosis, gw_page *page, const gw_node *node);

/* Turns the common report into the node's: `processes` gets everyone who is on a GPU. */
void gw_node_add_json(const gw_diagnosis *diagnosis, json_t *report, const void *node);

#endif
