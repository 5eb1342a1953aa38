/* As much of NIR as emitted tables need, laid out as in the x86-64 build of Mesa 26.2.3.
 *
 * `from_library.h` is written by the test: the opcodes' numbers, the addresses of the functions in the loaded
 * library, and the members of the options.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define UNUSED __attribute__((unused))

typedef bool (*nir_search_expression_cond)(const void *instr);
typedef bool (*nir_search_variable_cond)(const void *state, const void *instr, unsigned src, unsigned count,
                                         const uint8_t *swizzle);

#include "from_library.h"

enum { nir_type_int = 2, nir_type_bool = 6, nir_type_float = 0x80 };
enum { nir_search_value_expression, nir_search_value_variable, nir_search_value_constant };
enum {
   nir_fp_preserve_signed_zero = 1,
   nir_fp_preserve_inf = 2,
   nir_fp_preserve_nan = 4,
   nir_fp_no_contract = 8,
   nir_fp_exact = 56,
};

struct head {
   uint8_t kind;
   int8_t bits;
};

typedef union {
   struct {
      struct head value;
      uint8_t type;
      struct { uint64_t bits; } data;
   } constant;
   struct {
      struct head value;
      uint8_t variable : 7, is_constant : 1;
      int16_t cond_index;
      uint8_t swizzle[16];
   } variable;
   struct {
      struct head value;
      uint16_t fp_math_ctrl_exclude : 6, fp_math_ctrl_add : 6, src1_is_const : 1;
      int16_t swizzle : 5;
      uint16_t opcode : 13;
      int8_t comm_expr_idx;
      uint8_t comm_exprs;
      uint16_t srcs[4];
      int16_t cond_index;
   } expression;
} nir_search_value_union;
_Static_assert(sizeof(nir_search_value_union) == 24, "the library's stride");

struct transform {
   uint16_t search, replace;
   uint32_t condition;
};

struct per_op_table {
   const uint16_t *filter;
   uint32_t num_filtered_states;
   const uint16_t *table;
};

typedef struct {
   const struct transform *transforms;
   const uint16_t *transform_offsets;
   const struct per_op_table *pass_op_table;
   const nir_search_value_union *values;
   const nir_search_expression_cond *expression_cond;
   const nir_search_variable_cond *variable_cond;
} nir_algebraic_table;

/* The pass function gets a shader of ours, which points at the library's functions and ends their list with NULL. */
typedef struct { int stage; } shader_info;
typedef struct {
   const nir_shader_compiler_options *options;
   void **impls;
   shader_info info;
} nir_shader;

#define nir_foreach_function_impl(it, shader) for (void **next = (shader)->impls, *it; (it = *next); next++)
#define nir_algebraic_impl ((bool (*)(void *, const bool *, const nir_algebraic_table *))NIR_ALGEBRAIC_IMPL)
