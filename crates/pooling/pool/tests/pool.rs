use priviot_error::Code;
use priviot_job::Digest;
use priviot_pool::{AnalystKey, COUNTERS, FIELDS_MAX, Moments, OWNERS_MAX, Study, Sum, Tally};

fn names(count: usize) -> Vec<String> {
    (0..count).map(|field| format!("f{field}")).collect()
}

fn moments(rows: &[Vec<f64>], counter: u64) -> Moments {
    let mut tally = Tally::new(&names(rows[0].len()));
    rows.iter().for_each(|row| tally.add(row).unwrap());
    tally.finish([counter; COUNTERS]).unwrap()
}

fn total(study: &Study, rows: &[Vec<f64>], owners: usize) -> Sum {
    let parts = rows.chunks(rows.len().div_ceil(owners)).zip(0..);
    let parts =
        parts.map(|(part, owner)| study.seal(&moments(part, 1), Digest([owner; 32])).unwrap());
    parts.reduce(|sum, part| sum.plus(&part).unwrap()).unwrap()
}

#[test]
fn the_total_is_exactly_the_pooled_rows_at_the_most_fields_and_extreme_values() {
    let values = [9.2e18, -9.2e18, 1e-11, 0.0, -0.1, 123_456.789, 1.0];
    let rows: Vec<_> = (0..9)
        .map(|row| (0..FIELDS_MAX).map(|field| values[(row * 2 + field) % 7]).collect())
        .collect();
    let key = AnalystKey::from_json(&AnalystKey::generate(names(FIELDS_MAX), 3).unwrap().to_json())
        .unwrap();
    let study = Study::from_json(&key.study().unwrap().to_json()).unwrap();
    let opened = key.open(&Sum::from_bytes(&total(&study, &rows, 3).to_bytes()).unwrap()).unwrap();
    assert!(opened == moments(&rows, 3) && opened.rows() == 9);
}

#[test]
fn a_fit_survives_a_large_offset_and_drops_what_is_determined() {
    let row = |step: u32| {
        let time = 1.7e9 + f64::from(step);
        let tiny = f64::from(step * step % 17) * 1e-7;
        vec![time, tiny, 3.0 * tiny + 0.1, 5.0, 0.25 * f64::from(step) - 2e6 * tiny + 1.0]
    };
    let pooled = moments(&(0..20_000).map(row).collect::<Vec<_>>(), 0);
    let fit = pooled.regress(4, &[0, 1, 2, 3]).unwrap();
    assert_eq!(fit.kept, [0, 1]);
    for (found, expected) in fit.estimates.iter().zip([1.0 - 0.25 * 1.7e9, 0.25, -2e6]) {
        assert!((found / expected - 1.0).abs() < 1e-9, "{found}");
    }
    assert_eq!((pooled.mean(3), pooled.covariance(3, 3)), (5.0, 0.0));
    assert_eq!(pooled.regress(3, &[0]).err().unwrap().code, Code::NoResult);
}

#[test]
fn what_would_overflow_or_vanish_is_refused() {
    let mut tally = Tally::new(&names(1));
    for value in [9.3e18, -1e300, f64::INFINITY, f64::NAN] {
        assert_eq!(tally.add(&[value]).unwrap_err().code, Code::Limit);
    }
    tally.add(&[1e-15]).unwrap();
    assert_eq!(tally.finish([0; COUNTERS]).unwrap_err().code, Code::Limit);
    for (fields, owners) in [(0, 3), (FIELDS_MAX + 1, 3), (1, 1), (1, OWNERS_MAX + 1)] {
        assert!(AnalystKey::generate(names(fields), owners).is_err());
    }
}

#[test]
fn a_total_that_is_not_its_contributions_is_refused() {
    let key = AnalystKey::generate(names(1), 2).unwrap();
    let study = key.study().unwrap();
    let rows = [vec![1.0], vec![2.0], vec![4.0]];
    let sum = total(&study, &rows, 3);
    let open = |bytes: &[u8]| Sum::from_bytes(bytes).and_then(|sum| key.open(&sum));
    let bytes = sum.to_bytes();
    assert_eq!(open(&bytes).unwrap().sum(0), 7.0);
    assert_eq!(open(&bytes[..bytes.len() - 1]).unwrap_err().code, Code::BadInput);

    // The high bits of a coefficient are its plaintext, so these leave the noise as it was.
    let start = bytes.len() - 2 * 4096 * 14;
    for coefficient in [0, 5, 120, 4095] {
        let mut altered = bytes.clone();
        altered[start + 14 * coefficient + 9] ^= 1;
        assert_eq!(open(&altered).unwrap_err().code, Code::Tampered);
    }
    let others =
        [7, 8, 9].map(|owner| study.seal(&moments(&rows, 1), Digest([owner; 32])).unwrap());
    let others = others.into_iter().reduce(|sum, own| sum.plus(&own).unwrap());
    let mut relabelled = others.unwrap().to_bytes();
    relabelled[start..].copy_from_slice(&bytes[start..]);
    assert_eq!(open(&relabelled).unwrap_err().code, Code::Tampered);

    assert_eq!(sum.clone().plus(&sum).err().unwrap().code, Code::AlreadyExists);
    assert_eq!(key.open(&total(&study, &rows, 1)).unwrap_err().code, Code::NoResult);
    let other = AnalystKey::generate(names(1), 2).unwrap();
    assert_eq!(other.open(&sum).unwrap_err().code, Code::BadInput);
    assert!(total(&other.study().unwrap(), &rows, 1).plus(&sum).is_err());
}

#[test]
fn no_total_counts_one_owner_twice() {
    let study = AnalystKey::generate(names(1), 2).unwrap().study().unwrap();
    let [first, second] =
        [1.0, 2.0].map(|value| study.seal(&moments(&[vec![value]], 0), Digest([7; 32])).unwrap());
    assert_eq!(first.plus(&second).err().unwrap().code, Code::AlreadyExists);
}
