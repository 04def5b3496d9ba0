//! Sums of cross products, XᵀX, as a scan adds them up.

use pulp::{Simd, WithSimd, bytemuck::Zeroable};
use serde::{Deserialize, Serialize};

use crate::{
    gram::{Gram, Recast},
    kernel::{Strip, TILE_ROWS, add_scaled},
    processor::with_widest,
};

/// Each product is summed along so many chains, whatever the width of the processor's vectors.
const CHAINS: usize = 8;

#[derive(Clone, Serialize, Deserialize)]
pub struct Products {
    columns: usize,
    /// By row, with a further row and column for products that belong nowhere. A product may be on
    /// either side of the diagonal.
    sums: Vec<f64>,
}

/// Where a strip belongs.
#[derive(Clone, Copy)]
pub struct Place {
    pub column: usize,
    /// Two levels of one category have no row in common. They lie side by side.
    pub category: Option<usize>,
}

struct Kernel<'a> {
    products: &'a mut Products,
    strips: &'a [Strip],
    places: &'a [Place],
}

impl Products {
    pub fn new(columns: usize) -> Self {
        Self { columns, sums: vec![0.0; (columns + 1) * (columns + 1)] }
    }

    pub fn has_columns(&self, columns: usize) -> bool {
        self.columns == columns && self.sums.len() == (columns + 1) * (columns + 1)
    }

    /// Of one column with each other, and then with none.
    #[inline(always)]
    pub fn row_mut(&mut self, column: usize) -> &mut [f64] {
        &mut self.sums[column * (self.columns + 1)..][..self.columns + 1]
    }

    pub fn add(&mut self, strips: &[Strip], places: &[Place]) {
        with_widest(Kernel { products: self, strips: &strips[..places.len()], places });
    }

    pub fn merge(&mut self, other: &Self) {
        add_scaled(&mut self.sums, 1.0, &other.sums);
    }

    /// The products of other columns, each of which follows from one of these and the first.
    pub fn recast(&self, columns: &[Recast]) -> Gram {
        let at = |row: usize, column: usize| self.sums[row * (self.columns + 1) + column];
        Gram::new(columns, |one, other| {
            if one == other { at(one, one) } else { at(one, other) + at(other, one) }
        })
    }
}

impl WithSimd for Kernel<'_> {
    type Output = ();

    /// The sums of a square of columns stay in registers while a tile goes by.
    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if S::REGISTER_COUNT >= 32 {
            self.by_squares::<S, 4>(simd)
        } else {
            self.by_squares::<S, 3>(simd)
        }
    }
}

impl Kernel<'_> {
    #[inline(always)]
    fn by_squares<S: Simd, const SIDE: usize>(self, simd: S) {
        let Self { products, strips, places } = self;
        let last = strips.len() - 1;
        for top in (0..=last).step_by(SIDE) {
            for left in (top..=last).step_by(SIDE) {
                let category = places[top].category.filter(|_| left > top);
                if category.is_some() && category == places[last.min(left + SIDE - 1)].category {
                    continue;
                }
                // Past the last column the last one stands in, and its extra sums are dropped.
                let mut down = [&strips[last]; SIDE];
                let mut across = down;
                for index in 0..SIDE {
                    down[index] = &strips[last.min(top + index)];
                    across[index] = &strips[last.min(left + index)];
                }
                let chains = square::<S, SIDE>(simd, down, across);
                for (row, chains) in (top..=last).zip(&chains) {
                    let sums = products.row_mut(places[row].column);
                    for (column, &[a, b, c, d, e, f, g, h]) in (left..=last).zip(chains) {
                        if column >= row {
                            sums[places[column].column] +=
                                ((a + e) + (c + g)) + ((b + f) + (d + h));
                        }
                    }
                }
            }
        }
    }
}

/// Narrow vectors take the chains a few at a time.
#[inline(always)]
fn square<S: Simd, const SIDE: usize>(
    simd: S,
    down: [&Strip; SIDE],
    across: [&Strip; SIDE],
) -> [[[f64; CHAINS]; SIDE]; SIDE] {
    let parts = CHAINS / S::F64_LANES;
    let mut chains = [[[0.0; CHAINS]; SIDE]; SIDE];
    for part in 0..parts {
        let mut sums = [[S::f64s::zeroed(); SIDE]; SIDE];
        for step in 0..TILE_ROWS / CHAINS {
            for (sums, one) in sums.iter_mut().zip(down) {
                let one = S::as_simd_f64s(one).0[step * parts + part];
                for (sum, other) in sums.iter_mut().zip(across) {
                    let other = S::as_simd_f64s(other).0[step * parts + part];
                    *sum = simd.mul_add_f64s(one, other, *sum);
                }
            }
        }
        for (chains, sum) in chains.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
            S::as_mut_simd_f64s(chains).0[part] = *sum;
        }
    }
    chains
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vectors_of_every_width_give_the_bits_of_the_portable_path() {
        let mut random = fastrand::Rng::with_seed(1);
        let strips = Vec::from_iter((0..11).map(|_| std::array::from_fn(|_| random.f64())));
        let places = Vec::from_iter((0..11).map(|column| Place { column, category: None }));
        let by = |run: &dyn Fn(Kernel<'_>)| {
            let mut products = Products::new(11);
            run(Kernel { products: &mut products, strips: &strips, places: &places });
            products.sums
        };
        let portable = by(&|kernel| Simd::vectorize(pulp::Scalar::new(), kernel));
        assert!((portable[12 + 9] - crate::kernel::dot(&strips[1], &strips[9])).abs() < 1e-13);
        assert_eq!(by(&|kernel| with_widest(kernel)), portable);
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = pulp::x86::V3::try_new() {
            assert_eq!(by(&|kernel| Simd::vectorize(avx2, kernel)), portable);
        }
    }
}
