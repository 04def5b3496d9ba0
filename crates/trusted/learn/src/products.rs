//! Sums of cross products, XᵀX. They take a third of the time of QR and square the condition number,
//! so they serve only where their own factor shows that digits are to spare.

use serde::{Deserialize, Serialize};

use crate::{
    kernel::{Strip, TILE_ROWS, add_scaled},
    oblivious::reveal,
    triangle::Triangle,
};

/// The sums of a square of this many columns stay in registers while a tile goes by.
const SIDE: usize = 3;
const WIDTH: usize = 4;

/// What a scan gathers of a design, and turns into its R.
#[derive(Serialize, Deserialize)]
pub enum Gathering {
    Reflections(Triangle),
    /// By row. Only the upper triangle counts.
    Products(usize, Vec<f64>),
}

impl Gathering {
    pub fn new(size: usize, by_products: bool) -> Self {
        if by_products {
            Self::Products(size, vec![0.0; size * size])
        } else {
            Self::Reflections(Triangle::new(size))
        }
    }

    /// The tile may be destroyed.
    pub fn add(&mut self, tile: &mut [Strip]) {
        match self {
            Self::Reflections(triangle) => triangle.absorb(tile),
            Self::Products(size, sums) => add_products(sums, &tile[..*size]),
        }
    }

    /// Whether it has the shape that [`Self::new`] gives.
    pub fn is_like(&self, size: usize, by_products: bool) -> bool {
        match self {
            Self::Reflections(triangle) => !by_products && triangle.has_size(size),
            Self::Products(own, sums) => by_products && *own == size && sums.len() == size * size,
        }
    }

    pub fn merge(&mut self, other: Self) {
        match (self, other) {
            (Self::Reflections(own), Self::Reflections(other)) => own.merge(&other),
            (Self::Products(_, own), Self::Products(_, other)) => add_scaled(own, 1.0, &other),
            _ => unreachable!("all lanes of a scan gather alike"),
        }
    }

    /// The R of the rows, with `penalty` added to the diagonal of RᵀR in `penalised`. None if cross
    /// products would leave it a relative error above `tolerance`.
    pub fn finish(
        self,
        penalised: std::ops::Range<usize>,
        penalty: f64,
        tolerance: f64,
    ) -> Option<Triangle> {
        match self {
            Self::Reflections(mut triangle) => {
                triangle.penalise(penalised, penalty);
                Some(triangle)
            }
            Self::Products(size, mut sums) => {
                penalised.for_each(|column| sums[column * (size + 1)] += penalty);
                let diagonal: Vec<f64> = sums.iter().step_by(size + 1).copied().collect();
                let triangle = Triangle::from_products(size, sums);
                let inflation = crate::kernel::dot(&triangle.variances(size), &diagonal);
                reveal(inflation * f64::EPSILON < tolerance).then_some(triangle)
            }
        }
    }
}

type Four = [f64; WIDTH];

/// The compiler does not vectorise this loop by itself. Both paths round alike.
fn add_products(sums: &mut [f64], tile: &[Strip]) {
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = pulp::x86::V3::try_new() {
        use pulp::cast;
        let step = move |sum: pulp::f64x4, a: Four, b: Four| {
            simd.add_f64x4(sum, simd.mul_f64x4(cast(a), cast(b)))
        };
        return crate::kernel::vectorized!(add_products_by(sums, tile, step));
    }
    add_products_by(sums, tile, portable_step);
}

fn portable_step(sum: Four, a: Four, b: Four) -> Four {
    std::array::from_fn(|lane| sum[lane] + a[lane] * b[lane])
}

/// `step` adds the products of two vectors to a third.
#[inline(always)]
fn add_products_by<V: pulp::bytemuck::Pod>(
    sums: &mut [f64],
    tile: &[Strip],
    step: impl Fn(V, Four, Four) -> V,
) {
    let size = tile.len();
    // Past the last column the last one stands in, and its extra sums are dropped.
    let strip = |index: usize| tile[index.min(size - 1)].as_chunks::<WIDTH>().0;
    for top in (0..size).step_by(SIDE) {
        for left in (top..size).step_by(SIDE) {
            let down = [strip(top), strip(top + 1), strip(top + 2)];
            let across = [strip(left), strip(left + 1), strip(left + 2)];
            let mut partial = [[V::zeroed(); SIDE]; SIDE];
            for place in 0..TILE_ROWS / WIDTH {
                for (partial, a) in partial.iter_mut().zip(down) {
                    for (partial, b) in partial.iter_mut().zip(across) {
                        *partial = step(*partial, a[place], b[place]);
                    }
                }
            }
            for (row, partial) in (top..size).zip(partial) {
                for (column, partial) in (left..size).zip(partial) {
                    let [a, b, c, d]: Four = pulp::bytemuck::cast(partial);
                    sums[row * size + column] += (a + c) + (b + d);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gather(by_products: bool, closeness: f64) -> Option<Triangle> {
        let mut random = fastrand::Rng::with_seed(1);
        let mut gathering = Gathering::new(7, by_products);
        for _ in 0..5 {
            let mut tile: Vec<Strip> =
                (0..7).map(|_| std::array::from_fn(|_| random.f64() - 0.5)).collect();
            tile[6] = std::array::from_fn(|row| tile[4][row] + closeness * tile[6][row]);
            gathering.add(&mut tile);
        }
        gathering.finish(1..3, 0.5, 1e-12)
    }

    #[test]
    fn the_vector_path_gives_the_bits_of_the_portable_one() {
        let mut random = fastrand::Rng::with_seed(1);
        let tile: Vec<Strip> = (0..8).map(|_| std::array::from_fn(|_| random.f64())).collect();
        let mut chosen = [0.0; 64];
        let mut portable = [0.0; 64];
        add_products(&mut chosen, &tile);
        add_products_by(&mut portable, &tile, portable_step);
        assert_eq!(chosen, portable);
    }

    #[test]
    fn products_give_the_factor_of_qr_or_decline() {
        let products = gather(true, 1.0).unwrap();
        let reflections = gather(false, 1.0).unwrap();
        for (row, column) in (0..7).flat_map(|row| (0..7).map(move |column| (row, column))) {
            assert!(
                (products.at(row, column).abs() - reflections.at(row, column).abs()).abs() < 1e-13
            );
        }
        assert!(
            gather(true, 1e-3).is_none()
                && gather(true, 0.0).is_none()
                && gather(false, 1e-3).is_some()
        );
    }
}
