//! Whether an owner's rows are independent. Pooled sums forget the rows' order, so only the owner
//! can tell, and must do so for every field, since the analyst chooses the target later.

use priviot_learn::shows_dependence;

pub struct Neighbours {
    rows: f64,
    pairs: f64,
    /// The last row, with its device.
    last: Option<(u32, Vec<f64>)>,
    fields: Vec<Sums>,
}

#[derive(Clone, Default)]
struct Sums {
    mean: f64,
    /// Of the distances from the mean.
    squares: f64,
    /// Of the steps from one row of a device to its next.
    squared_steps: f64,
}

impl Neighbours {
    pub fn new(fields: usize) -> Self {
        Self { rows: 0.0, pairs: 0.0, last: None, fields: vec![Sums::default(); fields] }
    }

    pub fn add(&mut self, device: u32, row: Vec<f64>) {
        self.rows += 1.0;
        for (sums, value) in self.fields.iter_mut().zip(&row) {
            let distance = value - sums.mean;
            sums.mean += distance / self.rows;
            sums.squares += distance * (value - sums.mean);
        }
        if let Some((_, last)) = self.last.as_ref().filter(|(own, _)| *own == device) {
            self.pairs += 1.0;
            for (sums, (value, last)) in self.fields.iter_mut().zip(row.iter().zip(last)) {
                sums.squared_steps += (value - last).powi(2);
            }
        }
        self.last = Some((device, row));
    }

    /// By von Neumann's ratio.
    pub fn are_correlated(&self) -> bool {
        self.fields.iter().filter(|sums| sums.squares > 0.0).any(|sums| {
            let ratio = (sums.squared_steps / self.pairs) / (sums.squares / (self.rows - 1.0));
            shows_dependence(1.0 - ratio / 2.0, self.pairs)
        })
    }
}
