/* Serves one exported filter, named f, to the tests: requests on stdin, and replies on stdout. */
#include <stdio.h>
#include <stdlib.h>

#include "f.h"

/* Arrays of exactly the promised size, so that the sanitizer sees any step beyond them. */
static SAMPLE *receive(size_t count)
{
    SAMPLE *samples = malloc(count * sizeof *samples);
    if (fread(samples, sizeof *samples, count, stdin) != count) {
        abort();
    }
    return samples;
}

int main(void)
{
    f_t *filter = malloc(sizeof *filter);
    int request[4]; /* The function, its count, and how many numbers each of two arrays has. */
    f_init(filter);
    while (fread(request, sizeof request, 1, stdin)) {
        int count = request[1], status = 0;
        SAMPLE *a = receive(request[2]), *b = receive(request[3]);
        switch (request[0]) {
        case 'p': status = f_process(filter, a, b, b, count); break;
#ifdef BLIND
        case 'b': status = f_process_blind(filter, a, b, count); break;
#endif
#ifndef F_LATENCY
        case 'o': f_output(filter, a, b); break;
        case 'l': status = f_learn(filter, a); break;
#endif
        case 'i': f_init(filter); break;
        case 's': status = sizeof *filter; break;
        case 'w': fwrite(f_weights(filter), sizeof *f_weights(filter), F_WEIGHTS, stdout); break;
        }
        fwrite(b, sizeof *b, request[3], stdout);
        fwrite(&status, sizeof status, 1, stdout);
        fflush(stdout);
        free(a);
        free(b);
    }
    free(filter);
    return 0;
}
