/* Loops in C: our own LMS, and drivers that spare the C libraries a Python call per sample. */

#include <stddef.h>
#include <stdint.h>

/* `x` starts with taps - 1 zeros. The weights run oldest first, so both loops go forwards. */
#define DEFINE_LMS(name, real)                                                                    \
    void name(const real *restrict x, const real *restrict d, real *restrict error,               \
              real *restrict w, size_t samples, size_t taps, double step) {                       \
        for (size_t n = 0; n < samples; n++) {                                                    \
            real y = 0;                                                                           \
            for (size_t k = 0; k < taps; k++) y += w[k] * x[n + k];                               \
            error[n] = d[n] - y;                                                                  \
            real gain = (real)step * error[n];                                                    \
            for (size_t k = 0; k < taps; k++) w[k] += gain * x[n + k];                            \
        }                                                                                         \
    }

DEFINE_LMS(lms_float64, double)
DEFINE_LMS(lms_float32, float)

#if defined(__AVX512F__)
enum { VECTOR_BYTES = 64 };
#elif defined(__AVX__)
enum { VECTOR_BYTES = 32 };
#else
enum { VECTOR_BYTES = 16 };
#endif

/* The quickest sample-by-sample LMS that we know: one pass makes the last update and the next
 * output, with four sums to hide the adder's latency. `x` starts with `taps` zeros, and the taps
 * must fill a whole number of chunks. */
#define DEFINE_FUSED_LMS(name, real)                                                              \
    void name(const real *restrict x, const real *restrict d, real *restrict error,               \
              real *restrict w, size_t samples, size_t taps, double step) {                       \
        typedef real part __attribute__((vector_size(32), aligned(sizeof(real))));                \
        enum { WIDE = 32 / sizeof(real), SUMS = 4 };                                              \
        real gain = 0;                                                                            \
        for (size_t n = 0; n < samples; n++) {                                                    \
            part sums[SUMS] = {0};                                                                \
            for (size_t k = 0; k < taps; k += SUMS * WIDE)                                        \
                _Pragma("GCC unroll 4") for (int s = 0; s < SUMS; s++) {                          \
                    const real *last = x + n + k + s * WIDE;                                      \
                    part *weights = (part *)(w + k + s * WIDE);                                   \
                    *weights += gain * *(const part *)last;                                       \
                    sums[s] += *weights * *(const part *)(last + 1);                              \
                }                                                                                 \
            part sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);                                 \
            real y = 0;                                                                           \
            _Pragma("GCC unroll 4") for (int k = 0; k < WIDE / 2; k++)                            \
                y += sum[k] + sum[k + WIDE / 2];                                                  \
            gain = (real)step * (error[n] = d[n] - y);                                            \
        }                                                                                         \
    }

DEFINE_FUSED_LMS(fused_lms_float64, double)
DEFINE_FUSED_LMS(fused_lms_float32, float)

void liquid_loop(void *filter, int (*push)(void *, float), int (*execute)(void *, float *),
                 int (*step)(void *, float, float), const float *x, const float *d, float *error,
                 size_t samples) {
    for (size_t n = 0; n < samples; n++) {
        float y;
        push(filter, x[n]);
        execute(filter, &y);
        step(filter, d[n], y);
        error[n] = d[n] - y;
    }
}

void speex_loop(void *state, void (*cancel)(void *, const int16_t *, const int16_t *, int16_t *),
                const int16_t *x, const int16_t *d, int16_t *error, size_t samples, size_t block) {
    for (size_t n = 0; n + block <= samples; n += block) cancel(state, d + n, x + n, error + n);
}

enum { CHAINS = 12, LANES = VECTOR_BYTES / sizeof(double) };
typedef double vector __attribute__((vector_size(VECTOR_BYTES)));

/* Enough independent chains, all in registers, to keep every multiply-add unit busy. */
size_t multiply_adds(size_t rounds, double factor, double *sink) {
    vector chains[CHAINS];
    for (int c = 0; c < CHAINS; c++) chains[c] = (vector){0} + (factor + c);
    for (size_t r = 0; r < rounds; r++)
        for (int c = 0; c < CHAINS; c++) chains[c] = chains[c] * factor + 1.0;
    for (int c = 0; c < CHAINS; c++)
        for (int k = 0; k < LANES; k++) *sink += chains[c][k];
    return rounds * CHAINS * LANES;
}
