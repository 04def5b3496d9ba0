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
    let seeds = std::env::var("PRIVIOT_TEST_SEEDS").unwrap_or("0..12".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let seeds = first.parse::<u64>().unwrap()..end.parse().unwrap();
    let checked_rows = seeds.into_par_iter().map(|seed| {
        let mut fleet = play::Fleet::new(seed);
        (0..STEPS).map(|_| fleet.step()).sum::<usize>()
    });
    assert!(checked_rows.sum::<usize>() > STEPS);
}
