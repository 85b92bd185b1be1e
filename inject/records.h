/* From CUPTI's activity records to the collector's events. */
#ifndef INJECT_RECORDS_H
#define INJECT_RECORDS_H

#include "library.h"

void records_read(const cupti_library *cupti, uint8_t *buffer, size_t size);

#endif
