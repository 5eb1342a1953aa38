/* Runs a scalar program through Mesa's constant folder. Each step yields the set of values that it may have.
 *
 * Wherever a set cannot be exact, it is too large before the rewrite and too small after it, so that a value
 * which only the later shader has is a real difference. program.py writes the steps, and has the same enums.
 */
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <xmmintrin.h>

typedef uint64_t u64;
typedef void folder(unsigned op, u64 *result, uint16_t *poison, unsigned count, unsigned bits, u64 **sources,
                    unsigned mode);

enum kind {
   INPUT, CONSTANT, PLAIN, SELECT, OTHER_SELECT, DIVISION, EXTRACT, FIELD, FLOAT_TO_INT, SUM, LDEXP, SIGN, POWER,
   SMALL_FLOAT, RESIZE, INT_TO_FLOAT, FLOAT_MP, INT_MP, NO_WRAP, WHOLE,
};
enum { SIGNED_ZERO = 1, INF = 2, NOT_A_NUMBER = 4 }; /* the controls that a step lacks */
enum { BEFORE = 8, UNROUNDED = 16, KEEPS_NAN = 32, FOLDED = 64, MAY_OVERFLOW = 128, FIXED_SIZE = 256, COMPOUND = 1024 };
enum { IN_MARKED_PART = 2048 };
enum { POISON = 1, UNSURE = 2, ANY = 4, ANY_NAN = 8 };
enum { AS_FLOAT = 1, FLUSHED = 2, EITHER_ZERO = 4 };
enum { MAX_VALUES = 12, MAX_OPERANDS = 48, MAX_COMBINATIONS = 256, FLUSH_FP16 = 8, RTZ_FP16 = 512 };

struct operand { u64 step, source, component, bits, is_float, is_bool; };
struct variant { u64 op, mode; };
struct step { u64 kind, detail, size, bits, is_float, component, flags, operands, variants; };
struct set { int count, flags; u64 values[MAX_VALUES]; };

static folder *fold;
void use_folder(folder *function) { fold = function; }

static u64 mask(int bits) { return ~0ull >> (64 - bits); }
static u64 sign(int bits) { return 1ull << (bits - 1); }
static u64 least_normal(int bits) { return 1ull << (bits == 16 ? 10 : bits == 32 ? 23 : 52); }
static u64 infinity(int bits) { return sign(bits) - least_normal(bits); }
static u64 quiet_nan(int bits) { return infinity(bits) | least_normal(bits) >> 1; }
static u64 magnitude(u64 x, int bits) { return x & (sign(bits) - 1); }
static bool is_nan(u64 x, int bits) { return magnitude(x, bits) > infinity(bits); }
static bool is_inf(u64 x, int bits) { return magnitude(x, bits) == infinity(bits); }
static bool is_tiny(u64 x, int bits) { return magnitude(x, bits) < least_normal(bits); }
static bool is_denormal(u64 x, int bits) { return magnitude(x, bits) && is_tiny(x, bits); }
static bool in_mode(u64 mode, int fp16_bit, int bits) { return mode & fp16_bit << bits / 32; }

static double number(u64 x, int bits)
{
   union { u64 bits; double wide; float single; } view = { x };
   if (bits > 16)
      return bits == 64 ? view.wide : view.single;
   int exponent = x >> 10 & 31, fraction = x & 1023;
   double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                 : exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
   return x >> 15 ? -size : size;
}

static void add(struct set *set, u64 value, bool before)
{
   for (int i = 0; i < set->count; i++)
      if (set->values[i] == value)
         return;
   if (set->count < MAX_VALUES)
      set->values[set->count++] = value;
   else if (before)
      set->flags |= UNSURE;
}

static void add_undefined(const struct step *step, struct set *set)
{
   bool before = step->flags & BEFORE;
   if (before && step->bits > 1) {
      set->flags |= ANY;
      return;
   }
   add(set, 0, before);
   add(set, mask(step->bits), before);
   add(set, mask(step->bits) >> 2, before);
}

