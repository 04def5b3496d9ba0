/* One product in a cyclotomic ring by FLINT, and the time of FLINT's fastest way to it.
 *
 * Standard input, as 64-bit words: the index, the words of a coefficient, the rounds to time, the
 * modulus, a and b. Standard output: the least nanoseconds of a round, then the product. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <flint/fmpz_mod_poly.h>
#include <flint/fmpz_poly.h>
#include <flint/nmod_poly.h>

static slong ring_index, degree, words, rounds;
static ulong best = UWORD_MAX;

static void take(ulong *buffer, slong count) {
  if (fread(buffer, sizeof *buffer, count, stdin) != (size_t)count) exit(1);
}

static ulong now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * UWORD(1000000000) + time.tv_nsec;
}

#define TIMED(work)                                  \
  for (slong round = 0; round < rounds; round++) {   \
    ulong start = now();                             \
    work;                                            \
    ulong taken = now() - start;                     \
    if (taken < best) best = taken;                  \
  }

/* The polynomial divides x^period + 1 for an even index, else x^period - 1. Folding by that first
 * is all the reduction that x^n + 1 needs, and most of what a prime index does. */
static slong period(void) { return ring_index % 2 == 0 ? ring_index / 2 : ring_index; }

static void fold_narrow(nmod_poly_t poly) {
  for (slong i = poly->length - 1; i >= period(); i--) {
    ulong *low = poly->coeffs + i - period(), high = poly->coeffs[i];
    *low = ring_index % 2 == 0 ? nmod_sub(*low, high, poly->mod) : nmod_add(*low, high, poly->mod);
  }
  nmod_poly_truncate(poly, period());
}

static void fold_wide(fmpz_mod_poly_t poly, const fmpz_mod_ctx_t context) {
  for (slong i = poly->length - 1; i >= period(); i--) {
    fmpz *low = poly->coeffs + i - period();
    (ring_index % 2 == 0 ? fmpz_mod_sub : fmpz_mod_add)(low, low, poly->coeffs + i, context);
  }
  fmpz_mod_poly_truncate(poly, period(), context);
}

enum { A, B, RING, INVERSE, WHOLE, PRODUCT, POLYS };

static void narrow(fmpz_poly_t product, fmpz_poly_t given[], ulong modulus) {
  nmod_poly_t p[POLYS];
  for (int i = 0; i < POLYS; i++) nmod_poly_init(p[i], modulus);
  for (int i = A; i <= RING; i++) fmpz_poly_get_nmod_poly(p[i], given[i]);
  nmod_poly_reverse(p[WHOLE], p[RING], degree + 1);
  nmod_poly_inv_series(p[INVERSE], p[WHOLE], degree + 1);
  TIMED(nmod_poly_mul(p[WHOLE], p[A], p[B]); fold_narrow(p[WHOLE]); nmod_poly_rem(p[PRODUCT], p[WHOLE], p[RING]))
  TIMED(nmod_poly_mulmod_preinv(p[PRODUCT], p[A], p[B], p[RING], p[INVERSE]))
  fmpz_poly_set_nmod_poly_unsigned(product, p[PRODUCT]);
}

static void wide(fmpz_poly_t product, fmpz_poly_t given[], const fmpz_t modulus) {
  fmpz_mod_ctx_t c;
  fmpz_mod_poly_t p[POLYS];
  fmpz_mod_ctx_init(c, modulus);
  for (int i = 0; i < POLYS; i++) fmpz_mod_poly_init(p[i], c);
  for (int i = A; i <= RING; i++) fmpz_mod_poly_set_fmpz_poly(p[i], given[i], c);
  fmpz_mod_poly_reverse(p[WHOLE], p[RING], degree + 1, c);
  fmpz_mod_poly_inv_series_newton(p[INVERSE], p[WHOLE], degree + 1, c);
  TIMED(fmpz_mod_poly_mul(p[WHOLE], p[A], p[B], c); fold_wide(p[WHOLE], c);
        if (period() > degree) fmpz_mod_poly_rem(p[PRODUCT], p[WHOLE], p[RING], c))
  TIMED(fmpz_mod_poly_mulmod_preinv(p[PRODUCT], p[A], p[B], p[RING], p[INVERSE], c))
  fmpz_mod_poly_get_fmpz_poly(product, p[PRODUCT], c);
}

int main(void) {
  ulong buffer[32];
  take(buffer, 3);
  ring_index = buffer[0], words = buffer[1], rounds = buffer[2];
  if (words > 32) return 1;

  fmpz_t modulus, coefficient;
  fmpz_poly_t given[RING + 1], product;
  fmpz_init(modulus), fmpz_init(coefficient), fmpz_poly_init(product);
  for (int i = A; i <= RING; i++) fmpz_poly_init(given[i]);
  fmpz_poly_cyclotomic(given[RING], ring_index);
  degree = fmpz_poly_degree(given[RING]);
  take(buffer, words);
  fmpz_set_ui_array(modulus, buffer, words);
  for (slong i = 0; i < 2 * degree; i++) {
    take(buffer, words);
    fmpz_set_ui_array(coefficient, buffer, words);
    fmpz_poly_set_coeff_fmpz(given[i / degree], i % degree, coefficient);
  }

  if (words == 1) narrow(product, given, fmpz_get_ui(modulus));
  else wide(product, given, modulus);

  fwrite(&best, sizeof best, 1, stdout);
  for (slong i = 0; i < degree; i++) {
    fmpz_poly_get_coeff_fmpz(coefficient, product, i);
    fmpz_get_ui_array(buffer, words, coefficient);
    fwrite(buffer, sizeof *buffer, words, stdout);
  }
  return 0;
}
