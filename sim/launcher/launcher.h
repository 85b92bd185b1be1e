/* with-node. Its functions end the program with a message when they fail. */
#ifndef SIM_LAUNCHER_H
#define SIM_LAUNCHER_H

#include "node/state.h"

#include <jansson.h>

/* "Never" and "for good", in a form that still fits a timespec. */
#define FOREVER_S 1e9

_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A JSON object being read. Each take_* removes its key, and leaves the value alone where the
 * key is absent. close_object refuses the keys that are left. */
struct object {
    json_t *json;
    char place[512];
};

struct object open_object(json_t *json, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void close_object(struct object *object);
_Noreturn void refuse(const struct object *object, const char *key, const char *expected);

void take_unsigned(struct object *object, const char *key, unsigned min, unsigned max,
                   unsigned *value);
void take_number(struct object *object, const char *key, double max, double *value);
void take_bool(struct object *object, const char *key, bool *value);
void take_text(struct object *object, const char *key, char *value, size_t size);
/* `choices` is like "block|crash|fail", and the value is a position in it. */
void take_choice(struct object *object, const char *key, const char *choices, unsigned *value);
/* One NVML function name or a list. A name that ends in * stands for all that start so. */
void take_calls(struct object *object, const char *key, bool calls[CALL_COUNT]);
/* The caller releases the result, which is NULL where the key is absent. */
json_t *take_array(struct object *object, const char *key, size_t max_size);
void take_faults(struct object *object, struct sim_faults *faults);

void parse_node(const char *path, struct sim_node *node);
void parse_gpu(struct object *object, struct sim_node *node);
/* Throttling, the link and Xids. The clocks and the compute capability must be known. */
void take_health(struct object *object, struct sim_gpu *gpu);

/* Makes the node's state, or joins the one in GPUWHY_SIM_STATE, and names it in the environment. */
void share_node(const struct sim_node *node);

#endif