static u64 call(const struct step *step, const struct operand *operands, const u64 *values, struct variant variant,
                int size, bool *poison)
{
   u64 storage[5][16], result[16], *sources[] = { storage[0], storage[1], storage[2], storage[3], storage[4] };
   uint16_t poisoned = 0;
   for (u64 i = 0; i < step->operands; i++)
      storage[operands[i].source][operands[i].component] = values[i];
   result[step->component] = 0;
   fold(variant.op, result, &poisoned, step->component + 1, size, sources, variant.mode);
   *poison = poisoned >> step->component & 1;
   return result[step->component];
}

/* Whether the result is the real one: in doubles the same operation gives it too, with no inexact flag. */
static bool is_unrounded(const struct step *step, const struct operand *operands, const u64 *values, u64 op, u64 result)
{
   bool special = false, poison;
   u64 wide[MAX_OPERANDS];
   for (u64 i = 0; i < step->operands; i++) {
      wide[i] = values[i];
      if (!operands[i].is_float)
         continue;
      double x = number(values[i], operands[i].bits);
      if (isnan(x))
         return !(step->flags & BEFORE) || (step->flags & KEEPS_NAN && step->is_float && is_nan(result, step->bits));
      if (is_denormal(values[i], operands[i].bits))
         return false;
      special |= isinf(x);
      memcpy(&wide[i], &x, sizeof x);
   }
   if (special && step->flags & COMPOUND) /* an infinite operand hides whether another step overflowed */
      return false;
   if (!step->is_float)
      return step->kind != SMALL_FLOAT;
   double value = number(result, step->bits), first = number(wide[0], 64);
   if (is_denormal(result, step->bits) || (!isfinite(value) && !special))
      return false;
   if (isnan(value))
      return !(step->flags & BEFORE);
   if (step->kind == POWER && (special || first < 0 || (first == 0 && number(wide[1], 64) <= 0)))
      return false;
   if (step->kind == RESIZE || step->kind == FLOAT_MP)
      return value == first;
   if (step->kind == INT_TO_FLOAT || step->kind == INT_MP)
      return fabs(value) < 2048;
   if (step->kind == SMALL_FLOAT)
      return false;
   if (operands[0].is_bool || step->kind == WHOLE)
      return true;
   _mm_setcsr(_mm_getcsr() & ~_MM_EXCEPT_MASK);
   if (step->flags & FIXED_SIZE) {
      u64 again = call(step, operands, values, (struct variant){ op, 0 }, step->size, &poison) & mask(step->bits);
      return step->bits > 16 && !(_mm_getcsr() & _MM_EXCEPT_INEXACT) && again == result;
   }
   u64 exact = call(step, operands, wide, (struct variant){ op, 0 }, 64, &poison);
   return !(_mm_getcsr() & _MM_EXCEPT_INEXACT) && number(exact, 64) == value;
}

/* Inputs on which the folder has a known fault, or on which the opcode leaves more open than we model. */
static bool is_unsure(const struct step *step, const struct operand *operands, const u64 *in, u64 mode, u64 result)
{
   int bits = step->bits, last = step->operands - 1;
   bool before = step->flags & BEFORE;
   for (int i = 0; i <= last; i++) {
      if (operands[i].is_bool && in[i] && in[i] != mask(operands[i].bits))
         return true;
      if (step->kind == SMALL_FLOAT && operands[i].is_float && is_nan(in[i], operands[i].bits))
         return true;
      if (step->kind == NO_WRAP && in[i] >> (bits / 2 - 1))
         return true;
   }
   switch (step->kind) {
   case FIELD:
      return in[last] > 64 || in[last - 1] > 64;
   case SUM:
      if (!in_mode(mode, RTZ_FP16, bits))
         return false;
      return !magnitude(result, bits) ||
             (bits == 32 && last == 1 && magnitude(in[0], bits) && magnitude(in[1], bits) &&
              (!magnitude(result ^ in[0], bits) || !magnitude(result ^ in[1], bits)));
   case LDEXP:
      return magnitude(in[0], bits) && (is_tiny(result, bits) || magnitude(result, bits) >= infinity(bits));
   case FLOAT_MP:
      return before && (is_denormal(result, 16) || is_inf(result, 16) || number(result, 16) != number(in[0], 32));
   case INT_MP:
      return before && in[0] > 2048;
   default:
      return false;
   }
}

