//! Sums of products of an owner's rows, with no rounding after each value's own.

use num_bigint::BigInt;
use priviot_error::{
    Code, Result,
    setting::{FROM, TO, WHERE},
};

use crate::{
    COUNTERS, Moments,
    moments::{POINT, ROWS_MAX, pairs},
};

/// Values below 2^63 keep the sums of all owners within their width.
const MAGNITUDE_LIMIT: f64 = (1u64 << 63) as f64;
/// A field that never reaches this would keep fewer than seven digits.
const MAGNITUDE_MIN: f64 = 1e-12;
/// A product is shifted by at most twice 74 bits, and has a bucket for each byte of that.
const BUCKETS: usize = 19;
/// This many terms of 113 bits fit a bucket.
const ROWS_PER_FLUSH: u64 = 1 << 13;

pub struct Tally {
    fields: Vec<String>,
    rows: u64,
    largest: Vec<f64>,
    buckets: Vec<[i128; BUCKETS]>,
    sums: Vec<BigInt>,
}

impl Tally {
    pub fn new(fields: &[String]) -> Self {
        let count = pairs(fields.len());
        Self {
            fields: fields.into(),
            rows: 0,
            largest: vec![0.0; fields.len()],
            buckets: vec![[0; BUCKETS]; count],
            sums: vec![BigInt::ZERO; count],
        }
    }

    /// One value for each field.
    pub fn add(&mut self, row: &[f64]) -> Result<()> {
        assert_eq!(row.len(), self.fields.len());
        if let Some(place) =
            row.iter().position(|value| value.is_nan() || value.abs() >= MAGNITUDE_LIMIT)
        {
            return Err(Code::Limit.error(
                format!(
                    "{:?} has the value {:e}, which would overflow the pooled sums",
                    self.fields[place], row[place]
                ),
                format!("values must be below 9.2e18; use a larger unit, or leave the row out with {WHERE}"),
            ));
        }
        if self.rows == ROWS_MAX {
            let cause = format!("more than {ROWS_MAX} rows would overflow the pooled sums");
            return Err(Code::Limit.error(cause, format!("choose fewer with {FROM} and {TO}")));
        }
        let values: Vec<_> = [1.0].iter().chain(row).map(|&value| fixed(value)).collect();
        let mut buckets = self.buckets.iter_mut();
        for (i, &(a, a_shift)) in values.iter().enumerate() {
            for (&(b, b_shift), buckets) in values[..=i].iter().zip(&mut buckets) {
                let shift = a_shift + b_shift;
                buckets[shift / 8] += (i128::from(a) * i128::from(b)) << (shift % 8);
            }
        }
        self.largest
            .iter_mut()
            .zip(row)
            .for_each(|(largest, value)| *largest = largest.max(value.abs()));
        self.rows += 1;
        if self.rows.is_multiple_of(ROWS_PER_FLUSH) {
            self.flush();
        }
        Ok(())
    }

    pub fn finish(mut self, counters: [u64; COUNTERS]) -> Result<Moments> {
        // An empty contribution would count towards the study's least number, and hide nobody.
        if self.rows == 0 {
            let hint = "`priviot stats` shows what is missing; or choose other rows";
            return Err(Code::NoResult.error("no row has all of the study's fields", hint));
        }
        if let Some(place) =
            self.largest.iter().position(|&largest| largest > 0.0 && largest < MAGNITUDE_MIN)
        {
            let cause = format!(
                "{:?} stays below {MAGNITUDE_MIN:e}, too small to pool",
                self.fields[place]
            );
            return Err(Code::Limit.error(cause, "use a smaller unit"));
        }
        self.flush();
        Ok(Moments {
            counters,
            bools: vec![false; self.fields.len()],
            is_autocorrelated: false,
            is_incomplete: false,
            sums: self.sums,
        })
    }

    fn flush(&mut self) {
        for (sum, buckets) in self.sums.iter_mut().zip(&mut self.buckets) {
            for (byte, bucket) in buckets.iter_mut().enumerate() {
                *sum += BigInt::from(std::mem::take(bucket)) << (8 * byte);
            }
        }
    }
}

/// The value in fixed point, as 53 bits and a shift to the left.
fn fixed(value: f64) -> (i64, usize) {
    let whole = (value * (1u128 << POINT) as f64).round() as i128;
    let shift =
        (u128::BITS - whole.unsigned_abs().leading_zeros()).saturating_sub(f64::MANTISSA_DIGITS);
    ((whole >> shift) as i64, shift as usize)
}
