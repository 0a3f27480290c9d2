// All that a user's C kernel may call. The tuner writes its headers from these lists and refuses
// any other name, and the worker supplies the functions.
#pragma once

// X(result, name, parameters).
#define TT_MEMORY_FUNCTIONS(X)                    \
  X(void*, memcpy, (void*, const void*, size_t))  \
  X(void*, memmove, (void*, const void*, size_t)) \
  X(void*, memset, (void*, int, size_t))          \
  X(int, memcmp, (const void*, const void*, size_t))

#define TT_MATHS_FUNCTIONS(X) TT_MATHS_OF_TYPE(X, double, ) TT_MATHS_OF_TYPE(X, float, f)

// clang-format off
#define TT_MATHS_OF_TYPE(X, T, f)                                                                \
  X(T, acos##f, (T)) X(T, asin##f, (T)) X(T, atan##f, (T)) X(T, atan2##f, (T, T))                \
  X(T, cos##f, (T)) X(T, sin##f, (T)) X(T, tan##f, (T)) X(void, sincos##f, (T, T*, T*))          \
  X(T, acosh##f, (T)) X(T, asinh##f, (T)) X(T, atanh##f, (T))                                    \
  X(T, cosh##f, (T)) X(T, sinh##f, (T)) X(T, tanh##f, (T))                                       \
  X(T, exp##f, (T)) X(T, exp2##f, (T)) X(T, expm1##f, (T))                                       \
  X(T, log##f, (T)) X(T, log2##f, (T)) X(T, log10##f, (T)) X(T, log1p##f, (T))                   \
  X(T, pow##f, (T, T)) X(T, sqrt##f, (T)) X(T, cbrt##f, (T)) X(T, hypot##f, (T, T))              \
  X(T, erf##f, (T)) X(T, erfc##f, (T)) X(T, lgamma##f, (T)) X(T, tgamma##f, (T))                 \
  X(T, ceil##f, (T)) X(T, floor##f, (T)) X(T, trunc##f, (T)) X(T, round##f, (T))                 \
  X(T, rint##f, (T)) X(T, nearbyint##f, (T)) X(long, lround##f, (T)) X(long, lrint##f, (T))      \
  X(long long, llround##f, (T)) X(long long, llrint##f, (T))                                     \
  X(T, fabs##f, (T)) X(T, copysign##f, (T, T)) X(T, nextafter##f, (T, T))                        \
  X(T, fmin##f, (T, T)) X(T, fmax##f, (T, T)) X(T, fdim##f, (T, T)) X(T, fma##f, (T, T, T))      \
  X(T, fmod##f, (T, T)) X(T, remainder##f, (T, T)) X(T, modf##f, (T, T*))                        \
  X(T, frexp##f, (T, int*)) X(T, ldexp##f, (T, int)) X(T, scalbn##f, (T, int))                   \
  X(T, logb##f, (T)) X(int, ilogb##f, (T)) X(T, remquo##f, (T, T, int*))

// What a compiler calls where ARMv7 has no instruction. X(name), each after "__aeabi_".
#define TT_ARMV7_HELPERS(X)                                                                      \
  X(idiv) X(uidiv) X(idivmod) X(uidivmod) X(ldivmod) X(uldivmod)                                 \
  X(l2f) X(ul2f) X(l2d) X(ul2d) X(f2lz) X(f2ulz) X(d2lz) X(d2ulz)
// clang-format on
