//! One release of all cross-products, and what follows from it. Several owners' releases add up.

use std::f64::consts::FRAC_1_SQRT_2;

use priviot_error::{Code, Result, setting::RANGE};
use priviot_learn::{Column, ColumnKind, Metrics};

use super::{
    NoisyFit, REPLAYS, Solution,
    design::{Design, Encoded, Field},
    matrix::{Symmetric, add_scaled},
    mostly_noise,
    products::{Products, STEPS},
};
use crate::{
    Allowance, FieldFigures, Figure, Noise, Population, Privacy, Range,
    domain::Domain,
    figure::{NORMAL_MARGIN, length},
};

/// In the design's scale, a slope of one lets a feature span the target's whole range.
const SLOPE_SPREAD: f64 = 0.5;

/// The noised products of a design's terms, and then of its target.
pub struct Moments {
    /// In units.
    sums: Symmetric,
    /// Of the noise on the diagonal.
    deviation: f64,
}

/// The most that a row's squared length can be: one for the constant, and for each field.
fn squared_length(design: &Design) -> f64 {
    design.features.len() as f64 + 2.0
}

fn release(
    population: &mut Population<'_>,
    design: &Design,
    allowance: Allowance,
    noise: &mut Noise,
) -> Result<Vec<i128>> {
    let mut products = Products::new(design.width() + 1);
    population.scan(|block, weights| {
        let Encoded { mut terms, target, weights } = design.encode(block, weights);
        terms.push(target);
        products.add(
            &terms,
            &Vec::from_iter(weights.iter().map(|weight| weight / squared_length(design))),
        );
    })?;
    Ok(products.release(design.width() + 1, allowance.concentrated().deviation(), noise))
}

impl Moments {
    pub(super) fn measure(
        population: &mut Population<'_>,
        design: &Design,
        allowance: Allowance,
        noise: &mut Noise,
    ) -> Result<Self> {
        Ok(Self::of_releases(&release(population, design, allowance, noise)?, 1, design, allowance))
    }

    fn of_releases(total: &[i128], count: usize, design: &Design, allowance: Allowance) -> Self {
        let entries =
            total.iter().map(|sum| *sum as f64 / STEPS * squared_length(design)).collect();
        Self {
            sums: Symmetric { width: design.width() + 1, entries },
            deviation: allowance.concentrated().deviation()
                * squared_length(design)
                * (count as f64).sqrt(),
        }
    }

    fn count(&self) -> Figure {
        Figure::within(self.sums.at(0, 0), NORMAL_MARGIN * self.deviation)
    }

    pub(super) fn solve(&self, design: &Design, noise: &mut Noise) -> Result<Solution> {
        let count = Some(self.count())
            .filter(|count| count.stands_clear_of_zero())
            .ok_or_else(mostly_noise)?;
        let (weights, replays) = least_squares(&self.sums, self.deviation, noise);
        let half_range = design.target.range().map_or(1.0, |range| range.width() / 2.0);
        let error = |weights: &[f64]| {
            let mut square = self.mean_square(weights).map(|square| square.max(0.0));
            // Else noise could make a model look perfect.
            square.value = square.low.midpoint(square.high);
            square.map(|square| half_range * square.sqrt())
        };
        let score = error(&weights);
        let baseline = error(&[self.sums.at(0, design.width()) / count.value]).value;
        let metrics =
            [score.value, baseline].map(|rmse| Metrics { rmse: Some(rmse), ..Metrics::default() });
        Ok(Solution { replays, weights, count, score, metrics })
    }

    /// Of the residuals of these weights of the first terms.
    fn mean_square(&self, weights: &[f64]) -> Figure {
        let mut residual = weights.to_vec();
        residual.resize(self.sums.width - 1, 0.0);
        residual.push(-1.0);
        let term = |(a, b): (usize, usize)| {
            residual[a] * residual[b] * self.sums.at(a, b) * if a == b { 1.0 } else { 2.0 }
        };
        let margin = NORMAL_MARGIN * self.deviation * length(residual.iter().copied()).powi(2);
        Figure::within(Symmetric::places(self.sums.width).map(term).sum(), margin)
            .map(|sum| sum / self.sums.at(0, 0))
    }
}

