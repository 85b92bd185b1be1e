#include "store/notes.h"

bool gw_note_apply_trace(const json_t *note, gw_timeline *timeline)
{
    (void)note, (void)timeline;
    return true;
}
