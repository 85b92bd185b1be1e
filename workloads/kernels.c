/* The simulated driver knows duration_ns by its name, and the kind of load by the instructions. */
#include "kernels.h"

/* clang-format off */

/* The operands differ from thread to thread, because zeros would draw little power. */
#define BEGIN(target, name)                                                                        \
    target ".address_size 64\n"                                                                    \
    ".visible .entry " name "(.param .u64 duration_ns, .param .u64 data, .param .u64 mask)\n"      \
    "{\n"                                                                                          \
    ".reg .pred %go, %has_data;\n"                                                                 \
    ".reg .b64 %now, %end, %base, %mask, %at, %stride, %address;\n"                                \
    ".reg .b32 %thread, %size, %count, %turn, %a<4>, %in<4>;\n"                                    \
    ".reg .f32 %c<16>, %x, %y;\n"                                                                  \
    "ld.param.u64 %end, [duration_ns];\n"                                                          \
    "ld.param.u64 %base, [data];\n"                                                                \
    "ld.param.u64 %mask, [mask];\n"                                                                \
    "setp.ne.u64 %has_data, %mask, 0;\n"                                                           \
    "mov.u32 %size, %ntid.x; mov.u32 %count, %ctaid.x; mov.u32 %thread, %tid.x;\n"                 \
    "mad.lo.u32 %thread, %count, %size, %thread;\n"                                                \
    "mul.wide.u32 %at, %thread, 16;\n"                                                             \
    "mov.u32 %count, %nctaid.x; mul.lo.u32 %count, %count, %size;\n"                               \
    "mul.wide.u32 %stride, %count, 16;\n"                                                          \
    OPERAND(0, 0x9e3779b1) OPERAND(1, 0x85ebca6b) OPERAND(2, 0xc2b2ae35) OPERAND(3, 0x27d4eb2f)    \
    "mov.b32 %x, %a0; mov.b32 %y, %a1;\n"                                                          \
    EACH_SUM(START)                                                                                \
    "mov.u64 %now, %globaltimer;\n"                                                                \
    "add.u64 %end, %end, %now;\n"                                                                  \
    "again:\n"
#define OPERAND(n, factor)                                                                         \
    "mul.lo.u32 %a" #n ", %thread, " #factor "; and.b32 %a" #n ", %a" #n ", 0xb7ffb7ff;\n"         \
    "mov.b32 %in" #n ", 0;\n"
#define START(n) "add.f32 %c" #n ", %x, " #n ".0;\n"
#define EACH_SUM(X)                                                                                \
    X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)

#define LOAD                                                                                       \
    "and.b64 %at, %at, %mask; add.u64 %address, %base, %at; add.u64 %at, %at, %stride;\n"          \
    "@%has_data ld.global.cg.v4.b32 {%in0, %in1, %in2, %in3}, [%address];\n"
#define USE_LOAD                                                                                   \
    "xor.b32 %in0, %in0, %in1; xor.b32 %in2, %in2, %in3; xor.b32 %in0, %in0, %in2;\n"              \
    "xor.b32 %thread, %thread, %in0;\n"

#define REPEAT(times, body)                                                                        \
    "mov.u32 %turn, " #times ";\n"                                                                 \
    "inner:\n" body                                                                                \
    "sub.u32 %turn, %turn, 1; setp.ne.u32 %go, %turn, 0; @%go bra.uni inner;\n"
#define MMA(a, b, c, d)                                                                            \
    "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%c" #a ", %c" #b ", %c" #c ", %c" #d "}, " \
    "{%a0, %a1, %a2, %a3}, {%a2, %a1}, {%c" #a ", %c" #b ", %c" #c ", %c" #d "};\n"
#define MMAS MMA(0, 1, 2, 3) MMA(4, 5, 6, 7) MMA(8, 9, 10, 11) MMA(12, 13, 14, 15)
#define FMA(n) "fma.rn.f32 %c" #n ", %c" #n ", %x, %y;\n"

/* A warp leaves together, as mma requires. The store keeps the results alive, and runs only for a
 * mask of 1, which no caller gives. */
#define END                                                                                        \
    "mov.u64 %now, %globaltimer;\n"                                                                \
    "setp.lt.u64 %go, %now, %end;\n"                                                               \
    "vote.sync.all.pred %go, %go, 0xffffffff;\n"                                                   \
    "@%go bra again;\n"                                                                            \
    "mov.b32 %x, %thread;\n"                                                                       \
    EACH_SUM(GATHER)                                                                               \
    "setp.eq.u64 %go, %mask, 1;\n"                                                                 \
    "@%go st.global.f32 [%base], %x;\n"                                                            \
    "ret;\n"                                                                                       \
    "}\n"
#define GATHER(n) "add.f32 %x, %x, %c" #n ";\n"

#define MAXWELL ".version 6.0\n.target sm_50\n"
#define AMPERE ".version 7.0\n.target sm_80\n"
#define KERNEL(target, name, body) {name, BEGIN(target, name) body END}

/* The names follow cuBLAS's habits, because a trace shows them. */
const struct kernel_source kernels[KERNEL_COUNT] = {
    [TRAINING] = KERNEL(AMPERE, "fp16_s16816gemm_fused", LOAD REPEAT(16, MMAS) USE_LOAD),
    [TENSOR_GEMM] = KERNEL(AMPERE, "fp16_s16816gemm_large", REPEAT(256, MMAS)),
    [FP32_TRAINING] = KERNEL(MAXWELL, "simt_sgemm_fused", LOAD REPEAT(32, EACH_SUM(FMA)) USE_LOAD),
    [ELEMENTWISE] = KERNEL(MAXWELL, "elementwise_kernel", LOAD USE_LOAD),
    [COLLECTIVE] = KERNEL(MAXWELL, "all_reduce_kernel", ""),
};

/* clang-format on */