/// The last column on the others, with what other noise might have given. They are centred first,
/// so that nothing shrinks the intercept.
fn least_squares(sums: &Symmetric, deviation: f64, noise: &mut Noise) -> (Vec<f64>, Vec<Vec<f64>>) {
    let target = sums.width - 1;
    let centred = |sums: &Symmetric, a: usize, b: usize| {
        sums.at(a, b) - sums.at(0, a) * sums.at(0, b) / sums.at(0, 0)
    };
    let explained = |slopes: &[f64], sum_with: &dyn Fn(usize) -> f64| {
        (1..).zip(slopes).map(|(term, slope)| slope * sum_with(term)).sum::<f64>()
    };
    let unexplained = |sums: &Symmetric, slopes: &[f64]| {
        Vec::from_iter(
            (1..target)
                .map(|a| centred(sums, a, target) - explained(slopes, &|b| centred(sums, a, b))),
        )
    };
    let with_intercept = |sums: &Symmetric, slopes: &[f64]| {
        let intercept =
            (sums.at(0, target) - explained(slopes, &|term| sums.at(0, term))) / sums.at(0, 0);
        [&[intercept], slopes].concat()
    };
    let matrix =
        Symmetric::from_fn(target - 1, |a, b| centred(sums, a + 1, b + 1)).steadied(deviation);
    let slopes = matrix.solve(&unexplained(sums, &[]));
    let left = unexplained(sums, &slopes);

    let replay = |_| {
        let other = sums.replayed(deviation, noise);
        let mut pull = unexplained(&other, &slopes);
        add_scaled(&mut pull, -1.0, &left);
        let mut moved = matrix.solve(&pull);
        // Where the noise drowns the rows, a slope could be anything.
        let unknown = Vec::from_iter(slopes.iter().map(|_| SLOPE_SPREAD * noise.public_normal()));
        for (factor, part) in [(1.0, &slopes), (1.0, &unknown), (-1.0, &matrix.resolved(&unknown))]
        {
            add_scaled(&mut moved, factor, part);
        }
        with_intercept(&other, &moved)
    };
    let replays = (0..REPLAYS).map(replay).collect();
    (with_intercept(sums, &slopes), replays)
}

/// Studies, in which each owner adds noise of its own and the analyst sees only the total.
impl Moments {
    fn study_design(privacy: &Privacy, columns: &[Column], places: &[usize]) -> Result<Design> {
        let field = |&place: &usize| {
            let column: &Column = &columns[place];
            let range = privacy.range_of(&column.name).ok_or_else(|| {
                let cause = format!("a private study needs the range of {:?}", column.name);
                Code::Usage
                    .error(cause, format!("give each field a {RANGE}; that of a bool is 0..1"))
            })?;
            Ok(Field { place, column: column.clone(), domain: Domain::Range(range) })
        };
        let mut features = places.iter().map(field).collect::<Result<Vec<_>>>()?;
        let target = features.pop().expect("a study has a field");
        Ok(Design { features, target, dropped: Vec::new() })
    }

    fn whole_design(privacy: &Privacy, fields: &[String]) -> Result<Design> {
        let columns =
            Vec::from_iter(fields.iter().map(|name| Column::new(name, ColumnKind::Number)));
        Self::study_design(privacy, &columns, &Vec::from_iter(0..fields.len()))
    }

    pub fn check_study(privacy: &Privacy, fields: &[String]) -> Result<()> {
        privacy.check(fields)?;
        Self::whole_design(privacy, fields).map(drop)
    }

    /// One owner's noised sums. The fields are the first columns of its blocks.
    pub fn contribution(
        population: &mut Population<'_>,
        fields: &[String],
        noise: &mut Noise,
    ) -> Result<Vec<i128>> {
        let privacy = population.privacy;
        release(population, &Self::whole_design(privacy, fields)?, privacy.allowance(), noise)
    }

    pub fn of_total(
        privacy: &Privacy,
        fields: &[String],
        total: &[i128],
        owners: usize,
    ) -> Result<Self> {
        Ok(Self::of_releases(
            total,
            owners,
            &Self::whole_design(privacy, fields)?,
            privacy.allowance(),
        ))
    }

    pub fn figures(&self, privacy: &Privacy, field: usize, range: Range) -> FieldFigures<Figure> {
        let rows_per_unit = privacy.rows_per_unit(1);
        let count = self.count();
        let sum = self.sums.at(0, field + 1);
        let squares = self.sums.at(field + 1, field + 1);
        // By how the noise of the count, the sum and the squares moves a figure.
        let margin = |[a, b, c]: [f64; 3]| {
            NORMAL_MARGIN * self.deviation * length([a, b * FRAC_1_SQRT_2, c])
        };
        let (middle, half) = (range.at(0.5), range.width() / 2.0);
        let mut figures = FieldFigures::of_count(count.in_rows(rows_per_unit));
        let total = Figure::within(middle * count.value + half * sum, margin([middle, half, 0.0]));
        figures.sum = Some(total.map(|sum| sum * rows_per_unit));
        if count.stands_clear_of_zero() {
            let (mean, square) = (sum / count.value, squares / count.value);
            let of_variance = margin([2.0 * mean * mean - square, 2.0 * mean, 1.0]) / count.value;
            figures.set_moments(
                range,
                Figure::within(mean, margin([mean, 1.0, 0.0]) / count.value)
                    .map(|mean| (mean + 1.0) / 2.0),
                Figure::within(square - mean * mean, of_variance).map(|variance| variance / 4.0),
            );
        }
        figures
    }

    /// `target` and `features` are places among the study's `columns`.
    pub fn fit(
        &self,
        privacy: &Privacy,
        columns: &[Column],
        target: usize,
        features: &[usize],
        noise: &mut Noise,
    ) -> Result<NoisyFit> {
        let places = [features, &[target]].concat();
        let design = Self::study_design(privacy, columns, &places)?;
        let row = |term: usize| term.checked_sub(1).map_or(0, |field| places[field] + 1);
        let sums = Symmetric::from_fn(places.len() + 1, |a, b| self.sums.at(row(a), row(b)));
        let solution = Self { sums, deviation: self.deviation }.solve(&design, noise)?;
        Ok(solution.into_fit(&design, None, privacy.rows_per_unit(1)))
    }
}
