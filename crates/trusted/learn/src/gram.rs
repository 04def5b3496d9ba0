//! From cross products to a fit. They take a third of the time of QR and square the condition number,
//! so they serve only where their own factor shows that digits are to spare.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{
    kernel::{Strip, add_scaled, dot},
    oblivious::reveal,
    products::{Place, Products},
    triangle::Triangle,
};

/// A column as `scale` times one that was gathered, plus `shift` times the column of ones.
#[derive(Clone, Copy)]
pub struct Recast {
    pub from: usize,
    pub scale: f64,
    pub shift: f64,
}

/// XᵀX of a design, with what bounds its rounding errors.
#[derive(Clone)]
pub struct Gram {
    /// By row.
    sums: Vec<f64>,
    /// Of each column, the squares that went into its sums before any cancelled.
    magnitudes: Vec<f64>,
}

/// What a scan gathers of a design, and turns into its R.
#[derive(Serialize, Deserialize)]
pub enum Gathering {
    Reflections(Triangle),
    Products(Products),
}

impl Recast {
    pub fn unchanged(from: usize) -> Self {
        Self { from, scale: 1.0, shift: 0.0 }
    }

    /// The weights of so many gathered columns that give the same scores as `weights` of these.
    pub fn gathered_weights(columns: &[Self], weights: &[f64], gathered: usize) -> Vec<f64> {
        let mut all = vec![0.0; gathered];
        for (column, weight) in columns.iter().zip(weights) {
            all[column.from] += weight * column.scale;
            all[0] += weight * column.shift;
        }
        all
    }

    /// Its product with something, from those of the gathered columns.
    pub fn product(&self, gathered: &[f64]) -> f64 {
        self.scale * gathered[self.from] + self.shift * gathered[0]
    }
}

impl Gram {
    /// `product` is of two gathered columns.
    pub fn new(columns: &[Recast], product: impl Fn(usize, usize) -> f64) -> Self {
        let ones = product(0, 0);
        let with_ones = Vec::from_iter(columns.iter().map(|column| product(0, column.from)));
        let mut sums = Vec::with_capacity(columns.len() * columns.len());
        for (one, one_sum) in columns.iter().zip(&with_ones) {
            sums.extend(columns.iter().zip(&with_ones).map(|(other, other_sum)| {
                one.scale * (other.scale * product(one.from, other.from) + other.shift * one_sum)
                    + one.shift * (other.scale * other_sum + other.shift * ones)
            }));
        }
        let magnitude = |own: &Recast| {
            own.scale * own.scale * product(own.from, own.from) + own.shift * own.shift * ones
        };
        Self { sums, magnitudes: columns.iter().map(magnitude).collect() }
    }

    pub fn merged(mut self, other: Self) -> Self {
        add_scaled(&mut self.sums, 1.0, &other.sums);
        add_scaled(&mut self.magnitudes, 1.0, &other.magnitudes);
        self
    }

    /// The R of the rows, with `penalty` added to the diagonal of RᵀR in `penalised`. None if that
    /// would have a relative error above `tolerance`, which is revealed.
    pub fn factor(
        mut self,
        penalised: Range<usize>,
        penalty: f64,
        tolerance: f64,
    ) -> Option<Triangle> {
        let size = self.magnitudes.len();
        for column in penalised {
            self.sums[column * (size + 1)] += penalty;
            self.magnitudes[column] += penalty;
        }
        let triangle = Triangle::from_products(size, self.sums);
        let inflation = dot(&triangle.variances(size), &self.magnitudes);
        reveal(inflation * f64::EPSILON < tolerance).then_some(triangle)
    }

    /// |X x|², unless too many of its digits cancel. That is revealed.
    pub fn squared_norm(&self, x: &[f64]) -> Option<f64> {
        const TOLERANCE: f64 = 1e-11;
        let rows = self.sums.chunks_exact(x.len());
        let norm: f64 = rows.zip(x).map(|(row, part)| part * dot(row, x)).sum();
        let magnitude: f64 = x.iter().zip(&self.magnitudes).map(|(x, own)| x * x * own).sum();
        reveal(magnitude * f64::EPSILON < TOLERANCE * norm).then_some(norm)
    }
}

impl Gathering {
    pub fn new(size: usize, by_products: bool) -> Self {
        if by_products {
            Self::Products(Products::new(size))
        } else {
            Self::Reflections(Triangle::new(size))
        }
    }

    /// Of one strip for each column. They may be destroyed.
    pub fn add(&mut self, strips: &mut [Strip]) {
        match self {
            Self::Reflections(triangle) => triangle.absorb(strips),
            Self::Products(products) => {
                let places = (0..strips.len()).map(|column| Place { column, category: None });
                products.add(strips, &Vec::from_iter(places));
            }
        }
    }

    /// Whether it has the shape that [`Self::new`] gives.
    pub fn is_like(&self, size: usize, by_products: bool) -> bool {
        match self {
            Self::Reflections(triangle) => !by_products && triangle.has_size(size),
            Self::Products(products) => by_products && products.has_columns(size),
        }
    }

    pub fn merge(&mut self, other: Self) {
        match (self, other) {
            (Self::Reflections(own), Self::Reflections(other)) => own.merge(&other),
            (Self::Products(own), Self::Products(other)) => own.merge(&other),
            _ => unreachable!("all lanes of a scan gather alike"),
        }
    }

    /// As [`Gram::factor`]. Reflections are of the very `columns`, and always precise enough.
    pub fn finish(
        self,
        columns: &[Recast],
        penalised: Range<usize>,
        penalty: f64,
        tolerance: f64,
    ) -> Option<Triangle> {
        match self {
            Self::Reflections(mut triangle) => {
                triangle.penalise(penalised, penalty);
                Some(triangle)
            }
            Self::Products(products) => {
                products.recast(columns).factor(penalised, penalty, tolerance)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Products are gathered of the columns before they are moved and scaled.
    fn gather(by_products: bool, closeness: f64) -> Option<Triangle> {
        let mut random = fastrand::Rng::with_seed(1);
        let mut gathering = Gathering::new(7, by_products);
        let columns = Vec::from_iter((0..7).map(|from| Recast {
            from,
            scale: 1.0 + from as f64,
            shift: from as f64 / 10.0,
        }));
        for _ in 0..5 {
            let mut tile: Vec<Strip> =
                (0..7).map(|_| std::array::from_fn(|_| random.f64() - 0.5)).collect();
            tile[0].fill(1.0);
            tile[6] = std::array::from_fn(|row| tile[4][row] + closeness * tile[6][row]);
            for (strip, column) in tile.iter_mut().zip(&columns).filter(|_| !by_products) {
                strip.iter_mut().for_each(|value| *value = *value * column.scale + column.shift);
            }
            gathering.add(&mut tile);
        }
        gathering.finish(&columns, 1..3, 0.5, 1e-12)
    }

    #[test]
    fn products_give_the_factor_of_qr_or_decline() {
        let products = gather(true, 1.0).unwrap();
        let reflections = gather(false, 1.0).unwrap();
        for (row, column) in (0..7).flat_map(|row| (0..7).map(move |column| (row, column))) {
            let difference = products.at(row, column).abs() - reflections.at(row, column).abs();
            assert!(difference.abs() < 1e-13);
        }
        assert!(gather(true, 1e-3).is_none() && gather(true, 0.0).is_none());
        assert!(gather(false, 1e-3).is_some());
    }
}
