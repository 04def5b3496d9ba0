//! The design matrix, made a tile at a time: a column of ones, the standardised features, and the
//! target. A row that is not used is all zeros, so it adds nothing to any sum.

use priviot_error::{Code, Result};
use serde::{Deserialize, Serialize};

use crate::{
    Block, Rows, Term,
    block::accumulate,
    kernel::{Strip, TILE_ROWS, ZEROS, vectorized},
    moments::Moments,
    oblivious::{Mask, larger, mask, masked, opaque, reveal, select},
    products::Gathering,
    scan::Scan,
    split::Partition,
    triangle::Triangle,
};

pub const TERMS_MAX: usize = 2_000;

/// One column of the matrix: `(value - mean) / deviation`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Feature {
    /// No shard needs it.
    #[serde(skip)]
    pub term: Term,
    pub column: usize,
    /// If set, the value is whether the column equals this.
    pub level: Option<f64>,
    pub mean: f64,
    /// One for a constant.
    pub deviation: f64,
    pub constant: bool,
}

impl Feature {
    /// Reveals whether the column is constant, and whether its values are usable.
    pub fn number(column: usize, name: &str, moments: &Moments) -> Result<Self> {
        let feature = Self::standardising(column, moments);
        let Self { mean, deviation, .. } = feature;
        if !reveal((deviation >= 1e-140) & (larger(deviation, mean.abs()) <= 1e140)) {
            return Err(Code::Limit.error(
                format!("the values of {name:?} are too large or too small to fit a model"),
                "use a unit in which they lie between 1e-140 and 1e140, or leave the column out",
            ));
        }
        let term = Term { field: name.into(), level: None };
        Ok(Self { term, constant: reveal(moments.min == moments.max), ..feature })
    }

    /// With no name, and nothing revealed.
    pub fn standardising(column: usize, moments: &Moments) -> Self {
        let varies = opaque(moments.min < moments.max);
        let deviation = select(varies, (moments.squares / moments.count).sqrt(), 1.0);
        let mean = select(opaque(moments.min == moments.max), moments.min, moments.mean);
        Self { term: Term::default(), column, level: None, mean, deviation, constant: false }
    }

    /// The target of a classifier: 1 for the positive class, else 0.
    pub fn label(name: &str, positive: f64) -> Self {
        let term = Term { field: name.into(), level: None };
        Self { term, column: 0, level: Some(positive), mean: 0.0, deviation: 1.0, constant: false }
    }

