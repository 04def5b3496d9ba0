//! Plays a fleet through all that can befall its readings. After each step, every query and a
//! cursor must give what a plain list of the rows gives, with the home's caches and without them.
//!
//! `PRIVIOT_TEST_SEEDS=0..1000` plays more fleets, or one that failed.

mod list;
mod play;

use rayon::prelude::*;

const STEPS: usize = 24;

#[test]
fn every_query_equals_a_plain_list_of_the_rows() {
    let seeds = priviot_testdata::seeds(0..12);
    let checked_rows = seeds.into_par_iter().map(|seed| {
        let mut fleet = play::Fleet::new(seed);
        (0..STEPS).map(|_| fleet.step()).sum::<usize>()
    });
    assert!(checked_rows.sum::<usize>() > STEPS);
}
