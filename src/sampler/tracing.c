#include "sampler/tracing.h"

gw_tracing *gw_tracing_start(double start_s, gw_bytes *notes)
{
    (void)start_s, (void)notes;
    return NULL;
}
void gw_tracing_enter_job(const gw_tracing *tracing)
{
    (void)tracing;
}
int gw_tracing_fd(const gw_tracing *tracing)
{
    (void)tracing;
    return -1;
}
void gw_tracing_pump(gw_tracing *tracing, gw_bytes *notes)
{
    (void)tracing, (void)notes;
}
void gw_tracing_finish(gw_tracing *tracing, gw_bytes *notes)
{
    (void)tracing, (void)notes;
}
