/* A diagnosis that changes its mind, as counters that only rise. */
#include "scene.h"

#include "node/causes.h"

#include <math.h>
#include <string.h>

static const char *const NAMES[] = {"unexplained", "input-cpu", "idle-holding-memory",
                                    "slow-start"};
enum {
    UNEXPLAINED,
    INPUT,
    HOLDING,
    SLOW_START,
    NAME_COUNT
};

typedef struct {
    gw_pool pool;
    double booked_s[NAME_COUNT];
} books;

static void book(void *context, const char *cause, double gpu_s)
{
    books *self = context;
    assert_true(gpu_s > 0 && isfinite(gpu_s));
    for (size_t i = 0; i < NAME_COUNT; i++)
        self->booked_s[i] += strcmp(cause, NAMES[i]) == 0 ? gpu_s : 0;
}

static void pass(books *self, double idle_s, const double account_s[NAME_COUNT])
{
    gw_causes causes = {.count = NAME_COUNT};
    for (size_t i = 0; i < NAME_COUNT; i++)
        causes.items[i] = (struct gw_cause){.name = NAMES[i], .gpu_s[GW_IDLE] = account_s[i]};
    self->pool.pending_s += idle_s;
    gw_pool_settle(&self->pool, GW_IDLE, &causes, 120, book, self);
}

static void any_accounts_give_rising_counters_that_sum_to_the_time(void **state)
{
    (void)state;
    uint32_t seed = 1;
    books self = {0};
    double whole_s = 0;
    for (int step = 0; step < 20000; step++) {
        double drawn[NAME_COUNT + 1];
        for (size_t i = 0; i <= NAME_COUNT; i++) {
            seed = seed * 1664525 + 1013904223;
            drawn[i] = seed >> 30 ? (seed >> 8 & 0xFFFF) / 1000.0 : 0;
        }
        pass(&self, drawn[NAME_COUNT], drawn);
        whole_s += drawn[NAME_COUNT];
        double booked_s = 0;
        for (size_t i = 0; i < NAME_COUNT; i++)
            booked_s += self.booked_s[i];
        assert_true(fabs(booked_s - whole_s) < 1e-4);
    }
}

/* Each gap of 20 s is unexplained until it has ended. */
static void a_cause_that_is_named_late_catches_up(void **state)
{
    (void)state;
    books self = {0};
    for (int at_s = 1; at_s <= 1000; at_s++)
        pass(&self, 1, (double[NAME_COUNT]){at_s % 20, at_s - at_s % 20});
    assert_in_range(self.booked_s[INPUT], 975, 1000);
}

static void the_start_takes_no_later_time(void **state)
{
    (void)state;
    books self = {0};
    for (int at_s = 1; at_s <= 300; at_s++)
        pass(&self, 1, (double[NAME_COUNT]){[HOLDING] = at_s});
    for (int at_s = 1; at_s <= 100; at_s++)
        pass(&self, 1, (double[NAME_COUNT]){[SLOW_START] = 300, [INPUT] = at_s});
    assert_in_range(self.booked_s[INPUT], 98, 100);
}

static void an_old_debt_does_not_hide_the_present(void **state)
{
    (void)state;
    books self = {0};
    pass(&self, 36000, (double[NAME_COUNT]){[UNEXPLAINED] = 36000});
    for (int at_s = 1; at_s <= 1000; at_s++)
        pass(&self, 1, (double[NAME_COUNT]){[INPUT] = 36000, [HOLDING] = at_s});
    assert_in_range(self.booked_s[HOLDING], 870, 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_accounts_give_rising_counters_that_sum_to_the_time),
        cmocka_unit_test(a_cause_that_is_named_late_catches_up),
        cmocka_unit_test(the_start_takes_no_later_time),
        cmocka_unit_test(an_old_debt_does_not_hide_the_present),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
