#include "model/trace.h"

void gw_traces_free(gw_traces *traces)
{
    *traces = (gw_traces){0};
}
