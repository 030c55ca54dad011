/* Seed to noise: SplitMix64 and Box-Muller. */
#include <math.h>

#include "internal.h"

void polyad_noise(uint32_t seed, float *noise, size_t count) {
    if (noise) polyad_scaled_noise(seed, 1, noise, count);
}

void polyad_scaled_noise(uint32_t seed, double variety, float *noise, size_t count) {
    const double turn = 6.283185307179586;
    uint64_t state = seed;
    for (size_t index = 0; index < count; index += 2) {
        uint64_t bits = state += 0x9E3779B97F4A7C15;
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
        bits ^= bits >> 31;
        double radius = sqrt(-2 * log(((uint32_t)bits + 0.5) * 0x1p-32));
        double angle = turn * (((uint32_t)(bits >> 32) + 0.5) * 0x1p-32);
        noise[index] = (float)(radius * cos(angle) * variety);
        if (index + 1 < count) noise[index + 1] = (float)(radius * sin(angle) * variety);
    }
}
