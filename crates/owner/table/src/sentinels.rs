//! Numbers such as -9999, which instruments write where they have no value.

const SENTINELS: [f64; 31] = [
    -99.0,
    -99.9,
    -99.99,
    -127.0,
    -200.0,
    -888.0,
    -999.0,
    -999.9,
    -999.99,
    -3276.8,
    -6999.0,
    -9999.0,
    -9999.9,
    -9999.99,
    -32767.0,
    -32768.0,
    -99999.0,
    -999999.0,
    -2147483648.0,
    655.35,
    999.0,
    999.9,
    3276.7,
    6553.5,
    9999.0,
    9999.9,
    32767.0,
    65535.0,
    99999.0,
    2147483647.0,
    4294967295.0,
];

/// The range of a column's numbers, apart from those that may be sentinels.
pub struct Spread {
    least: f64,
    greatest: f64,
    suspects: Vec<Suspect>,
}

#[derive(Clone, Copy)]
pub struct Suspect {
    pub number: f64,
    /// Where it first came.
    pub line: u64,
}

impl Default for Spread {
    fn default() -> Self {
        Self { least: f64::INFINITY, greatest: f64::NEG_INFINITY, suspects: Vec::new() }
    }
}

impl Spread {
    #[inline]
    pub fn add(&mut self, number: f64, line: u64) {
        if number < self.least || number > self.greatest {
            self.add_extreme(number, line);
        }
    }

    fn add_extreme(&mut self, number: f64, line: u64) {
        if !SENTINELS.contains(&number) {
            self.least = self.least.min(number);
            self.greatest = self.greatest.max(number);
        } else if self.suspects.iter().all(|suspect| suspect.number != number) {
            self.suspects.push(Suspect { number, line });
        }
    }

    /// One that lies far from all other values, and is not among the `real` ones.
    pub fn sentinel(&self, real: &[f64]) -> Option<Suspect> {
        let is_far = |number: f64| {
            if self.least > self.greatest {
                return number <= -999.0;
            }
            let distance = (self.least - number).max(number - self.greatest);
            let is_only_negative = number < 0.0 && self.least >= 0.0;
            is_only_negative
                || distance > (2.0 * (self.greatest - self.least)).max(number.abs() / 2.0)
        };
        self.suspects
            .iter()
            .copied()
            .find(|suspect| is_far(suspect.number) && !real.contains(&suspect.number))
    }
}
