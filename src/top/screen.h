/* The terminal. All text passes through here, and no control character gets past. */
#ifndef GW_SCREEN_H
#define GW_SCREEN_H

#include "base/base.h"

typedef enum {
    GW_INK_PLAIN,
    GW_INK_BOLD,
    GW_INK_DIM,
    GW_INK_TITLE,
    GW_INK_GOOD,
    GW_INK_WARNING,
    GW_INK_ERROR,
    GW_INK_UTIL,
    GW_INK_SM,
    GW_INK_SM_ON_UTIL,
    GW_INK_MEMORY,
    GW_INK_POWER,
    GW_INK_COUNT
} gw_ink;

typedef struct {
    int rows, columns;
    bool colour, utf8;
} gw_screen;

typedef struct {
    int row, column, rows, columns;
} gw_area;

/* Keys that are no character. Those that are come as their code point. */
enum {
    GW_KEY_NONE = -1,
    GW_KEY_UP = -2,
    GW_KEY_DOWN = -3,
    GW_KEY_PAGE_UP = -4,
    GW_KEY_PAGE_DOWN = -5,
    GW_KEY_HOME = -6,
    GW_KEY_END = -7,
    GW_KEY_OTHER = -8,
    GW_KEY_RESIZE = -9,
    GW_KEY_ESCAPE = 27,
    GW_KEY_ERASE = 127,
};

bool gw_screen_open(gw_screen *screen, gw_error *error);
/* Gives the terminal back as it was. */
void gw_screen_close(void);

/* Never waits. */
int gw_screen_key(void);

/* A frame is drawn between these two. The first notes the size. */
void gw_screen_begin(gw_screen *screen);
void gw_screen_show(void);
/* Makes the next frame overwrite whatever others have written to the terminal. */
void gw_screen_forget(void);

/* Writes at most `columns` of the text, and returns the column after it. */
int gw_put(const gw_screen *screen, int row, int column, int columns, gw_ink ink, const char *text);

/* Marks a row as the chosen one. */
void gw_highlight(const gw_screen *screen, int row);

#endif