static void apply(const struct step *step, const struct operand *operands, const u64 *given, struct variant variant,
                  struct set *out)
{
   bool before = step->flags & BEFORE, undefined = false, poison;
   int bits = step->bits;
   u64 in[MAX_OPERANDS];
   for (u64 i = 0; i < step->operands; i++) {
      int width = operands[i].bits;
      in[i] = given[i];
      if (!operands[i].is_float)
         continue;
      if (is_nan(in[i], width))
         in[i] |= quiet_nan(width), undefined |= !!(step->flags & NOT_A_NUMBER);
      undefined |= is_inf(in[i], width) && step->flags & INF;
      if (before && step->kind == FLOAT_MP && is_denormal(in[i], width))
         out->flags |= UNSURE;
      if (is_tiny(in[i], width) && in_mode(variant.mode, FLUSH_FP16, width) && !(step->flags & UNROUNDED))
         in[i] &= sign(width);
   }
   if ((step->kind == DIVISION && !in[1]) || (step->kind == EXTRACT && in[1] > (bits - 1) / step->detail)) {
      out->flags |= step->flags & FOLDED ? UNSURE : POISON;
      return;
   }
   u64 result = call(step, operands, in, variant, step->size, &poison) & mask(bits);
   if (poison) {
      out->flags |= step->flags & FOLDED ? UNSURE : POISON;
      return;
   }
   if (is_unsure(step, operands, in, variant.mode, result) ||
       (step->flags & UNROUNDED && !is_unrounded(step, operands, in, variant.op, result))) {
      out->flags |= UNSURE;
      return;
   }
   add(out, result, before);
   if (step->is_float) {
      if (is_inf(result, bits) && step->flags & INF) {
         out->flags |= !undefined && step->flags & MAY_OVERFLOW ? UNSURE : 0;
         undefined = true;
      }
      undefined |= step->kind == FLOAT_MP && !(step->flags & FOLDED) && isfinite(number(in[0], 32)) &&
                   fabs(number(in[0], 32)) >= 65536;
      if (is_nan(result, bits)) {
         undefined |= !!(step->flags & NOT_A_NUMBER);
         if (before && step->flags & COMPOUND && step->flags & INF)
            out->flags |= UNSURE; /* a step may have overflowed, which leaves the result undefined */
         if (before)
            out->flags |= ANY_NAN;
         else if (step->kind != OTHER_SELECT && !(step->flags & FOLDED))
            add(out, mask(bits), false);
      }
      if (!magnitude(result, bits) && (step->flags & SIGNED_ZERO || (before && step->kind == SIGN)))
         add(out, result ^ sign(bits), before);
      if (before && step->kind == SIGN && is_nan(in[0], bits))
         out->flags |= ANY;
   }
   if (undefined && step->flags & IN_MARKED_PART)
      out->flags |= UNSURE; /* outside the domain of the identity */
   else if (undefined)
      add_undefined(step, out);
}

static void choose(const struct step *step, const struct operand *operands, const struct set *sets, struct set *out)
{
   const struct set *selector = &sets[operands[0].step];
   bool taken[2] = { selector->flags & ANY, selector->flags & ANY };
   out->flags = selector->flags & (POISON | UNSURE);
   for (int i = 0; i < selector->count; i++) {
      taken[!selector->values[i]] = true;
      if (selector->values[i] && selector->values[i] != mask(operands[0].bits))
         out->flags |= UNSURE;
   }
   for (int arm = 0; arm < 2; arm++) {
      const struct set *from = &sets[operands[1 + arm].step];
      out->flags |= taken[arm] ? from->flags : 0;
      for (int i = 0; taken[arm] && i < from->count; i++)
         add(out, from->values[i], step->flags & BEFORE);
   }
}

