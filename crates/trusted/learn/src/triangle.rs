//! The R of a QR factorisation, built a tile at a time by Householder reflections. It has the
//! accuracy of QR on the whole matrix, in memory that does not grow with the rows.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    kernel::{Strip, TILE_ROWS, ZEROS, add_scaled, dot},
    oblivious::{larger, masked, opaque, select},
    processor::{vectorized, widest},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Triangle {
    size: usize,
    /// By row, with zeros below the diagonal.
    entries: Vec<f64>,
}

impl Triangle {
    pub fn new(size: usize) -> Self {
        Self { size, entries: vec![0.0; size * size] }
    }

    /// Cholesky's factor of the upper triangle of XᵀX. Unless that is positive definite, it has a NaN.
    pub fn from_products(size: usize, mut entries: Vec<f64>) -> Self {
        widest!(for pivot in 0..size {
            let (row, later) = entries[pivot * size..].split_at_mut(size);
            let root = row[pivot].sqrt();
            row[..pivot].fill(0.0);
            row.iter_mut().for_each(|entry| *entry /= root);
            for (index, later) in (pivot + 1..).zip(later.chunks_exact_mut(size)) {
                add_scaled(&mut later[index..], -row[index], &row[index..]);
            }
        });
        Self { size, entries }
    }

    pub fn has_size(&self, size: usize) -> bool {
        self.size == size && self.entries.len() == size * size
    }

    pub fn at(&self, row: usize, column: usize) -> f64 {
        self.entries[row * self.size + column]
    }

    /// The entries of a column above row `rows`.
    pub fn column(&self, column: usize, rows: usize) -> Vec<f64> {
        (0..rows).map(|row| self.at(row, column)).collect()
    }

    /// Adds the rows of a tile, which is destroyed. Columns must be of order one or less.
    pub fn absorb(&mut self, tile: &mut [Strip]) {
        /// Below this a reflection would underflow, and what it would remove is rounding error.
        const NEGLIGIBLE: f64 = 1e-200;
        vectorized!({
            for (pivot, row) in self.entries.chunks_exact_mut(self.size).enumerate() {
                let vector = tile[pivot];
                let later = &mut tile[pivot + 1..self.size];
                let squares = dot(&vector, &vector);
                let diagonal = row[pivot];
                let length = (diagonal * diagonal + squares).sqrt().copysign(diagonal);
                let head = diagonal + length;
                let active = opaque(squares > NEGLIGIBLE);
                let scale = masked(active, 1.0 / larger(length * head, NEGLIGIBLE));
                row[pivot] = select(active, -length, diagonal);
                for (strip, entry) in later.iter_mut().zip(&mut row[pivot + 1..]) {
                    let factor = (head * *entry + dot(&vector, strip)) * scale;
                    *entry -= factor * head;
                    add_scaled(strip, -factor, &vector);
                }
            }
        });
    }

    pub fn merge(&mut self, other: &Self) {
        for first in (0..self.size).step_by(TILE_ROWS) {
            let mut tile = vec![ZEROS; self.size];
            for (column, strip) in tile.iter_mut().enumerate() {
                for (row, entry) in (first..=column).zip(strip) {
                    *entry = other.at(row, column);
                }
            }
            self.absorb(&mut tile);
        }
    }

    /// Adds `penalty` to the diagonal of RᵀR in `columns`.
    pub fn penalise(&mut self, columns: std::ops::Range<usize>, penalty: f64) {
        if penalty == 0.0 {
            return;
        }
        let mut diagonal = Self::new(self.size);
        columns.for_each(|column| diagonal.entries[column * (self.size + 1)] = penalty.sqrt());
        self.merge(&diagonal);
    }

    /// Becomes the factor of the same rows without `column`, by Givens rotations.
    pub fn remove(&mut self, column: usize) {
        let old = self.size;
        let size = self.size - 1;
        let kept = self.entries.iter().enumerate().filter(|(index, _)| index % old != column);
        self.entries = kept.map(|(_, &entry)| entry).collect();
        self.size = size;
        for pivot in column..size {
            let (upper, lower) = self.entries[pivot * size..].split_at_mut(size);
            let length = (upper[pivot].powi(2) + lower[pivot].powi(2)).sqrt();
            let turns = opaque(length > 0.0);
            let cosine = select(turns, upper[pivot] / length, 1.0);
            let sine = masked(turns, lower[pivot] / length);
            for (a, b) in upper.iter_mut().zip(lower.iter_mut()).skip(pivot) {
                (*a, *b) = (cosine * *a + sine * *b, cosine * *b - sine * *a);
            }
            lower[pivot] = 0.0;
        }
        self.entries.truncate(size * size);
    }

    /// |R x|² over the first `x.len()` columns, which is |X x|² for the rows that were absorbed.
    pub fn squared_norm(&self, x: &[f64]) -> f64 {
        self.entries.chunks_exact(self.size).map(|row| dot(&row[..x.len()], x).powi(2)).sum()
    }

    /// Solves R x = b over the first `b.len()` rows and columns.
    pub fn solve(&self, mut b: Vec<f64>) -> Vec<f64> {
        for row in (0..b.len()).rev() {
            let known = dot(&self.entries[row * self.size..][row + 1..b.len()], &b[row + 1..]);
            b[row] = (b[row] - known) / self.at(row, row);
        }
        b
    }

    /// Solves Rᵀ x = b likewise.
    pub fn solve_transposed(&self, mut b: Vec<f64>) -> Vec<f64> {
        self.solve_transposed_from(0, &mut b);
        b
    }

    /// `b` is zero before `first`.
    fn solve_transposed_from(&self, first: usize, b: &mut [f64]) {
        widest!(for row in first..b.len() {
            b[row] /= self.at(row, row);
            let solved = b[row];
            add_scaled(&mut b[row + 1..], -solved, &self.entries[row * self.size + row + 1..]);
        });
    }

    /// cᵀ (RᵀR)⁻¹ c: the variance of the combination `c` of the coefficients, at unit noise.
    pub fn variance(&self, c: Vec<f64>) -> f64 {
        let half = self.solve_transposed(c);
        dot(&half, &half)
    }

    /// The diagonal of (RᵀR)⁻¹ over the first `columns` columns.
    pub fn variances(&self, columns: usize) -> Vec<f64> {
        let variance = |column: usize| {
            let mut half = vec![0.0; columns];
            half[column] = 1.0;
            self.solve_transposed_from(column, &mut half);
            dot(&half, &half)
        };
        // Narrow designs are not worth a second thread.
        (0..columns).into_par_iter().with_min_len(128).map(variance).collect()
    }
}
