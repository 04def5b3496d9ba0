//! Some rows of a design, small enough to stay in the first-level cache while they are worked on.
//!
//! A bare category costs the same however many levels it has: each row has the index of its level's
//! column. Where an index would show a reading, each level has a strip, as a number does.

use crate::{
    Block,
    design::{Design, Value},
    gram::Gathering,
    kernel::{Strip, TILE_ROWS, ZEROS, add_scaled, dot},
    oblivious::{Mask, Mode, masked},
    processor::widest,
    products::{Place, Products},
};

/// A vector that lies across two cache lines takes twice as long to load.
const LINE_BYTES: usize = 64;

pub struct Tile<'a> {
    pub design: &'a Design,
    /// The ones first and the target last.
    places: Vec<Place>,
    /// The strips, from the first whole cache line on.
    storage: Vec<f64>,
    categories: Vec<Category>,
}

struct Category {
    /// Of the block.
    field: usize,
    /// The design's column of each level. One with none has the column past the last.
    columns: Vec<usize>,
    /// Likewise of each row.
    rows: [usize; TILE_ROWS],
}

impl<'a> Tile<'a> {
    pub fn new(design: &'a Design) -> Self {
        let nowhere = design.unknowns() + 1;
        let mut places = vec![Place { column: 0, category: None }];
        let mut categories: Vec<Category> = Vec::new();
        for (column, feature) in (1..).zip(&design.features) {
            match feature.value {
                Value::Level(level) if design.is_bare && design.mode == Mode::Plain => {
                    if categories.last().is_none_or(|last| last.field != feature.column) {
                        let rows = [nowhere; TILE_ROWS];
                        categories.push(Category {
                            field: feature.column,
                            columns: Vec::new(),
                            rows,
                        });
                    }
                    let columns = &mut categories.last_mut().expect("one was just pushed").columns;
                    columns.resize(columns.len().max(level as usize + 1), nowhere);
                    columns[level as usize] = column;
                }
                Value::Level(_) if design.is_bare => {
                    places.push(Place { column, category: Some(feature.column) });
                }
                _ => places.push(Place { column, category: None }),
            }
        }
        places.push(Place { column: design.unknowns(), category: None });
        let storage = vec![0.0; places.len() * TILE_ROWS + LINE_BYTES / size_of::<f64>()];
        Self { design, places, storage, categories }
    }

    fn start(&self) -> usize {
        self.storage.as_ptr().addr().wrapping_neg() % LINE_BYTES / size_of::<f64>()
    }

    #[inline(always)]
    pub fn strips(&self) -> &[Strip] {
        &self.storage[self.start()..].as_chunks().0[..self.places.len()]
    }

    #[inline(always)]
    fn strips_mut(&mut self) -> &mut [Strip] {
        let start = self.start();
        &mut self.storage[start..].as_chunks_mut().0[..self.places.len()]
    }

    /// Of a design that is not bare.
    pub fn terms(&self) -> &[Strip] {
        &self.strips()[1..self.places.len() - 1]
    }

    pub fn target(&self) -> &Strip {
        &self.strips()[self.places.len() - 1]
    }

    /// Takes on each part of the block that has an eligible row, and passes itself on with its number.
    pub fn each(
        &mut self,
        block: &Block,
        used: &[Mask],
        eligible: &[bool],
        mut visit: impl FnMut(usize, &mut Self),
    ) {
        let parts = used.as_chunks::<TILE_ROWS>().0.iter().zip(eligible.chunks(TILE_ROWS));
        for (number, (used, _)) in parts.enumerate().filter(|(_, part)| part.1.contains(&true)) {
            self.fill(block, number, used);
            visit(number, self);
        }
    }

    fn fill(&mut self, block: &Block, number: usize, used: &[Mask; TILE_ROWS]) {
        let design = self.design;
        let start = self.start();
        let strips = self.storage[start..].as_chunks_mut::<TILE_ROWS>().0;
        widest!(strips[0].iter_mut().zip(used).for_each(|(one, &used)| *one = masked(used, 1.0)));
        for (strip, place) in strips.iter_mut().zip(&self.places).skip(1) {
            let feature = design.features.get(place.column - 1).unwrap_or(&design.target);
            feature.standardise(block, number, used, strip);
        }
        let nowhere = design.unknowns() + 1;
        for Category { field, columns, rows } in &mut self.categories {
            let levels = &block.columns[*field][number * TILE_ROWS..];
            // A row that is not used is all zeros, so it adds nothing wherever it points.
            let column =
                |level: &f64| columns.get(*level as u32 as usize).copied().unwrap_or(nowhere);
            rows.iter_mut().zip(levels).for_each(|(own, level)| *own = column(level));
        }
    }

    /// The weighted sum of the columns but the target.
    pub fn scores(&self, weights: &[f64]) -> Strip {
        let mut scores = ZEROS;
        widest!(for (strip, place) in
            self.strips().iter().zip(&self.places[..self.places.len() - 1])
        {
            add_scaled(&mut scores, weights[place.column], strip);
        });
        for category in &self.categories {
            for ((score, &column), one) in
                scores.iter_mut().zip(&category.rows).zip(&self.strips()[0])
            {
                *score += weights.get(column).unwrap_or(&0.0) * one;
            }
        }
        scores
    }

    /// Adds the product of each column but the target with `factors`, which are zero in unused rows.
    pub fn add_products_with(&self, factors: &Strip, sums: &mut [f64]) {
        widest!(for (strip, place) in
            self.strips().iter().zip(&self.places[..self.places.len() - 1])
        {
            sums[place.column] += dot(strip, factors);
        });
        for (column, factor) in self.categories.iter().flat_map(|own| own.rows.iter().zip(factors))
        {
            sums.get_mut(*column).into_iter().for_each(|sum| *sum += factor);
        }
    }

    /// Multiplies each row by its weight.
    pub fn weigh(&mut self, weights: &Strip) {
        widest!(for strip in self.strips_mut() {
            strip.iter_mut().zip(weights).for_each(|(value, weight)| *value *= weight);
        });
    }

    /// The tile may be destroyed. Reflections need a design that is not bare.
    pub fn gather(&mut self, gathering: &mut Gathering) {
        match gathering {
            Gathering::Reflections(triangle) => triangle.absorb(self.strips_mut()),
            Gathering::Products(products) => self.add_products(products),
        }
    }

    pub fn add_products(&self, products: &mut Products) {
        let strips = self.strips();
        products.add(strips, &self.places);
        for (index, category) in self.categories.iter().enumerate() {
            for (row, &column) in category.rows.iter().enumerate() {
                let one = strips[0][row];
                let sums = products.row_mut(column);
                for (strip, place) in strips.iter().zip(&self.places) {
                    sums[place.column] += one * strip[row];
                }
                for other in &self.categories[index..] {
                    sums[other.rows[row]] += one * one;
                }
            }
        }
    }
}