static void compute(const struct step *step, const struct operand *operands, const struct variant *variants,
                    const struct set *sets, struct set *out)
{
   bool before = step->flags & BEFORE;
   struct set choices[MAX_OPERANDS];
   double combinations = 1;
   int flags = 0;
   for (u64 i = 0; i < step->operands; i++) {
      const struct set *from = &sets[operands[i].step];
      int width = operands[i].bits;
      choices[i] = *from;
      for (int j = 0; operands[i].is_float && step->flags & SIGNED_ZERO && j < from->count; j++) {
         u64 x = from->values[j];
         bool may_flush = before && in_mode(variants[step->variants - 1].mode, FLUSH_FP16, width);
         if (!magnitude(x, width) || (may_flush && is_tiny(x, width)))
            add(&choices[i], (x & sign(width)) ^ sign(width), before);
      }
      flags |= choices[i].flags | (from->flags & ANY_NAN && !operands[i].is_float ? ANY : 0);
      combinations *= choices[i].count;
   }
   if (flags & (POISON | UNSURE)) {
      out->flags = flags & UNSURE || step->kind == OTHER_SELECT ? UNSURE : POISON;
      return;
   }
   if (flags & ANY) {
      if (step->kind >= DIVISION && step->kind <= FLOAT_TO_INT)
         out->flags = UNSURE; /* some value may make it poison */
      else if (step->flags & UNROUNDED)
         out->flags = UNSURE;
      else
         add_undefined(step, out);
      return;
   }
   if (before && combinations > MAX_COMBINATIONS) {
      out->flags = UNSURE;
      return;
   }
   for (int combination = 0; combination < combinations && combination < MAX_COMBINATIONS; combination++) {
      u64 values[MAX_OPERANDS];
      for (u64 i = 0, rest = combination; i < step->operands; i++) {
         int count = choices[i].count;
         values[i] = choices[i].values[count > 1 ? rest % count : 0];
         rest = count > 1 ? rest / count : rest;
      }
      for (u64 i = 0; i < step->variants; i++)
         apply(step, operands, values, variants[i], out);
   }
}

static u64 observed(u64 x, int bits, int view, u64 visible)
{
   if (view & AS_FLOAT && is_nan(x, bits))
      return quiet_nan(bits);
   if (view & FLUSHED && is_tiny(x, bits))
      x &= sign(bits);
   return view & EITHER_ZERO && !magnitude(x, bits) ? 0 : x & visible;
}

/* `roots` has the steps before and after, for each lane. `inputs` is [input][row]. Each row of `found` gets
 * an outcome (0 excused, 1 agrees, 2 differs, 3 poison), the lane, and a value of either side. */
void compare(const u64 *program, u64 steps, const u64 *roots, u64 lanes, u64 bits, u64 view, u64 visible,
             const u64 *inputs, u64 rows, u64 (*found)[4])
{
   struct set sets[steps];
   for (u64 row = 0; row < rows; row++) {
      const u64 *next = program;
      for (struct set *out = sets; out < sets + steps; out++) {
         const struct step *step = (const void *)next;
         const struct operand *operands = (const void *)(step + 1);
         const struct variant *variants = (const void *)(operands + step->operands);
         next = (const void *)(variants + step->variants);
         out->count = out->flags = 0;
         if (step->kind == INPUT || step->kind == CONSTANT)
            add(out, step->kind == INPUT ? inputs[step->detail * rows + row] : step->detail, false);
         else if (step->kind == SELECT)
            choose(step, operands, sets, out);
         else
            compute(step, operands, variants, sets, out);
      }
      memset(found[row], 0, sizeof found[row]);
      for (u64 lane = 0; lane < lanes && found[row][0] < 2; lane++) {
         const struct set *before = &sets[roots[2 * lane]], *after = &sets[roots[2 * lane + 1]];
         if (before->flags & (POISON | UNSURE | ANY) || after->flags & UNSURE)
            continue;
         u64 outcome = after->flags & POISON ? 3 : 1, value = 0;
         for (int i = 0; i < after->count && outcome == 1; i++) {
            value = after->values[i];
            bool allowed = before->flags & ANY_NAN && (is_nan(value, bits) || visible != mask(bits));
            for (int j = 0; j < before->count; j++)
               allowed |= observed(before->values[j], bits, view, visible) == observed(value, bits, view, visible);
            outcome = allowed ? 1 : 2;
         }
         memcpy(found[row], (u64[]){ outcome, lane, before->values[0], value }, sizeof found[row]);
      }
   }
}

/* A condition for the root of a search, so that the matcher rewrites one instruction and no other. */
static const void *root;
static bool (*own_condition)(const void *);
void aim_at(const void *instruction, bool (*condition)(const void *)) { root = instruction, own_condition = condition; }
bool is_root(const void *instruction) { return instruction == root && (!own_condition || own_condition(instruction)); }
