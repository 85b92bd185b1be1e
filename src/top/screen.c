#include "top/screen.h"

#include "base/text.h"
#include "report/page.h"

#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>
#include <wctype.h>

static const int ESCAPE_WAIT_MS = 50;
enum {
    DEFAULT = -1
};

static const struct {
    short foreground, background;
    attr_t attributes;
} INKS[GW_INK_COUNT] = {
    [GW_INK_PLAIN] = {DEFAULT, DEFAULT, A_NORMAL},
    [GW_INK_BOLD] = {DEFAULT, DEFAULT, A_BOLD},
    [GW_INK_DIM] = {DEFAULT, DEFAULT, A_DIM},
    [GW_INK_TITLE] = {COLOR_CYAN, DEFAULT, A_BOLD},
    [GW_INK_GOOD] = {COLOR_GREEN, DEFAULT, A_NORMAL},
    [GW_INK_WARNING] = {COLOR_YELLOW, DEFAULT, A_BOLD},
    [GW_INK_ERROR] = {COLOR_RED, DEFAULT, A_BOLD},
    [GW_INK_UTIL] = {COLOR_BLUE, DEFAULT, A_NORMAL},
    [GW_INK_SM] = {COLOR_GREEN, DEFAULT, A_NORMAL},
    [GW_INK_SM_ON_UTIL] = {COLOR_GREEN, COLOR_BLUE, A_NORMAL},
    [GW_INK_MEMORY] = {COLOR_MAGENTA, DEFAULT, A_NORMAL},
    [GW_INK_POWER] = {COLOR_CYAN, DEFAULT, A_NORMAL},
};

static bool locale_is_utf8(const char *name)
{
    return setlocale(LC_CTYPE, name) && strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
}

/* A node often lacks the locale and the terminal's entry that a user's laptop asks for. */
bool gw_screen_open(gw_screen *screen, gw_error *error)
{
    const char *term = getenv("TERM");
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return gw_fail(error, "top needs a terminal (ssh -t, srun --pty, docker exec -it). For a "
                              "pipe or a script, use plain `gpuwhy` or `gpuwhy --json`");
    if (!term || !*term || strcmp(term, "dumb") == 0)
        return gw_fail(error,
                       "top cannot draw on this terminal: TERM is %s. Set TERM=xterm, or use "
                       "plain `gpuwhy`",
                       term && *term ? term : "not set");
    gw_page wishes = gw_page_for(stdout, STDOUT_FILENO);
    screen->utf8 = wishes.utf8 && (locale_is_utf8("") || locale_is_utf8("C.UTF-8"));
    /* Exported by a shell, these would pin the size for good. */
    unsetenv("LINES");
    unsetenv("COLUMNS");
    if (!newterm(NULL, stdout, stdin) && !newterm("xterm", stdout, stdin))
        return gw_fail(error,
                       "this machine has no terminfo entry for %s, nor for xterm. Install "
                       "ncurses-base, or use plain `gpuwhy`",
                       term);
    cbreak();
    noecho();
    nodelay(stdscr, true);
    keypad(stdscr, true);
    set_escdelay(ESCAPE_WAIT_MS);
    curs_set(0);
    screen->colour =
        wishes.colour && has_colors() && start_color() == OK && use_default_colors() == OK;
    for (short ink = 1; screen->colour && ink < GW_INK_COUNT; ink++)
        init_pair(ink, INKS[ink].foreground, INKS[ink].background);
    return true;
}

void gw_screen_close(void)
{
    if (stdscr && !isendwin())
        endwin();
}

int gw_screen_key(void)
{
    static const struct {
        wint_t code;
        int key;
    } named[] = {
        {KEY_UP, GW_KEY_UP},         {KEY_DOWN, GW_KEY_DOWN},
        {KEY_PPAGE, GW_KEY_PAGE_UP}, {KEY_NPAGE, GW_KEY_PAGE_DOWN},
        {KEY_HOME, GW_KEY_HOME},     {KEY_END, GW_KEY_END},
        {KEY_RESIZE, GW_KEY_RESIZE}, {KEY_BACKSPACE, GW_KEY_ERASE},
        {KEY_ENTER, '\n'},           {KEY_F(1), '?'},
    };
    wint_t code;
    int kind = get_wch(&code);
    if (kind != KEY_CODE_YES)
        return kind == ERR ? GW_KEY_NONE : code == '\b' ? GW_KEY_ERASE : (int)code;
    for (size_t i = 0; i < GW_COUNT(named); i++)
        if (named[i].code == code)
            return named[i].key;
    return GW_KEY_OTHER;
}

void gw_screen_begin(gw_screen *screen)
{
    getmaxyx(stdscr, screen->rows, screen->columns);
    erase();
}

void gw_screen_show(void)
{
    refresh();
}

void gw_screen_forget(void)
{
    clearok(stdscr, true);
}

int gw_put(const gw_screen *screen, int row, int column, int columns, gw_ink ink, const char *text)
{
    int end = GW_MIN(column + columns, screen->columns);
    attr_set(INKS[ink].attributes, screen->colour ? (short)ink : 0, NULL);
    while (*text && column < end) {
        wchar_t character = (wchar_t)gw_next_character(&text);
        /* Those without a width include the ones that turn text around. */
        if (!iswprint((wint_t)character) || wcwidth(character) < 1 ||
            (character >= 0x80 && !screen->utf8))
            character = '?';
        if (column + wcwidth(character) > end)
            break;
        mvaddnwstr(row, column, &character, 1);
        column += wcwidth(character);
    }
    return column;
}

void gw_highlight(const gw_screen *screen, int row)
{
    mvchgat(row, 0, screen->columns, A_REVERSE, 0, NULL);
}
