/* Hermitian eigensolver: all eigenvalues, then eigenvectors on demand, because callers need only the first
 * few and choose how many from the eigenvalues. No LAPACK driver offers that.
 *
 * It is used instead of LAPACK because it is a third to two thirds of the time of a beam frame. For three
 * eigenvectors, LAPACK's fastest route (zhetrd, dsterf, zstein, zunmtr) takes 2.2 times as long at 10
 * rows, 1.8 times at 64 and 1.1 to 1.3 times at 128 to 256 (bench/eigensolver.c; AVX2, OpenBLAS 0.3.21),
 * which would add 35 to 50% to a frame of 10 or 64 elements. zheevd is faster only for all eigenvectors of
 * 128 rows or more. */
#ifndef BP_LINALG_HERMITIAN_H
#define BP_LINALG_HERMITIAN_H

#include "core/arena.h"
#include "linalg/dense.h"

typedef struct bp_eigensolver bp_eigensolver;

/* Allocates the workspace for matrices of up to `max_size` rows. The caller checks the arena. */
bp_eigensolver *bp_eigensolver_create(size_t max_size, bp_arena *arena);

/* Writes the eigenvalues of `matrix` (size x size, row-major, both triangles) in descending order. `matrix`
 * is overwritten with Householder vectors, which must stay unchanged while eigenvectors are requested. If the
 * QL iteration does not converge, as for entries that are not finite, writes NaN and returns false. */
bool bp_compute_eigenvalues(bp_eigensolver *solver, size_t size, double complex *matrix, double *eigenvalues);

/* Writes the unit eigenvector for eigenvalues[index]. Inverse iteration runs once for each lower index. */
void bp_compute_eigenvector(bp_eigensolver *solver, size_t index, double complex *vector);

#endif