    /// The values of one tile of a block, in the file's units.
    #[inline(always)]
    pub fn raw(&self, block: &Block, tile: usize) -> Strip {
        let mut values = block.columns[self.column].as_chunks().0[tile];
        if let Some(level) = self.level {
            values.iter_mut().for_each(|value| *value = masked(mask(*value == level), 1.0));
        }
        values
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Design {
    pub partition: Partition,
    pub features: Vec<Feature>,
    pub target: Feature,
    /// The number of training rows, which is public. No shard needs it.
    #[serde(skip)]
    pub rows: f64,
}

impl Design {
    pub fn fits(&self, columns: usize) -> bool {
        self.partition.fits(columns)
            && self.features.len() <= TERMS_MAX
            && self.features.iter().chain([&self.target]).all(|feature| feature.column < columns)
    }

    /// The number of coefficients, which is also the index of the target's strip.
    pub fn unknowns(&self) -> usize {
        1 + self.features.len()
    }

    pub fn new_tile(&self) -> Vec<Strip> {
        vec![ZEROS; self.unknowns() + 1]
    }

    /// Fills `tile` with each part of the block in turn, and passes it on with its number.
    pub fn tiles(
        &self,
        block: &Block,
        used: &[Mask],
        tile: &mut [Strip],
        mut visit: impl FnMut(usize, &mut [Strip]),
    ) {
        let parts = used.as_chunks::<TILE_ROWS>().0.iter().take(block.rows.div_ceil(TILE_ROWS));
        for (number, used) in parts.enumerate() {
            vectorized!({
                for (one, &used) in tile[0].iter_mut().zip(used) {
                    *one = masked(used, 1.0);
                }
                for (strip, feature) in
                    tile[1..].iter_mut().zip(self.features.iter().chain([&self.target]))
                {
                    let raw = feature.raw(block, number);
                    let scale = 1.0 / feature.deviation;
                    for row in 0..TILE_ROWS {
                        strip[row] = masked(used[row], (raw[row] - feature.mean) * scale);
                    }
                }
            });
            visit(number, tile);
        }
    }

    /// One scan over the tiles of the training rows, on all cores.
    pub fn accumulate<A: Send>(
        &self,
        rows: &mut dyn Rows,
        start: impl Fn() -> A,
        add: impl Fn(&mut A, &mut [Strip], (&Block, usize)) + Sync,
        merge: impl Fn(&mut A, A),
    ) -> Result<A> {
        let add_block = |(sums, tile): &mut (A, Vec<Strip>), block: &Block| {
            let used = self.partition.roles(block).training;
            self.tiles(block, &used, tile, |number, tile| add(sums, tile, (block, number)));
        };
        let start = || (start(), self.new_tile());
        Ok(accumulate(rows, start, add_block, |total, lane| merge(&mut total.0, lane.0))?.0)
    }

    /// Whether QR would take long enough for cross products to be worth a try.
    pub fn is_large(&self) -> bool {
        self.rows * (self.unknowns() as f64).powi(2) > 1e7
    }

    /// The error allowed in the factor. Only a linear model takes its coefficients from it.
    pub fn tolerance(&self) -> f64 {
        if self.target.level.is_some() { 1e-9 } else { 1e-12 }
    }

    /// The R of the whole matrix, with the target, and with `penalty` on the features.
    pub fn factor(&self, rows: &mut dyn Rows, penalty: f64) -> Result<Triangle> {
        let mut by_products = self.is_large();
        loop {
            let gathered = Factoring { design: self.clone(), by_products }.over(rows)?;
            match gathered.finish(1..self.unknowns(), penalty, self.tolerance()) {
                Some(factor) => return Ok(factor),
                None => by_products = false,
            }
        }
    }

    /// The intercept in the file's units is this combination of the standardised weights.
    pub fn intercept_combination(&self) -> Vec<f64> {
        let shifts = self.features.iter().map(|feature| -feature.mean / feature.deviation);
        [1.0].into_iter().chain(shifts).collect()
    }

    /// Standardised weights as a change of the intercept and the coefficients in the file's units.
    pub fn in_file_units(&self, weights: &[f64]) -> Vec<f64> {
        let intercept = crate::kernel::dot(&self.intercept_combination(), weights);
        self.rescaled(intercept, &weights[1..])
    }

    pub fn rescaled(&self, intercept: f64, slopes: &[f64]) -> Vec<f64> {
        let slopes = slopes.iter().zip(&self.features).map(|(slope, x)| slope / x.deviation);
        [intercept].into_iter().chain(slopes).map(|value| value * self.target.deviation).collect()
    }
}

#[derive(Serialize, Deserialize)]
pub struct Factoring {
    design: Design,
    by_products: bool,
}

impl Scan for Factoring {
    const NAME: &str = "factor";
    type Sums = Gathering;

    fn fits(&self, columns: usize) -> bool {
        self.design.fits(columns)
    }

    fn could_give(&self, sums: &Gathering) -> bool {
        sums.is_like(self.design.unknowns() + 1, self.by_products)
    }

    fn run(&self, rows: &mut dyn Rows) -> Result<Gathering> {
        let start = || Gathering::new(self.design.unknowns() + 1, self.by_products);
        let add =
            |gathering: &mut Gathering, tile: &mut [Strip], _: (&Block, usize)| gathering.add(tile);
        self.design.accumulate(rows, start, add, Gathering::merge)
    }

    fn merge(&self, total: &mut Gathering, later: Gathering) -> Result<()> {
        total.merge(later);
        Ok(())
    }
}
